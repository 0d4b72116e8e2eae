"""Names for the kinds of numpy array that are passed around."""

import numpy as np
from numpy.typing import NDArray

from spatial_health.model.places import LARGEST_CENTRE

Objects = NDArray[np.object_]
Floats = NDArray[np.float64]
Points = NDArray[np.float64]
"""One row of x, y for each point."""
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def centres_of(bounds: Floats) -> Points:
    """Of bounding boxes. NaN for one that has no place on Earth."""
    with np.errstate(all="ignore"):
        x, y = centres = np.array([bounds[:, n] / 2 + bounds[:, n + 2] / 2 + 0.0 for n in (0, 1)])
    centres[:, ~(np.maximum(np.abs(x), np.abs(y)) < LARGEST_CENTRE)] = np.nan
    return centres.T
