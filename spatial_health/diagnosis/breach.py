"""The rows that a cause has to explain: those that the checks have objected to."""

from collections.abc import Collection

import numpy as np

from spatial_health.diagnosis.offences import OffenceSample
from spatial_health.geo.arrays import Points
from spatial_health.geo.plane import LocalPlane
from spatial_health.model.offences import Offence

_EXPLAINS, _WORTH_NAMING = 0.5, 0.25
"""The share of a reason's offenders that a cause must cover to explain it, or to be reported."""


class Breach:
    """The offenders of the named checks, and the rows that any check has found to be gone."""

    def __init__(self, sample: OffenceSample, checks: Collection[str]) -> None:
        self.counts: dict[str, int] = {}
        """Offenders by reason. Empty if the checks name no rows: then any cause may explain it."""
        self.offences: list[Offence] = []
        """A sample of the offending rows."""
        for (check, reason), count in sample.counts.most_common():
            are_gone = any(absent.reason == reason for absent in sample.findings[check].absent)
            if (check in checks or are_gone) and reason not in self.counts:
                self.counts[reason] = count
                self.offences += sample.kept(check, reason)

    def left_unexplained(self, rows: int) -> dict[str, int]:
        """The reasons that have too many offenders for a fault in this many rows."""
        return {reason: n for reason, n in self.counts.items() if rows < _EXPLAINS * n}

    def may_come_from(self, rows: int) -> bool:
        """Whether a fault in this many rows covers enough of some reason to be reported."""
        return rows >= _WORTH_NAMING * min(self.counts.values(), default=0)

    def lies_outside(self, plane: LocalPlane, low: Points, high: Points) -> bool:
        """Whether at least half of the sampled offenders lie outside this bounding box."""
        placed = [
            plane.place(crs, np.array([o.spot for o in self.offences if o.spot and o.crs == crs]))
            for crs in {offence.crs for offence in self.offences if offence.spot}
        ]
        if not placed:
            return True
        places = np.concatenate(placed)
        return bool(((places < low) | (places > high)).any(axis=1).mean() >= _EXPLAINS)
