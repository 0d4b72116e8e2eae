"""What a diagnosis is given, and what it gives back."""

from dataclasses import dataclass, field

import numpy as np

from spatial_health.diagnosis.fixes import Scope, Target
from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.diagnosis.sampling import FeatureSample, Group
from spatial_health.geo.arrays import Points
from spatial_health.geo.crs import horizontal
from spatial_health.geo.geodesy import Box
from spatial_health.geo.plane import LocalPlane
from spatial_health.model.places import DEGREE_SLACK, Crs
from spatial_health.model.report import Cause

FEW_ROWS, FEW_SHARE = 3, 0.05


@dataclass(frozen=True, kw_only=True)
class Case:
    groups: list[Group]
    """Largest first."""
    expected: Crs
    features: int
    snapshot: bool
    extent_breached: bool
    plane: LocalPlane | None
    reference: FeatureSample
    reference_features: int
    target: Target | None
    accept_command: str | None
    """Lets the batch through as it is."""
    incremental_command: str | None


@dataclass
class Diagnosis:
    causes: tuple[Cause, ...] = ()
    """Best first."""
    readings: dict[Crs, Hypothesis] = field(default_factory=dict)
    """For each label whose rows are all wrong, the best way to read them, for the map."""


def box_around(points: Points, pad: Points | float = 0) -> Box:
    xmin, ymin, xmax, ymax = np.concatenate(
        [points.min(axis=0) - pad, points.max(axis=0) + pad]
    ).tolist()
    return round(xmin, 7), round(ymin, 7), round(xmax, 7), round(ymax, 7)


@dataclass(frozen=True)
class Suspects:
    """The rows of one label, and how causes are worded for them."""

    case: Case
    group: Group
    found: Diagnosis

    @property
    def scope(self) -> Scope:
        return Scope(
            label=self.group.crs, wanted=self.case.expected, mixed=len(self.case.groups) > 1
        )

    @property
    def hull(self) -> Points:
        return np.concatenate([self.group.inside.hull, self.group.outside.hull])

    def cause(
        self, hypothesis: Hypothesis, evidence: str, scope: Scope, rows: int | None = None
    ) -> Cause:
        rows = rows or (self.group.count if scope.mixed else None)
        whose = (
            f"The coordinates of {rows:,} of the {self.case.features:,} rows"
            if rows
            else "These coordinates"
        )
        if scope.sound is None:
            self.found.readings.setdefault(self.group.crs, hypothesis)
        return Cause(
            kind=hypothesis.kind,
            message=f"{whose} {hypothesis.claim}. {evidence}",
            fix=self.case.target.undo(hypothesis, scope) if self.case.target else None,
            srid=hypothesis.crs.srid if hypothesis.kind == "wrong_crs" else None,
            features=rows,
        )

    def outliers(self, rows: int, where: str, scope: Scope) -> Cause:
        verb = "lies" if rows == 1 else "lie"
        return Cause(
            kind="outliers",
            message=f"{rows:,} of the {self.case.features:,} rows {verb} {where}. The rest are in place.",
            fix=self.case.target.drop(scope) if self.case.target else None,
            features=rows,
        )

    def in_0_360(self) -> bool:
        label, (xmin, ymin, xmax, ymax) = self.group.crs, box_around(self.hull)
        in_range = (
            xmin >= -180 - DEGREE_SLACK and xmax <= 360 and max(-ymin, ymax) <= 90 + DEGREE_SLACK
        )
        return (
            bool(label.definition)
            and horizontal(label).is_geographic
            and in_range
            and xmax > 180 + 0.01
        )
