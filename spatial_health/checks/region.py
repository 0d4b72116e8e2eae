"""Does every feature lie within the boundary?"""

from dataclasses import replace

from pydantic import Field

from spatial_health.checks import stated
from spatial_health.checks.base import Check, Finding, Thresholds
from spatial_health.checks.evidence import Evidence
from spatial_health.measures.condition import Condition
from spatial_health.measures.places import PLACES


class Limits(Thresholds):
    region_tolerance_meters: float = Field(
        1.0, ge=0, le=1e6, description="ground metres by which a feature may pass the boundary"
    )
    max_outside_region_ratio: float = Field(
        0, ge=0, le=1, description="share of rows that may lie outside the boundary"
    )


def conditions(evidence: Evidence, limits: Limits) -> list[Condition]:
    if evidence.declared.boundary is None:
        return []
    from spatial_health.measures.region import Outside

    return [Outside(evidence.declared.boundary, limits.region_tolerance_meters, evidence.batch)]


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    if (boundary := evidence.declared.boundary) is None:
        return Finding.not_evaluated("not asked for")
    if not evidence.batch.rows:
        return Finding.not_evaluated("the batch has no rows")
    finding = stated.of_conditions(
        evidence,
        evidence.conditions["region"],
        metric="gis.spatial.outside_region_ratio",
        max_ratio=limits.max_outside_region_ratio,
        all_hold="every feature is inside",
    )
    wrapped = ", whose edges of over 180° were read across the antimeridian" * boundary.wrapped
    against = f"; the region is {boundary.label}{wrapped}, and {limits.region_tolerance_meters:g} m around it"
    return replace(finding, message=finding.message + against)


CHECK = Check("region", [PLACES], Limits, evaluate, conditions=conditions)
