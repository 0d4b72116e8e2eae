"""The `crs` check: is each feature in the expected CRS, with coordinates possible in that CRS?"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from spatial_health.checks.base import Check, Finding, Mark, count_of
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.common.wording import EXAMPLES, plural
from spatial_health.geo.crs import horizontal, same, unit_size
from spatial_health.geo.geodesy import outside_area_of_use
from spatial_health.geo.rows import Rows
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.places import PLACES, off_earth
from spatial_health.model.places import MAX_LATITUDE, MAX_LONGITUDE, NO_CRS, Crs, CrsGroup
from spatial_health.model.report import Verdict
from spatial_health.model.rows import MAX_OFFENDERS, Offender, Row

_AREA_SLACK_DEGREES = 0.5


class _Mismatch(NamedTuple):
    features: int
    reason: str
    detail: str
    example: Row | None
    next_step: str
    of_label: bool = False
    """True if the CRS label is wrong or missing, and False if the coordinates are impossible."""


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    groups = evidence.batch.groups
    if not groups:
        return Finding.not_evaluated("the batch has no geometries")

    expected = expected_crs(evidence)
    found = [(group, _mismatch(group, expected)) for group in groups]
    mismatches = [(group, mismatch) for group, mismatch in found if mismatch]
    count = sum(mismatch.features for _, mismatch in mismatches)
    warnings = tuple(w for group, mismatch in found if not mismatch for w in _warnings(group))

    noun = "file" if evidence.batch.tiles else "feature"
    counts = Counter[str]()
    for _, mismatch in mismatches:
        counts[mismatch.reason] += mismatch.features
    message = "; ".join(
        f"{plural(m.features, noun)} {m.reason}{m.detail}"
        + (f" ({m.example.id})" if noun == "file" and m.example else "")
        for _, m in mismatches[:EXAMPLES]
    )
    message = message or f"0 {noun}s differ from {expected.label}"
    return Finding(
        f"{message}; the limit is {limits.max_crs_mismatches}",
        verdict=Verdict.FAIL,
        needs_diagnosis=True,
        marker=partial(_mark, {group.crs: (group, mismatch) for group, mismatch in found}),
        measurements=[count_of("crs_mismatch", count, limits.max_crs_mismatches)],
        counts=counts,
        offenders=tuple(
            _offender(g, m.example, m.reason) for g, m in mismatches[:MAX_OFFENDERS] if m.example
        ),
        warnings=warnings,
        next_step=mismatches[0][1].next_step if mismatches else None,
    )


def expected_crs(evidence: Evidence) -> Crs:
    """The CRS that the options name, or else the batch's most common CRS."""
    groups = evidence.batch.groups

    def features_in(candidate: CrsGroup) -> int:
        return sum(group.features for group in groups if same(group.crs, candidate.crs))

    commonest = max(groups, key=features_in).crs if groups else NO_CRS
    return evidence.declared.expected_crs or commonest


def _mark(found: dict[Crs, tuple[CrsGroup, _Mismatch | None]], rows: Rows) -> Iterator[Mark]:
    for crs, located in rows.located_by_crs().items():
        if crs not in found:  # the data has changed since it was measured
            continue
        group, mismatch = found[crs]
        if mismatch and mismatch.of_label:
            yield Mark(rows.by_crs[crs], mismatch.reason)
        if crs.definition and horizontal(crs).is_geographic:
            located = located[rows.beyond_degree_range(located)]
        elif crs.definition and group.off_earth:
            located = off_earth(rows, located)
        elif not _looks_like_degrees(group):
            continue
        yield Mark(located, f"cannot be in {crs.label}", offends=bool(mismatch), misplaced=True)


def _looks_like_degrees(group: CrsGroup) -> bool:
    return bool(group.crs.definition) and not group.beyond_degree_range


def _mismatch(group: CrsGroup, expected: Crs) -> _Mismatch | None:
    label = group.crs.label
    if not group.crs.definition:
        step = "Find out which CRS the data is in, then label it"
        step += " or set assume_srid." if group.crs == NO_CRS else " correctly."
        detail = f", so {'its' if group.features == 1 else 'their'} place is unknown"
        return _Mismatch(group.features, f"with {label}", detail, group.first, step, of_label=True)
    if not same(group.crs, expected):
        detail = f", not {expected.label}"
        step = f"Reproject them to {expected.label}, or relabel them if the label is wrong."
        return _Mismatch(group.features, f"in {label}", detail, group.first, step, of_label=True)
    if group.extent is None:
        return None

    xmin, ymin, xmax, ymax = group.extent.bounds
    widest, tallest = max(-xmin, xmax), max(-ymin, ymax)
    span = f" (x {xmin:.9g} to {xmax:.9g}, y {ymin:.9g} to {ymax:.9g})"
    step = f"The coordinates cannot be {label}: find their real CRS or axis order, and reload."
    if horizontal(group.crs).is_geographic:
        unit = unit_size(group.crs)
        if widest * unit > MAX_LONGITUDE or tallest * unit > MAX_LATITUDE:
            reason = f"beyond ±180/±90, out of range for {label}"
            return _Mismatch(group.beyond_degree_range or 1, reason, span, group.first_beyond, step)
    elif _looks_like_degrees(group):
        reason = f"within ±180/±90 like degrees, but labelled {label}"
        return _Mismatch(group.in_degree_range, reason, span, group.first, step)
    elif group.off_earth:
        reason = f"far off the Earth in {label}"
        return _Mismatch(group.off_earth, reason, span, group.first_off_earth, step)
    return None


def _warnings(group: CrsGroup) -> list[str]:
    if not outside_area_of_use(group, _AREA_SLACK_DEGREES):
        return []
    warning = f"the batch reaches outside the area of use of {group.crs.label}"
    if group.in_degree_range and horizontal(group.crs).is_projected:
        warning += f", with {plural(group.in_degree_range, 'feature')} within ±180/±90 like degrees"
    return [warning]


def _offender(group: CrsGroup, row: Row, reason: str) -> Offender:
    # A profile has only the group's bounding box, which locates a row only in a group of one.
    alone = group.extent if group.features == 1 else None
    location = (alone.xmin, alone.ymin) if alone else None
    return Offender(**row.model_dump(), reason=reason, location=location)


CHECK = Check("crs", [COUNTS, PLACES], Limits, evaluate)
