"""What a second read of the rows found, for the diagnosis and the map."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spatial_health.diagnosis.case import Diagnosis
from spatial_health.diagnosis.sampling import FeatureSample, Group
from spatial_health.geo.arrays import Mask
from spatial_health.geo.plane import LocalPlane
from spatial_health.geo.rows import Rows
from spatial_health.model.places import Crs
from spatial_health.model.rows import Offender

MOST_CLOSE_UPS = 6
MOST_MARKED = 500


@dataclass
class Inspection:
    plane: LocalPlane | None
    """The reference's surroundings, if there is one."""
    reference: FeatureSample = field(default_factory=FeatureSample)
    """In the CRS of `plane`. Empty for a stored baseline, of which only the box is known."""
    groups: dict[Crs, Group] = field(default_factory=dict)
    marked: list[tuple[Crs, Offender]] = field(default_factory=list)
    close_ups: list[tuple[Crs, Offender, Any]] = field(default_factory=list)
    diagnosis: Diagnosis = field(default_factory=Diagnosis)

    def add(self, rows: Rows, reasons: dict[int, str], misplaced: Mask) -> None:
        """`reasons` has the offending rows, by index."""
        offends = np.isin(rows.indices, list(reasons))
        for crs, located in rows.located_by_crs().items():
            self.groups.setdefault(crs, Group(crs)).add(rows, rows.by_crs[crs], misplaced)

            offending = located[offends[located]].tolist()
            for i in offending[: MOST_MARKED - len(self.marked)]:
                self.marked.append((crs, rows.offender(i, reasons[i])))
            for i in [i for i in offending if i in rows.faults][
                : MOST_CLOSE_UPS - len(self.close_ups)
            ]:
                self.close_ups.append((crs, rows.offender(i, reasons[i]), rows.geometries[i]))
