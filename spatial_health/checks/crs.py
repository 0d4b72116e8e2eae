"""Is every feature in the expected CRS, and can its coordinates be in it?"""

from dataclasses import dataclass

from pydantic import Field

from spatial_health.checks.base import Check, Evidence, Thresholds, plural
from spatial_health.crs import horizontal, same, unit_size
from spatial_health.geodesy import outside_area_of_use
from spatial_health.profile import DEGREE_SLACK, NO_CRS, Crs, CrsGroup, Offender, Row
from spatial_health.report import CheckResult, Measurement, Verdict

NAME = "crs"
# Far beyond any projection of the Earth in any unit, yet below the usual no-data sentinels.
_LARGEST_COORDINATE = 1e12
_AREA_SLACK_DEGREES = 0.5


class Limits(Thresholds):
    max_crs_mismatches: int = Field(0, ge=0, description="features allowed in a wrong CRS")


@dataclass(frozen=True)
class _Mismatch:
    features: int
    reason: str
    detail: str
    example: Row | None
    next_step: str


def evaluate(evidence: Evidence, limits: Limits, on_breach: Verdict | None) -> CheckResult:
    groups = evidence.batch.groups
    if not groups:
        return CheckResult(name=NAME, verdict=None, message="the batch has no geometries")

    expected = evidence.expected_crs or most_common(groups)
    found = [(group, _mismatch(group, expected)) for group in groups]
    mismatches = [(group, mismatch) for group, mismatch in found if mismatch]
    count = sum(mismatch.features for _, mismatch in mismatches)
    warnings = tuple(w for group, mismatch in found if not mismatch for w in _warnings(group))
    breached = count > limits.max_crs_mismatches

    noun = "file" if evidence.batch.tiles else "feature"
    counts: dict[str, int] = {}
    for _, mismatch in mismatches:
        counts[mismatch.reason] = counts.get(mismatch.reason, 0) + mismatch.features
    if mismatches:
        message = "; ".join(
            f"{plural(m.features, noun)} {m.reason}{m.detail}"
            + (f" ({m.example.id})" if noun == "file" and m.example else "")
            for _, m in mismatches[:3]
        )
    else:
        message = f"0 {noun}s differ from {expected.label}"
    calm = Verdict.WARN if warnings else Verdict.PASS
    return CheckResult(
        name=NAME,
        verdict=(on_breach or Verdict.FAIL) if breached else calm,
        message=f"{message}; the limit is {limits.max_crs_mismatches}",
        measurements=(
            Measurement(
                metric="gis.spatial.crs_mismatch_count",
                value=count,
                maximum=limits.max_crs_mismatches,
                additive=True,
            ),
        ),
        counts=counts,
        offenders=tuple(_offender(g, m.example, m.reason) for g, m in mismatches[:10] if m.example),
        warnings=warnings,
        next_step=mismatches[0][1].next_step if breached else None,
    )


def most_common(groups: tuple[CrsGroup, ...]) -> Crs:
    def features_in(candidate: CrsGroup) -> int:
        return sum(group.features for group in groups if same(group.crs, candidate.crs))

    return max(groups, key=features_in).crs


def _mismatch(group: CrsGroup, expected: Crs) -> _Mismatch | None:
    label = group.crs.label
    if not group.crs.definition:
        step = "Find out which CRS the data is in, then label it"
        step += " or set assume_srid." if group.crs == NO_CRS else " correctly."
        return _Mismatch(
            group.features,
            f"with {label}",
            ", so its place is unknown" if group.features == 1 else ", so their place is unknown",
            group.first,
            step,
        )
    if not same(group.crs, expected):
        step = (
            f"Reproject those features to {expected.label}, or relabel them if the label is wrong."
        )
        return _Mismatch(
            group.features, f"in {label}", f", not {expected.label}", group.first, step
        )
    if group.extent is None:
        return None

    xmin, ymin, xmax, ymax = group.extent.bounds
    widest, tallest = max(-xmin, xmax), max(-ymin, ymax)
    span = f" (x {xmin:.9g} to {xmax:.9g}, y {ymin:.9g} to {ymax:.9g})"
    step = f"The coordinates cannot be {label}: find their real CRS or axis order, and reload."
    if horizontal(group.crs).is_geographic:
        unit = unit_size(group.crs)
        if widest * unit > 180 + DEGREE_SLACK or tallest * unit > 90 + DEGREE_SLACK:
            reason = f"beyond ±180/±90, out of range for {label}"
            return _Mismatch(group.beyond_degree_range or 1, reason, span, group.first_beyond, step)
    elif not group.beyond_degree_range:
        reason = f"within ±180/±90 like degrees, but labelled {label}"
        return _Mismatch(group.in_degree_range, reason, span, group.first, step)
    elif max(widest, tallest) > _LARGEST_COORDINATE:
        return _Mismatch(1, f"or more far off the Earth in {label}", span, None, step)
    return None


def _warnings(group: CrsGroup) -> list[str]:
    if not outside_area_of_use(group, _AREA_SLACK_DEGREES):
        return []
    warning = f"the batch reaches outside the area of use of {group.crs.label}"
    if group.in_degree_range and horizontal(group.crs).is_projected:
        warning += f", with {plural(group.in_degree_range, 'feature')} within ±180/±90 like degrees"
    return [warning]


def _offender(group: CrsGroup, row: Row, reason: str) -> Offender:
    # A profile knows where a row lies only if that row is alone in its group.
    alone = group.extent if group.features == 1 else None
    location = (alone.xmin, alone.ymin) if alone else None
    return Offender(**row.model_dump(), reason=reason, location=location)


CHECK = Check(NAME, Limits, evaluate)
