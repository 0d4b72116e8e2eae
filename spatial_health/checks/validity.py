"""Are the geometries sound, and is the file whole?"""

from pydantic import Field

from spatial_health.checks.base import Check, Evidence, Thresholds, percent, plural
from spatial_health.profile import Profile
from spatial_health.report import CheckResult, Measurement, Verdict, worst

NAME = "validity"
_CURVES = ("CircularString", "CompoundCurve", "CurvePolygon", "MultiCurve", "MultiSurface")
_SURFACES = ("PolyhedralSurface", "Tin")


class Limits(Thresholds):
    max_invalid_ratio: float = Field(0.005, ge=0, le=1, description="share of bad rows allowed")


def evaluate(evidence: Evidence, limits: Limits, on_breach: Verdict | None) -> CheckResult:
    batch, limit = evidence.batch, limits.max_invalid_ratio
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
        next_step = "Fix the bad rows at their source (ST_MakeValid mends most shapes), and reload."

    measured = Measurement(metric="gis.spatial.geometry_invalid_ratio", value=ratio, maximum=limit)
    return CheckResult(
        name=NAME,
        verdict=verdict,
        message=message + _special_types(batch),
        measurements=(measured,) if batch.features else (),
        counts=batch.faults,
        offenders=batch.offenders,
        next_step=next_step,
    )


def _special_types(batch: Profile) -> str:
    remarks = ""
    if curves := sum(batch.types.get(name, 0) for name in _CURVES):
        remarks += f". Curves are present in {plural(curves, 'feature')}, judged as short segments"
    if surfaces := sum(batch.types.get(name, 0) for name in _SURFACES):
        remarks += f". Only the coordinates of {plural(surfaces, '3D surface')} were judged"
    return remarks


CHECK = Check(NAME, Limits, evaluate)
