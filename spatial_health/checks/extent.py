"""The `extent` check: does the batch lie where its reference does?"""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spatial_health.checks import naming, strays
from spatial_health.checks.base import Check, Finding, Mark, chained
from spatial_health.checks.comparing import NO_EARLIER_ROWS, incremental_hint
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.history import FEWEST_BATCHES
from spatial_health.checks.limits import released
from spatial_health.checks.numbers import since_batch
from spatial_health.checks.tiles import with_offenders
from spatial_health.common.wording import distance, figure, limit_percent, percent, without_noise
from spatial_health.compare.area import Area, most_strays
from spatial_health.compare.changes import Changes
from spatial_health.compare.constants import LARGE, NEARLY_ALL, NOTICEABLE
from spatial_health.compare.mosaic import Mosaic
from spatial_health.compare.strays import in_feed, in_snapshot, outlier_distance, radius_of
from spatial_health.editions.tolerances import METRES
from spatial_health.geo import geodesy
from spatial_health.geo.crs import nominal_metres
from spatial_health.geo.plane import LocalPlane
from spatial_health.geo.rows import Rows
from spatial_health.measures.places import PLACES
from spatial_health.model.profile import Profile
from spatial_health.model.report import Measurement

_DRIFT = "gis.spatial.extent_drift_meters"
_SHIFTED = "shifted_ratio"
"""The ledger key for the share of rows that drifted."""
_MILLIMETRES = 3
_LIMITS_ON_THE_AREA = {"max_drift_meters", "incremental_margin", "settled_after_batches"}
_NEXT_STEP = (
    "Lay the batch over the reference, and look for a wrong CRS, swapped axes, stray rows "
    "or a partial load."
)


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    found = replace(_against_reference(evidence, limits), needs_diagnosis=True)
    if reference := evidence.reference:
        # Rows outside the reference's box offend only if the finding has no offenders of its own.
        mark = partial(_mark, reference, limits, found.is_breach and not found.marker)
        found = replace(found, marker=chained(found.marker, mark))
    if not (systems := [tile.crs for tile in evidence.batch.tiles if tile.crs.definition]):
        return found
    apart, metres = Mosaic(evidence.batch.tiles, statistics.mode(systems)).apart(
        limits.max_tile_gap
    )
    if not apart:
        return found
    more = f", as do {len(apart) - 1:,} more" if apart[1:] else ""
    message = f"{apart[0].name} lies {distance(metres)} from the other tiles{more}; the limit "
    message += f"is {limits.max_tile_gap:g} tile sizes" + (
        f"; {found.message}" if found.evaluated else ""
    )
    step = "See whether those tiles belong to this batch, and whether their CRS is right."
    found = replace(found, message=message, next_step=step, breached=True, waived=False)
    return with_offenders(found, apart, {tile.name: "far from the other tiles" for tile in apart})


def _against_reference(evidence: Evidence, limits: Limits) -> Finding:
    def unmatched(lack: str, step: str) -> Finding:
        says = f"the reference has no {lack}, so the batch cannot be shown to match it"
        return Finding(says, next_step=step, breached=True)

    batch, reference = evidence.batch, evidence.reference
    if not (reference and reference.features):
        return Finding.not_evaluated(NO_EARLIER_ROWS if reference else "no reference given")
    if not any(group.extent for group in reference.groups):
        return unmatched("coordinates", "See whether the reference has lost its geometries.")
    if batch.frame is None:
        return Finding.not_evaluated("the batch has no coordinates in a known CRS")
    if reference.frame is None:
        return unmatched("known CRS", "Label the reference's CRS, or set assume_srid.")
    found = None
    if boxes := geodesy.compare(batch, reference):
        if evidence.recorded.area:
            found = _in_area(evidence, evidence.recorded.area, limits)
        elif evidence.load == "snapshot":
            found = _snapshot(evidence, boxes, limits)
        elif math.isfinite(reach := boxes.reach(limits.incremental_margin)):
            found = _reaching(reach, "the reference's box", limits)
    unplaced = "the batch and the reference cannot both be placed on the Earth"
    return found or Finding(unplaced, next_step=_NEXT_STEP, breached=True)


class _Drift(NamedTuple):
    metres: float
    subject: str
    ending: str = ""
    """The message is "<subject> <distance><ending>"."""
    rows: Sequence[naming.OffendingRows] = ()
    share: float = 1


