"""The input and the result of a diagnosis."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from spatial_health.checks.crs import expected_crs
from spatial_health.checks.evidence import Evidence
from spatial_health.common.wording import plural
from spatial_health.diagnosis.breach import Breach
from spatial_health.diagnosis.fitting import ReferenceFitter
from spatial_health.diagnosis.fixes import Target
from spatial_health.diagnosis.groups import Group
from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.diagnosis.offences import OffenceSample
from spatial_health.diagnosis.pairs import Pairs
from spatial_health.diagnosis.sampling import Features
from spatial_health.diagnosis.scope import Scope
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.geo.crs import horizontal, same
from spatial_health.geo.plane import LocalPlane
from spatial_health.model.places import MAX_LATITUDE, MAX_LONGITUDE, Crs
from spatial_health.model.report import Cause

FEW_ROWS, FEW_SHARE = 3, 0.05


class Case:
    """`breached` names the checks whose breach needs a cause."""

    def __init__(
        self,
        evidence: Evidence,
        breached: Collection[str],
        groups: Iterable[Group],
        offences: OffenceSample,
        target: Target | None,
    ) -> None:
        self.evidence, self.batch, self.target = evidence, evidence.batch, target
        self.expected = expected_crs(evidence)
        self.breach = Breach(offences, breached)
        self.extent_breached = any(name != "crs" for name in breached)
        self.groups = sorted(groups, key=lambda group: -group.count)
        reference, changes = evidence.reference, evidence.changes
        if reference and not changes:  # an increment is paired only for this
            changes = evidence.against(reference).changes
        self.pairs = Pairs(changes) if changes else None
        self.edition = changes.after.as_read if changes else self.batch[EDITION].edition
        """The batch's rows, or a sample of them, each in its own CRS."""
        self.reference_rows = reference.rows if reference else 0
        plane = LocalPlane.of(reference)
        earlier = edition_of(reference)
        known = None
        # A feed's baseline is the area of many batches, which no one edition shows.
        if plane and earlier and not evidence.recorded.area:
            earlier = (changes.before if changes else earlier).in_crs(plane.crs)
            known = Features(earlier, np.flatnonzero(earlier.placed), plane.crs)
        self.fitter = ReferenceFitter(plane, known) if plane else None
        """None without a reference that has a place on Earth."""


@dataclass
class Diagnosis:
    causes: list[Cause] = field(default_factory=list)
    """The likely causes, best first."""
    corrections: dict[Crs, Hypothesis] = field(default_factory=dict)
    """The best hypothesis for each declared CRS whose rows are all wrong. The map uses it."""


@dataclass(frozen=True)
class Suspects:
    """The rows that declare one CRS, with methods that build a `Cause` for them."""

    case: Case
    group: Group
    found: Diagnosis

    @property
    def scope(self) -> Scope:
        case, group = self.case, self.group
        may_relabel = not case.evidence.declared.expected_crs and same(group.crs, case.expected)
        return Scope(
            label=group.crs,
            wanted=case.expected,
            relabel_as=case.fitter.plane.crs if case.fitter and may_relabel else None,
            mixed=len(case.groups) > 1,
            rows=group.rows,
        )

    @cached_property
    def features(self) -> Features:
        return Features.declaring(self.case.edition, self.group.crs)

    def cause(
        self, hypothesis: Hypothesis, evidence: str, part: Scope | None = None, **fields: Any
    ) -> Cause:
        """`part` has the rows that the hypothesis is about, unless it is about all suspects."""
        scope = part or self.scope
        whose = "These coordinates"
        if part or scope.mixed:
            whose = f"The coordinates of {scope.rows:,} of the {self.case.batch.rows:,} rows"
        if not part:
            self.found.corrections.setdefault(self.group.crs, hypothesis)
        if hypothesis.kind == "wrong_crs":
            fields["srid"] = hypothesis.crs.srid
        message = f"{whose} {hypothesis.claim}. {evidence}"
        return self._cause(message, scope, hypothesis, **fields)

    def outliers(self, where: str, part: Scope) -> Cause:
        verb = "lies" if part.rows == 1 else "lie"
        message = f"{part.rows:,} of the {self.case.batch.rows:,} rows {verb} {where}."
        return self._cause(message, part, None)

    def _cause(
        self, message: str, scope: Scope, hypothesis: Hypothesis | None, **fields: Any
    ) -> Cause:
        """Without a hypothesis, the rows are outliers, and the fix removes them."""
        if not scope.whole and (others := self.case.breach.left_unexplained(scope.rows)):
            named = ", ".join(f"{reason} ({plural(n, 'row')})" for reason, n in others.items())
            message += f" That does not explain all the offenders: {named}."
        if not scope.can_be_picked:
            message += " No command can pick them out from the other rows: load them again."
        elif (target := self.case.target) and (
            fix := target.undo(hypothesis, scope) if hypothesis else target.drop(scope)
        ):
            message = f"{message} {fix.effect}"
            fields["fix"] = fix.command
        rows = scope.rows if scope.mixed or not scope.whole else None
        kind = hypothesis.kind if hypothesis else "outliers"
        return Cause(kind=kind, message=message, features=rows, **fields)

    def in_0_360(self) -> bool:
        label = self.group.crs
        xmin, ymin, xmax, ymax = self.group.corners.ravel()
        if not (label.definition and horizontal(label).is_geographic):
            return False
        in_range = xmin >= -MAX_LONGITUDE and max(-ymin, ymax) <= MAX_LATITUDE
        return bool(in_range and MAX_LONGITUDE < xmax <= 360)
