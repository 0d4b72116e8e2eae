"""The coarse grid of a tile's values, and how it is packed into a short text."""

import base64
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

SIDE = 8
"""The number of cells along each side of a grid."""
_STEPS, _FULL = np.iinfo(np.uint16).max, np.iinfo(np.uint8).max


@dataclass(frozen=True)
class Grid:
    """Two square arrays, with north in the first row and west in the first column."""

    means: Any
    """The mean of the valid values in each cell. NaN for a cell without any."""
    filled: Any
    """The share of each cell that has data."""

    def packed(self) -> str:
        """Three bytes per cell. Means are quantised to 16 bits between their min and max."""
        known = np.isfinite(self.means) & (self.filled > 0)
        own = self.means[known] if known.any() else np.zeros(1)
        low = own.min()
        high = own.max()
        steps = (np.where(known, self.means, low) - low) / ((high - low) or 1) * _STEPS
        parts = (
            np.array([low, high], "<f8"),
            steps.round().astype("<u2"),
            np.ceil(self.filled * known * _FULL).astype("u1"),
        )
        return base64.b64encode(b"".join(part.tobytes() for part in parts)).decode()

    @classmethod
    def unpacked(cls, text: str) -> "Grid":
        data = base64.b64decode(text)
        low, high = ends = np.frombuffer(data, "<f8", 2)
        side = math.isqrt((len(data) - ends.nbytes) // 3)
        steps = np.frombuffer(data, "<u2", side**2, ends.nbytes).reshape(side, side)
        filled = (
            np.frombuffer(data, "u1", offset=ends.nbytes + steps.nbytes).reshape(side, side) / _FULL
        )
        return cls(np.where(filled > 0, low + steps / _STEPS * (high - low), np.nan), filled)
