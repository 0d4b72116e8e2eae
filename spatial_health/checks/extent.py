"""Is the batch where its reference is?"""

import math

from pydantic import Field

from spatial_health import geodesy
from spatial_health.checks.base import (
    FIRST_LOAD,
    Check,
    Evidence,
    Thresholds,
    figure,
    incremental_hint,
    percent,
)
from spatial_health.checks.tiles import strays, tile_offender
from spatial_health.profile import MAX_OFFENDERS
from spatial_health.report import CheckResult, Measurement, Verdict

NAME = "extent"
FAR_TILE = "far from the other tiles"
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
        description="incremental: a baseline holds once this many batches have not grown it",
    )


def evaluate(evidence: Evidence, limits: Limits, on_breach: Verdict | None) -> CheckResult:
    compared = _against_reference(evidence, limits, on_breach)
    apart, metres = strays(evidence.batch.tiles, limits.max_tile_gap)
    if not apart:
        return compared
    more = f", as do {len(apart) - 1:,} more" if len(apart) > 1 else ""
    message = f"{apart[0].name} lies {metres / 1000:,.1f} km from the other tiles{more}"
    message += f"; the limit is {limits.max_tile_gap:g} tile sizes"
    changes = {
        "verdict": on_breach or Verdict.SKIP,
        "message": message + (f"; {compared.message}" if compared.verdict else ""),
        "counts": {FAR_TILE: len(apart)},
        "offenders": tuple(tile_offender(tile, FAR_TILE) for tile in apart[:MAX_OFFENDERS]),
        "next_step": "See whether those tiles belong to this delivery, and whether their CRS is right.",
        "waived": False,
    }
    return compared.model_copy(update=changes)


def _against_reference(
    evidence: Evidence, limits: Limits, on_breach: Verdict | None
) -> CheckResult:
    batch, reference = evidence.batch, evidence.reference
    breach = Verdict.WARN if evidence.reference_still_growing else on_breach or Verdict.SKIP
    if reference is None:
        return CheckResult(name=NAME, verdict=None, message="no reference given")
    if not any(group.extent for group in reference.groups):
        message = (
            "the reference has no coordinates" if reference.features else "the reference is empty"
        )
        warning = message if reference.features else FIRST_LOAD
        return CheckResult(name=NAME, verdict=None, message=message, warnings=(warning,))
    if batch.frame is None:
        message = "the batch has no coordinates in a known CRS"
        return CheckResult(name=NAME, verdict=None, message=message)
    if reference.frame is None:
        return CheckResult(
            name=NAME,
            verdict=breach,
            message="the reference has no known CRS, so the batch cannot be shown to match it",
            next_step="Label the reference's CRS, or set assume_srid.",
        )

    comparison = geodesy.compare(batch, reference)
    judge = _snapshot if evidence.load == "snapshot" else _increment
    if comparison is None or (finding := judge(comparison, limits)) is None:
        message = "the batch and the reference cannot both be placed on the Earth"
        return CheckResult(name=NAME, verdict=breach, message=message, next_step=_NEXT_STEP)

    breached, message, measurements = finding
    if breached and evidence.load == "snapshot":
        message += incremental_hint(evidence)
    if evidence.reference_still_growing:
        message += ". The baseline is still growing, so it holds nothing yet"
    return CheckResult(
        name=NAME,
        verdict=breach if breached else Verdict.PASS,
        message=message,
        measurements=measurements,
        waived=evidence.reference_still_growing,
        next_step=_NEXT_STEP if breached else None,
    )


_Finding = tuple[bool, str, tuple[Measurement, ...]]


def _snapshot(comparison: geodesy.Comparison, limits: Limits) -> _Finding | None:
    limit, tolerance = limits.max_drift_meters, limits.area_tolerance
    # Rounded, so that floating-point noise cannot carry a value over a limit that it equals.
    drift = round(comparison.drift(), 3)
    ratio = round(comparison.area_ratio(shortest_side=max(limit, 0.001)), 9)
    if not math.isfinite(drift + ratio):
        return None
    low, high = round(1 - tolerance, 9), round(1 + tolerance, 9)
    return (
        drift > limit or not low <= ratio <= high,
        f"the centre moved {figure(drift, limit)} m (limit {limit:g} m) and the area is "
        f"{percent(ratio, low, high)} of the reference's (limit ±{tolerance * 100:g}%)",
        (
            Measurement(metric=_DRIFT, value=drift, maximum=limit),
            Measurement(
                metric="gis.spatial.extent_area_ratio", value=ratio, minimum=low, maximum=high
            ),
        ),
    )


def _increment(comparison: geodesy.Comparison, limits: Limits) -> _Finding | None:
    limit, margin = limits.max_drift_meters, limits.incremental_margin
    reach = round(comparison.reach(margin), 3)
    if not math.isfinite(reach):
        return None
    return (
        reach > limit,
        f"the batch reaches {figure(reach, limit)} m beyond the reference's box widened by "
        f"{margin * 100:g}%; the limit is {limit:g} m",
        (Measurement(metric=_DRIFT, value=reach, maximum=limit),),
    )


CHECK = Check(NAME, Limits, evaluate)
