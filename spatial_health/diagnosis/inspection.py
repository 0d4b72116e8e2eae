"""What a pass over the marked rows found, for the diagnosis and the map."""

from dataclasses import dataclass, field

from spatial_health.checks.marking import MarkedRows
from spatial_health.diagnosis.case import Diagnosis
from spatial_health.diagnosis.groups import Group
from spatial_health.diagnosis.offences import OffenceSample
from spatial_health.diagnosis.sampling import Features
from spatial_health.geo.arrays import Objects
from spatial_health.model.offences import Offence
from spatial_health.model.places import Crs


@dataclass
class Inspection:
    offences: OffenceSample
    rows: int = 0
    features: dict[Crs, Features] = field(default_factory=dict)
    """The rows of the batch's edition, by CRS."""
    groups: dict[Crs, Group] = field(default_factory=dict)
    reference: dict[Crs, Features] = field(default_factory=dict)
    """Empty for a baseline, which the map shows by its changes."""
    neighbours: dict[Offence, Objects] = field(default_factory=dict)
    """The batch's shapes around those offences that a map may list."""
    diagnosis: Diagnosis = field(default_factory=Diagnosis)

    def add(self, marked: MarkedRows) -> None:
        self.offences.add(marked)
        self.rows += len(rows := marked.rows)
        for crs, indices in rows.by_crs.items():
            self.groups.setdefault(crs, Group(crs)).add(marked, indices)

    def is_between_rows(self, offence: Offence) -> bool:
        return bool(self.offences.findings[offence.check].between_rows)
