"""The input and the result of a diagnosis."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from spatial_health.common.wording import plural
from spatial_health.diagnosis.breach import Breach
from spatial_health.diagnosis.fixes import Fix, Target
from spatial_health.diagnosis.groups import Group
from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.diagnosis.pairs import Pairs
from spatial_health.diagnosis.sampling import Features
from spatial_health.diagnosis.scope import Scope, box_around
from spatial_health.editions.edition import Edition
from spatial_health.geo.crs import horizontal, same
from spatial_health.geo.plane import LocalPlane
from spatial_health.model.places import DEGREE_SLACK, Crs
from spatial_health.model.profile import Profile
from spatial_health.model.report import Cause

FEW_ROWS, FEW_SHARE = 3, 0.05


@dataclass(frozen=True, kw_only=True)
class Case:
    groups: list[Group]
    """The batch's rows grouped by declared CRS, largest group first."""
    expected: Crs
    expected_by_user: bool
    """If False, `expected` is just the batch's most common CRS."""
    batch: Profile
    edition: Edition
    """The batch's rows, or a sample of them, each in its own CRS."""
    snapshot: bool
    extent_breached: bool
    breach: Breach
    plane: LocalPlane | None
    reference: Features | None
    """In the CRS of `plane`. None if its shapes are not kept."""
    reference_features: int
    pairs: Pairs | None
    """None if the rows cannot be paired with the reference's."""
    target: Target | None


@dataclass
class Diagnosis:
    causes: tuple[Cause, ...] = ()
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
        may_relabel = not case.expected_by_user and same(group.crs, case.expected)
        return Scope(
            label=group.crs,
            wanted=case.expected,
            relabel_as=case.plane.crs if case.plane and may_relabel else None,
            mixed=len(case.groups) > 1,
            rows=group.rows,
        )

    @cached_property
    def features(self) -> Features:
        return Features.declaring(self.case.edition, self.group.crs)

    def cause(self, hypothesis: Hypothesis, evidence: str, scope: Scope) -> Cause:
        rows = None if scope.whole and not scope.mixed else scope.rows
        whose = (
            f"The coordinates of {rows:,} of the {self.case.batch.rows:,} rows"
            if rows
            else "These coordinates"
        )
        if scope.whole:
            self.found.corrections.setdefault(self.group.crs, hypothesis)
        cause = Cause(
            kind=hypothesis.kind,
            message=f"{whose} {hypothesis.claim}. {evidence}",
            srid=hypothesis.crs.srid if hypothesis.kind == "wrong_crs" else None,
            features=rows,
        )
        return self._with_fix(cause, scope, lambda target: target.undo(hypothesis, scope))

    def outliers(self, where: str, scope: Scope) -> Cause:
        whose = f"{scope.rows:,} of the {self.case.batch.rows:,} rows"
        verb = "lies" if scope.rows == 1 else "lie"
        cause = Cause(kind="outliers", message=f"{whose} {verb} {where}.", features=scope.rows)
        return self._with_fix(cause, scope, lambda target: target.drop(scope))

    def _with_fix(
        self, cause: Cause, scope: Scope, fix_for: Callable[[Target], Fix | None]
    ) -> Cause:
        if not scope.whole and (others := self.case.breach.left_unexplained(scope.rows)):
            named = ", ".join(f"{reason} ({plural(n, 'row')})" for reason, n in others.items())
            caveat = f"That does not explain all the offenders: {named}."
            cause = cause.model_copy(update={"message": f"{cause.message} {caveat}"})
        if not scope.can_be_picked:
            advice = "No command can pick them out from the other rows: load them again."
            return cause.model_copy(update={"message": f"{cause.message} {advice}"})
        if not (self.case.target and (fix := fix_for(self.case.target))):
            return cause
        message = f"{cause.message} {fix.effect}"
        return cause.model_copy(update={"message": message, "fix": fix.command})

    def in_0_360(self) -> bool:
        label, (xmin, ymin, xmax, ymax) = self.group.crs, box_around(self.group.corners)
        in_range = (
            xmin >= -180 - DEGREE_SLACK and xmax <= 360 and max(-ymin, ymax) <= 90 + DEGREE_SLACK
        )
        return (
            bool(label.definition)
            and horizontal(label).is_geographic
            and in_range
            and xmax > 180 + 0.01
        )
