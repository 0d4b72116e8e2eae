"""Names for the kinds of numpy array that are passed around."""

import numpy as np
from numpy.typing import NDArray

Objects = NDArray[np.object_]
Floats = NDArray[np.float64]
Points = NDArray[np.float64]
"""One row of x, y for each point."""
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
