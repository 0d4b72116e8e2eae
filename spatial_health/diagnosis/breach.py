"""The rows that a cause has to explain: those that the checks have objected to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spatial_health.geo.arrays import Points
from spatial_health.geo.plane import LocalPlane
from spatial_health.model.offences import Offence

_EXPLAINS, _WORTH_NAMING = 0.5, 0.25
"""The shares of a reason's offenders that a cause has to account for."""


@dataclass(frozen=True)
class Breach:
    counts: Mapping[str, int]
    """By reason. Empty where the checks name no rows, and then any cause may explain it."""
    offences: Sequence[Offence]
    """A sample of those rows."""

    def left_unexplained(self, rows: int) -> dict[str, int]:
        """The reasons that have too many offenders for a fault in this many rows."""
        return {reason: n for reason, n in self.counts.items() if rows < _EXPLAINS * n}

    def may_come_from(self, rows: int) -> bool:
        """Whether a fault in this many rows would be a good part of it, for any one reason."""
        return rows >= _WORTH_NAMING * min(self.counts.values(), default=0)

    def lies_outside(self, plane: LocalPlane, low: Points, high: Points) -> bool:
        """Whether its rows lie outside this box on the plane."""
        placed = [
            plane.place(crs, np.array([o.spot for o in self.offences if o.spot and o.crs == crs]))
            for crs in {offence.crs for offence in self.offences if offence.spot}
        ]
        if not placed:
            return True
        places = np.concatenate(placed)
        return bool(((places < low) | (places > high)).any(axis=1).mean() >= _EXPLAINS)