def _snapshot(evidence: Evidence, boxes: geodesy.Comparison, limits: Limits) -> Finding | None:
    limit, tolerance, changes = limits.max_drift_meters, limits.area_tolerance, evidence.changes
    if "max_drift_meters" not in evidence.thresholds:
        limit = max(limit, _half_a_pixel(evidence.batch))
    ratio = without_noise(boxes.area_ratio(shortest_side=max(limit, METRES)))
    if not math.isfinite(boxes.drift() + ratio):
        return None
    drift = of_box = _Drift(boxes.drift(), "the centre of the bounding box moved")
    if not changes:  # rows cannot be paired: no stored edition, or tiles against features
        tolerance = NOTICEABLE if tolerance is None else tolerance
    else:
        others = (own for _, own in evidence.each_earlier()) if evidence.reference_batch else ()
        apart = in_snapshot(changes, others, far := evidence.thresholds.get("max_stray_meters"))
        drift = _common_move(changes)
        older = evidence.anchor
        if (taught := _limit_from_releases(evidence, drift)) > limit:
            limit = taught
        elif drift.metres <= limit and older and older.changes:
            in_all = _common_move(older.changes, since_batch(older.reference_batch))
            drift = in_all if in_all.metres > limit else drift
        if drift.metres <= limit and 2 * len(apart.rows) > len(changes.after):
            drift = of_box
        elif drift.metres <= limit and not (
            changes.exact or len(apart.rows) or limits.max_stray_ratio
        ):
            # A sample can miss a few strays, but the bounding box covers every row.
            reach = _Drift(
                boxes.reach(margin=0), "the batch reaches", " beyond the reference's box"
            )
            drift = (
                reach
                if reach.metres > (far or outlier_distance(radius_of(changes.before)))
                else drift
            )

    moved = Measurement(metric=_DRIFT, value=round(drift.metres, _MILLIMETRES), maximum=limit)
    message = f"{drift.subject} {figure(moved.value, limit)} m{drift.ending} (limit {limit:g} m)"
    box = Measurement(metric="gis.spatial.extent_area_ratio", value=ratio)
    if tolerance is not None:
        low, high = without_noise(1 - tolerance), without_noise(1 + tolerance)
        box = Measurement(metric=box.metric, value=ratio, minimum=low, maximum=high)
        message += f" and the bounding box is {percent(ratio, low, high)} of the reference's"
        message += (
            f" (limit ±{limit_percent(tolerance)})" + incremental_hint(evidence) * box.breached
        )
    found = Finding(
        message,
        [moved, box],
        next_step=_NEXT_STEP,
        numbers={_DRIFT: drift.metres, _SHIFTED: drift.share} if drift.rows else {},
        unusual=[_DRIFT, _SHIFTED] if moved.breached else [],
    )
    found = naming.added_to(found, drift.rows) if moved.breached else found
    return strays.added_to(found, evidence, changes.after, apart) if changes else found


def _limit_from_releases(evidence: Evidence, drift: _Drift) -> float:
    """The drift limit learned from two releases. 0 if far more rows moved than in those batches."""
    is_alike = drift.share <= released(evidence.seen(_SHIFTED))
    if "max_drift_meters" in evidence.thresholds or not (drift.rows and is_alike):
        return 0
    return round(released(evidence.seen(_DRIFT)), _MILLIMETRES)


def _half_a_pixel(batch: Profile) -> float:
    """Half the smallest pixel size, in metres. Two scenes of one place can be offset by that."""
    sizes = [(t.traits.get("pixel size"), t.crs) for t in batch.tiles if t.crs.definition]
    metres = [size * nominal_metres(crs) for size, crs in sizes if isinstance(size, float)]
    return round(min(metres, default=0) / 2, _MILLIMETRES)


def _common_move(changes: Changes, since: str = "") -> _Drift:
    if not (shift := changes.shift):
        return _Drift(0, "the features moved")
    which = "the features"
    if shift.share < NEARLY_ALL:
        which = (
            f"{percent(shift.share)} of {which}, {changes.before.where(changes.old[shift.pairs])},"
        )
    rows = naming.OffendingRows(changes.after, changes.new[shift.pairs], "shifted")
    return _Drift(shift.metres, f"{which} moved", f" {shift.direction}{since}", [rows], shift.share)


def _reaching(metres: float, what: str, limits: Limits) -> Finding:
    reach = round(metres, _MILLIMETRES)
    limit = limits.max_drift_meters
    return Finding(
        f"the batch reaches {figure(reach, limit)} m beyond {what} widened by "
        f"{limit_percent(limits.incremental_margin)}; the limit is {limit:g} m",
        [Measurement(metric=_DRIFT, value=reach, maximum=limit)],
        next_step=_NEXT_STEP,
    )


def _in_area(evidence: Evidence, area: Area, limits: Limits) -> Finding | None:
    """Compare a feed's batch with its baseline's area. A few rows may lie just outside it."""
    batch = evidence.edition.in_crs(area.crs or evidence.edition.frame)
    recorded = evidence.recorded
    beyond = area.distances(batch.points(), limits.incremental_margin)
    if not len(furthest_first := np.sort(beyond[np.isfinite(beyond)])[::-1]):
        return None
    reach = float(furthest_first[int(most_strays(len(furthest_first)))])
    found = _reaching(reach, "the baseline's area", limits)
    # Events such as fires do spread to nearby ground, but only with a small part of a batch.
    is_few = furthest_first[int(LARGE * len(furthest_first))] <= limits.max_drift_meters
    is_stated = evidence.thresholds.keys() & _LIMITS_ON_THE_AREA or (
        recorded.seed and recorded.seed.features
    )
    if not area.settled:
        why = "That only warns, since the baseline has too few batches to define its area"
        found = replace(found, message=f"{found.message}. {why}", waived=True)
    elif found.is_breach and is_few and reach < area.radius and not is_stated:
        why = f"That only warns, since under {percent(LARGE)} of the rows lie outside, and close to it"
        found = replace(found, message=f"{found.message}. {why}", waived=True)
    alone = not recorded.in_first_batch
    young = 0 < len(recorded.batches) < FEWEST_BATCHES
    latest = next(iter(evidence.earlier.values()), None) if alone else None
    far = evidence.thresholds.get("max_stray_meters")
    apart = in_feed(batch, area, beyond, far, latest, young=young, alone=alone)
    return strays.added_to(found, evidence, batch, apart)


def _mark(reference: Profile, limits: Limits, breached: bool, rows: Rows) -> Iterator[Mark]:
    if plane := LocalPlane.of(reference):
        for crs, located in rows.located_by_crs().items():
            bounds = rows.bounds[located]
            limit = limits.max_drift_meters
            far = plane.boxes_beyond(crs, bounds, limits.incremental_margin) > limit
            yield Mark(located[far], strays.OUTSIDE, offends=breached, misplaced=True)
            if breached and limits.area_tolerance is not None:  # any row past the box enlarges it
                near = ~far & (plane.boxes_beyond(crs, bounds, 0) > limit)
                yield Mark(located[near], strays.OUTSIDE)


CHECK = Check("extent", [PLACES], Limits, evaluate)
