"""Is the batch where its reference is?"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pydantic import Field

from spatial_health.checks.base import Check, Evidence, Finding, Mark, Thresholds
from spatial_health.checks.comparing import FIRST_LOAD, incremental_hint
from spatial_health.checks.tiles import mark_tiles, strays, tile_offender
from spatial_health.common.wording import figure, percent
from spatial_health.geo import geodesy
from spatial_health.measures.places import PLACES
from spatial_health.model.profile import Profile
from spatial_health.model.report import Measurement
from spatial_health.model.rows import MAX_OFFENDERS

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows

_FAR_TILE = "far from the other tiles"
_DRIFT = "gis.spatial.extent_drift_meters"
_NEXT_STEP = (
    "Lay the batch over the reference, and look for a wrong CRS, swapped axes, stray rows "
    "or a partial load."
)


class Limits(Thresholds):
    max_drift_meters: float = Field(5.0, ge=0, description="ground metres of drift allowed")
    area_tolerance: float = Field(0.05, ge=0, description="snapshot: area ratio within 1 ± this")
    incremental_margin: float = Field(
        0.1, ge=0, description="incremental: share by which each side of the reference is widened"
    )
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
        compared = replace(compared, marker=partial(_mark, reference, limits, compared.is_breach))
    apart, metres = strays(evidence.batch.tiles, limits.max_tile_gap)
    if not apart:
        return compared
    more = f", as do {len(apart) - 1:,} more" if len(apart) > 1 else ""
    message = f"{apart[0].name} lies {metres / 1000:,.1f} km from the other tiles{more}"
    message += f"; the limit is {limits.max_tile_gap:g} tile sizes"
    markers = [mark_tiles({tile.name: _FAR_TILE for tile in apart}), compared.marker]
    return replace(
        compared,
        message=message + (f"; {compared.message}" if compared.evaluated else ""),
        counts={_FAR_TILE: len(apart)},
        offenders=[tile_offender(tile, _FAR_TILE) for tile in apart[:MAX_OFFENDERS]],
        marker=lambda rows: (mark for marker in markers if marker for mark in marker(rows)),
        next_step="See whether those tiles belong to this delivery, and whether their CRS is right.",
        breached=True,
        waived=False,
    )


def _against_reference(evidence: Evidence, limits: Limits) -> Finding:
    batch, reference = evidence.batch, evidence.reference
    if reference is None:
        return Finding.not_evaluated("no reference given")
    if not reference.features:
        return Finding.not_evaluated("the reference is empty", FIRST_LOAD)
    if not any(group.extent for group in reference.groups):
        return Finding.not_evaluated(*["the reference has no coordinates"] * 2)
    if batch.frame is None:
        return Finding.not_evaluated("the batch has no coordinates in a known CRS")

    comparison = geodesy.compare(batch, reference)
    compare = _snapshot if evidence.load == "snapshot" else _increment
    if reference.frame is None:
        finding = Finding(
            "the reference has no known CRS, so the batch cannot be shown to match it",
            next_step="Label the reference's CRS, or set assume_srid.",
            breached=True,
        )
    elif comparison and (measured := compare(comparison, limits)):
        hint = (
            incremental_hint(evidence) if measured.is_breach and evidence.load == "snapshot" else ""
        )
        finding = replace(measured, message=measured.message + hint)
    else:
        message = "the batch and the reference cannot both be placed on the Earth"
        finding = Finding(message, next_step=_NEXT_STEP, breached=True)
    if evidence.reference_still_growing:
        note = ". The baseline has too few batches to quarantine anything yet"
        return replace(finding, message=finding.message + note, waived=True)
    return finding


def _snapshot(comparison: geodesy.Comparison, limits: Limits) -> Finding | None:
    limit, tolerance = limits.max_drift_meters, limits.area_tolerance
    # Rounded, so that floating-point noise cannot carry a value over a limit that it equals.
    drift = round(comparison.drift(), 3)
    ratio = round(comparison.area_ratio(shortest_side=max(limit, 0.001)), 9)
    if not math.isfinite(drift + ratio):
        return None
    low, high = round(1 - tolerance, 9), round(1 + tolerance, 9)
    return Finding(
        f"the centre moved {figure(drift, limit)} m (limit {limit:g} m) and the bounding box is "
        f"{percent(ratio, low, high)} of the reference's (limit ±{tolerance * 100:g}%)",
        [
            Measurement(metric=_DRIFT, value=drift, maximum=limit),
            Measurement(
                metric="gis.spatial.extent_area_ratio", value=ratio, minimum=low, maximum=high
            ),
        ],
        next_step=_NEXT_STEP,
    )


def _increment(comparison: geodesy.Comparison, limits: Limits) -> Finding | None:
    limit, margin = limits.max_drift_meters, limits.incremental_margin
    reach = round(comparison.reach(margin), 3)
    if not math.isfinite(reach):
        return None
    return Finding(
        f"the batch reaches {figure(reach, limit)} m beyond the reference's box widened by "
        f"{margin * 100:g}%; the limit is {limit:g} m",
        [Measurement(metric=_DRIFT, value=reach, maximum=limit)],
        next_step=_NEXT_STEP,
    )


def _mark(reference: Profile, limits: Limits, breached: bool, rows: "Rows") -> Iterator[Mark]:
    from spatial_health.geo.plane import LocalPlane

    if plane := LocalPlane.of(reference):
        for crs, located in rows.located_by_crs().items():
            beyond = plane.boxes_beyond(crs, rows.bounds[located], limits.incremental_margin)
            outside = located[beyond > limits.max_drift_meters]
            yield Mark(outside, "outside the reference", offends=breached, misplaced=True)


CHECK = Check("extent", [PLACES], Limits, evaluate)
