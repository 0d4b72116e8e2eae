"""Are the geometries sound, and is the file whole?"""

from collections import Counter

from pydantic import Field

from spatial_health.checks.base import Check, Evidence, Thresholds, percent, plural
from spatial_health.checks.tiles import fault_of, tile_offender
from spatial_health.profile import MAX_OFFENDERS, Profile
from spatial_health.report import CheckResult, Measurement, Verdict, worst

NAME = "validity"
_RATIO = "gis.spatial.geometry_invalid_ratio"
_CURVES = ("CircularString", "CompoundCurve", "CurvePolygon", "MultiCurve", "MultiSurface")
_SURFACES = ("PolyhedralSurface", "Tin")


class Limits(Thresholds):
    max_invalid_ratio: float = Field(0.005, ge=0, le=1, description="share of bad rows allowed")
    max_nodata_ratio: float = Field(
        1.0, ge=0, le=1, description="share of a raster that may be nodata, short of all"
    )


def evaluate(evidence: Evidence, limits: Limits, on_breach: Verdict | None) -> CheckResult:
    batch, limit = evidence.batch, limits.max_invalid_ratio
    if batch.tiles:
        return _tiles(batch, limits, on_breach)
    if not batch.features and not batch.damage:
        return CheckResult(name=NAME, verdict=None, message="the batch has no rows")

    ratio = batch.bad_rows / batch.features if batch.features else 0.0
    message = (
        f"{batch.bad_rows:,} of {plural(batch.features, 'feature')} ({percent(ratio, limit)}) "
        f"{'is' if batch.bad_rows == 1 else 'are'} invalid; the limit is {limit * 100:g}%"
    )
    verdict, next_step = Verdict.PASS, None
    if batch.damage:
        # Rows may be missing, so a dataset that tolerates bad geometries still holds this.
        verdict = worst([Verdict.SKIP, on_breach])
        message = (
            f"truncated or corrupt: {'; '.join(batch.damage[:3])}. Of what was read, {message}"
        )
        next_step = "Fetch the delivery again, or ask its supplier for a whole copy."
    elif ratio > limit:
        verdict = on_breach or Verdict.SKIP
        next_step = "Fix the bad rows at their source and reload, or try `spatial-health repair`."

    measured = Measurement(metric=_RATIO, value=ratio, maximum=limit)
    return CheckResult(
        name=NAME,
        verdict=verdict,
        message=message + _special_types(batch),
        measurements=(measured,) if batch.features else (),
        counts=batch.faults,
        offenders=batch.offenders,
        next_step=next_step,
    )


def _tiles(batch: Profile, limits: Limits, on_breach: Verdict | None) -> CheckResult:
    """A tile is too much data to lose, so no share of bad ones is allowed."""
    bad = [
        (tile, fault) for tile in batch.tiles if (fault := fault_of(tile, limits.max_nodata_ratio))
    ]
    count = min(len(bad) + len(batch.damage), len(batch.tiles))
    details = [f"truncated or corrupt: {damage}" for damage in batch.damage]
    details += [
        f"{tile.name}: {reason}" + (f" ({detail})" if detail else "")
        for tile, (reason, detail) in bad
    ]
    measurements = [Measurement(metric=_RATIO, value=count / len(batch.tiles), maximum=0)]
    if shares := [tile.nodata_ratio for tile in batch.tiles if tile.nodata_ratio is not None]:
        measurements.append(
            Measurement(
                metric="gis.spatial.nodata_ratio",
                value=max(shares),
                maximum=limits.max_nodata_ratio,
            )
        )
    breach = worst([Verdict.SKIP, on_breach]) if batch.damage else on_breach or Verdict.SKIP
    return CheckResult(
        name=NAME,
        verdict=breach if count else Verdict.PASS,
        message="; ".join(
            [
                f"{count:,} of {plural(len(batch.tiles), 'file')} {'is' if count == 1 else 'are'} bad",
                *details[:3],
            ]
        ),
        measurements=tuple(measurements),
        counts=Counter(reason for _, (reason, _) in bad),
        offenders=tuple(tile_offender(tile, reason) for tile, (reason, _) in bad[:MAX_OFFENDERS]),
        next_step="Fetch those files again, or have them produced again." if count else None,
    )


def _special_types(batch: Profile) -> str:
    remarks = ""
    if curves := sum(batch.types.get(name, 0) for name in _CURVES):
        remarks += f". Curves are present in {plural(curves, 'feature')}, judged as short segments"
    if surfaces := sum(batch.types.get(name, 0) for name in _SURFACES):
        remarks += f". Only the coordinates of {plural(surfaces, '3D surface')} were judged"
    return remarks


CHECK = Check(NAME, Limits, evaluate)
