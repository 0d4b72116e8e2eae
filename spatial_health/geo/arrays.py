"""Names for the kinds of numpy array that are passed around."""

import numpy as np
from numpy.typing import NDArray

from spatial_health.model.places import MAX_COORDINATE

Objects = NDArray[np.object_]
Floats = NDArray[np.float64]
Points = NDArray[np.float64]
"""One row of x, y for each point."""
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def centres_of(xmin: Floats, ymin: Floats, xmax: Floats, ymax: Floats) -> tuple[Floats, Floats]:
    """The x and y of the centres of bounding boxes. NaN if not within ±`MAX_COORDINATE`."""
    with np.errstate(all="ignore"):
        x, y = xmin + xmax, ymin + ymax
    nowhere = np.zeros(len(x), dtype=bool)
    for axis in (x, y):
        axis *= 0.5
        axis += 0.0  # turns -0 into 0
        nowhere |= ~((axis > -MAX_COORDINATE) & (axis < MAX_COORDINATE))
    x[nowhere], y[nowhere] = np.nan, np.nan
    return x, y
