"""What a comparison of two editions is made of."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spatial_health.geo.arrays import Floats, Mask, Points


@dataclass(frozen=True)
class Side:
    """One edition's sample."""

    entries: Any
    points: Points
    """In metres, on the batch's own axes."""

    @property
    def rows(self) -> Floats:
        return np.asarray(self.entries["rows"], dtype=float)


@dataclass(frozen=True)
class Matches:
    """What became of each sampled row of the earlier edition."""

    before: Side
    after: Side
    followed: Mask
    """Whether the batch's sample would have the row, if the batch still had it."""
    metres: Floats
    """How far it has moved. Infinite if it is gone."""

    def share(self, rows: Mask) -> float:
        weights = self.before.rows * self.followed
        return float(weights[rows].sum() / max(weights.sum(), 1))


@dataclass(frozen=True)
class Shift:
    metres: float
    direction: str
    share: float
    where: str | None
    """None if it is the whole layer."""
