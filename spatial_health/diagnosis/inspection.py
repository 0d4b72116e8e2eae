"""What a second read of the rows found, for the diagnosis and the map."""

from dataclasses import dataclass, field

from spatial_health.checks.marking import MarkedRows
from spatial_health.diagnosis.case import Diagnosis
from spatial_health.diagnosis.offences import Offence, Offences
from spatial_health.diagnosis.sampling import FeatureSample, Group
from spatial_health.geo.arrays import Objects
from spatial_health.geo.plane import LocalPlane
from spatial_health.model.places import Crs


@dataclass
class Inspection:
    plane: LocalPlane | None
    """The reference's surroundings, if there is one."""
    reference: FeatureSample = field(default_factory=FeatureSample)
    """In the CRS of `plane`. Empty for a stored baseline, whose rows are not kept."""
    groups: dict[Crs, Group] = field(default_factory=dict)
    offences: Offences = field(default_factory=Offences)
    close_ups: list[tuple[Offence, Objects]] = field(default_factory=list)
    """Some of the offences, each with the geometries around it."""
    diagnosis: Diagnosis = field(default_factory=Diagnosis)

    def add(self, marked: MarkedRows) -> None:
        self.offences.add(marked)
        for crs, indices in marked.rows.by_crs.items():
            self.groups.setdefault(crs, Group(crs)).add(marked.rows, indices, marked.misplaced)
