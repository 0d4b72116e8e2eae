"""Is the batch where its reference is?"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import Field

from spatial_health.checks import strays
from spatial_health.checks.base import Check, Finding, Mark, Thresholds, chained
from spatial_health.checks.comparing import NO_EARLIER_ROWS, incremental_hint
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.limits import FEWEST_BATCHES
from spatial_health.checks.signals import learned
from spatial_health.checks.tiles import far_tiles, half_a_pixel, mark_tiles, tile_offender
from spatial_health.common.wording import figure, limit_percent, percent, without_noise
from spatial_health.editions.measure import EDITION
from spatial_health.geo import geodesy
from spatial_health.measures.places import PLACES
from spatial_health.model.profile import Profile
from spatial_health.model.report import Measurement
from spatial_health.model.rows import MAX_OFFENDERS

if TYPE_CHECKING:
    from spatial_health.compare.area import Area
    from spatial_health.compare.changes import Changes
    from spatial_health.geo.rows import Rows

_FAR_TILE = "far from the other tiles"
_DRIFT = "gis.spatial.extent_drift_meters"
_BOX_TOLERANCE = 0.05
_LIMITS_ON_THE_AREA = {"max_drift_meters", "incremental_margin", "settled_after_batches"}
_NEXT_STEP = (
    "Lay the batch over the reference, and look for a wrong CRS, swapped axes, stray rows "
    "or a partial load."
)


class Limits(Thresholds):
    max_drift_meters: float = Field(5.0, ge=0, description="ground metres of drift allowed")
    area_tolerance: float | None = learned(
        "snapshot: bounding box within 1 ± this of the reference's",
        "gis.spatial.extent_area_ratio",
    )
    incremental_margin: float = Field(
        0.1, ge=0, description="incremental: share by which each side of the reference is widened"
    )
    max_stray_meters: float | None = learned(
        "how far rows may lie from all others and from the known ones", "gis.spatial.stray_count"
    )
    max_stray_ratio: float = Field(0, ge=0, le=1, description="share of rows that may lie that far")
    max_tile_gap: float = Field(
        20.0, ge=0, description="tile sizes that a tile may lie from the rest"
    )
    settled_after_batches: int = Field(
        5,
        ge=0,
        description="incremental: a baseline can quarantine once this many batches have not grown it",
    )


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    compared = replace(_against_reference(evidence, limits), about_place=True)
    if reference := evidence.reference:
        # Where strays are known, they offend, and not the rows that were added nearby.
        own, offends = compared.marker, compared.is_breach and not compared.marker
        compared = replace(
            compared, marker=chained(own, partial(_mark, reference, limits, offends))
        )
    apart, metres = far_tiles(evidence.batch.tiles, limits.max_tile_gap)
    if not apart:
        return compared
    more = f", as do {len(apart) - 1:,} more" if len(apart) > 1 else ""
    message = f"{apart[0].name} lies {metres / 1000:,.1f} km from the other tiles{more}"
    message += f"; the limit is {limits.max_tile_gap:g} tile sizes"
    return replace(
        compared,
        message=message + (f"; {compared.message}" if compared.evaluated else ""),
        counts={_FAR_TILE: len(apart)},
        offenders=[tile_offender(tile, _FAR_TILE) for tile in apart[:MAX_OFFENDERS]],
        marker=chained(mark_tiles({tile.name: _FAR_TILE for tile in apart}), compared.marker),
        next_step="See whether those tiles belong to this batch, and whether their CRS is right.",
        breached=True,
        waived=False,
    )


def _against_reference(evidence: Evidence, limits: Limits) -> Finding:
    batch, reference = evidence.batch, evidence.reference
    if reference is None:
        return Finding.not_evaluated("no reference given")
    if not reference.features:
        return Finding.not_evaluated(NO_EARLIER_ROWS)
    if not any(group.extent for group in reference.groups):
        return Finding(
            "the reference has no coordinates, so the batch cannot be shown to match it",
            next_step="See whether the reference has lost its geometries.",
            breached=True,
        )
    if batch.frame is None:
        return Finding.not_evaluated("the batch has no coordinates in a known CRS")

    if reference.frame is None:
        return Finding(
            "the reference has no known CRS, so the batch cannot be shown to match it",
            next_step="Label the reference's CRS, or set assume_srid.",
            breached=True,
        )
    finding = None
    if boxes := geodesy.compare(batch, reference):
        if evidence.recorded.area:
            finding = _in_area(evidence, evidence.recorded.area, limits)
        elif evidence.load == "snapshot":
            finding = _snapshot(evidence, boxes, limits)
        else:
            finding = _increment(boxes, limits)
    unplaced = "the batch and the reference cannot both be placed on the Earth"
    return finding or Finding(unplaced, next_step=_NEXT_STEP, breached=True)


def _snapshot(evidence: Evidence, boxes: geodesy.Comparison, limits: Limits) -> Finding | None:
    limit, tolerance, changes = limits.max_drift_meters, limits.area_tolerance, evidence.changes
    if "max_drift_meters" not in evidence.thresholds:
        limit = max(limit, half_a_pixel(evidence.batch.tiles))
    ratio = without_noise(boxes.area_ratio(shortest_side=max(limit, 0.001)))
    if not math.isfinite(boxes.drift() + ratio):
        return None
    found, named, of_box = None, dict[str, Any](), "the centre of the box moved {} m"
    if changes is None:  # a baseline without its edition, or tiles against features
        drift, moved = boxes.drift(), of_box
        tolerance = _BOX_TOLERANCE if tolerance is None else tolerance
    else:
        from spatial_health.compare.strays import in_snapshot

        others = (own for _, own in evidence.each_earlier()) if evidence.reference_batch else ()
        found = in_snapshot(changes, others, limits.max_stray_meters)
        drift, moved, named = _drift(changes, limit, "")
        if drift <= limit and (older := evidence.anchor) and older.changes:
            since = f" since batch {older.reference_batch}, an older accepted one"
            further = _drift(older.changes, limit, since)
            drift, moved, named = further if further[0] > limit else (drift, moved, named)
        if drift <= limit and 2 * len(found.rows) > len(changes.after):
            drift, moved = boxes.drift(), of_box
        elif drift <= limit and not (changes.exact or len(found.rows)):
            drift, moved = _beyond_the_sample(changes, boxes, limits) or (drift, moved)

    drift = round(drift, 3)
    message = f"{moved.replace('{}', figure(drift, limit), 1)} (limit {limit:g} m)"
    box = Measurement(metric="gis.spatial.extent_area_ratio", value=ratio)
    if tolerance is not None:
        low, high = without_noise(1 - tolerance), without_noise(1 + tolerance)
        box = Measurement(metric=box.metric, value=ratio, minimum=low, maximum=high)
        message += f" and the bounding box is {percent(ratio, low, high)} of the reference's"
        message += f" (limit ±{limit_percent(tolerance)})"
    measurements = [Measurement(metric=_DRIFT, value=drift, maximum=limit), box]
    finding = Finding(
        message, measurements, next_step=_NEXT_STEP, unusual=[_DRIFT] * (drift > limit), **named
    )
    if box.breached:
        finding = replace(finding, message=message + incremental_hint(evidence))
    return (
        strays.added_to(finding, evidence, changes.after, found) if changes and found else finding
    )


def _drift(changes: "Changes", limit: float, since: str) -> tuple[float, str, dict[str, Any]]:
    """How far the features have moved together, a sentence with `{}` for that, and the offenders."""
    from spatial_health.checks import naming
    from spatial_health.compare.shift import shift_in

    if (shift := shift_in(changes)) is None:
        return 0.0, "the features moved {} m", {}
    which, named = "the features", {}
    if shift.share < 0.9:
        where = changes.before.where(changes.old[shift.pairs])
        which = f"{percent(shift.share)} of the features, {where},"
    if shift.metres > limit:
        named = naming.fields([naming.Named(changes.after, changes.new[shift.pairs], "shifted")])
    return shift.metres, f"{which} moved {{}} m {shift.direction}{since}", named


def _beyond_the_sample(
    changes: "Changes", boxes: geodesy.Comparison, limits: Limits
) -> tuple[float, str] | None:
    """A sample may lack the few strays, but the bounding box is that of every row."""
    from spatial_health.compare.strays import far_for, radius_of

    far = limits.max_stray_meters or far_for(radius_of(changes.before))
    if not limits.max_stray_ratio and (reach := boxes.reach(margin=0)) > far:
        return reach, "the batch reaches {} m beyond the reference's box"
    return None


def _in_area(evidence: Evidence, area: "Area", limits: Limits) -> Finding | None:
    """A few rows may lie outside the area, unless they are strays."""
    import numpy as np

    from spatial_health.compare.area import most_strays
    from spatial_health.compare.strays import in_feed

    batch, limit = (
        evidence.edition.in_crs(area.crs or evidence.edition.frame),
        limits.max_drift_meters,
    )
    beyond = area.distances(batch.points(), limits.incremental_margin)
    if not len(furthest_first := np.sort(beyond[np.isfinite(beyond)])[::-1]):
        return None
    reach = round(float(furthest_first[int(most_strays(len(furthest_first)))]), 3)
    message = (
        f"the batch reaches {figure(reach, limit)} m beyond the baseline's area widened by "
        f"{limit_percent(limits.incremental_margin)}; the limit is {limit:g} m"
    )
    # Events such as fires do reach new ground nearby, but not with much of a batch at once.
    is_growth = reach < area.radius and furthest_first[len(furthest_first) // 4] <= limit
    is_growth &= not (
        evidence.thresholds.keys() & _LIMITS_ON_THE_AREA
        or (evidence.recorded.seed and evidence.recorded.seed.features)
    )
    if not area.settled:
        message += ". The baseline has too few batches to quarantine new ground yet"
    elif is_growth and reach > limit:
        message += ". That only warns, since under a quarter of the rows lie there, and not far"
    finding = Finding(
        message,
        [Measurement(metric=_DRIFT, value=reach, maximum=limit)],
        next_step=_NEXT_STEP,
        waived=bool(is_growth or not area.settled),
    )
    is_alone = not evidence.recorded.in_first_batch
    found = in_feed(
        batch,
        area,
        beyond,
        limits.max_stray_meters,
        next(iter(evidence.earlier.values()), None) if is_alone else None,
        young=0 < len(evidence.recorded.batches) < FEWEST_BATCHES,
        alone=is_alone,
    )
    return strays.added_to(finding, evidence, batch, found)


def _increment(comparison: geodesy.Comparison, limits: Limits) -> Finding | None:
    limit, margin = limits.max_drift_meters, limits.incremental_margin
    reach = round(comparison.reach(margin), 3)
    if not math.isfinite(reach):
        return None
    return Finding(
        f"the batch reaches {figure(reach, limit)} m beyond the reference's box widened by "
        f"{limit_percent(margin)}; the limit is {limit:g} m",
        [Measurement(metric=_DRIFT, value=reach, maximum=limit)],
        next_step=_NEXT_STEP,
    )


def _mark(reference: Profile, limits: Limits, breached: bool, rows: "Rows") -> Iterator[Mark]:
    from spatial_health.geo.plane import LocalPlane

    if plane := LocalPlane.of(reference):
        for crs, located in rows.located_by_crs().items():
            bounds, limit = rows.bounds[located], limits.max_drift_meters
            far = plane.boxes_beyond(crs, bounds, limits.incremental_margin) > limit
            yield Mark(located[far], strays.OUTSIDE, offends=breached, misplaced=True)
            if breached and limits.area_tolerance is not None:  # any row past the box has grown it
                near = ~far & (plane.boxes_beyond(crs, bounds, 0) > limit)
                yield Mark(located[near], strays.OUTSIDE)


CHECK = Check("extent", [PLACES], Limits, evaluate, also_measures=[EDITION])
