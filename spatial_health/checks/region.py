"""The `region` check: does every feature lie within the boundary?"""

from dataclasses import replace

from spatial_health.checks import stated
from spatial_health.checks.base import Check, Finding
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.measures.condition import Condition
from spatial_health.measures.places import PLACES
from spatial_health.measures.region import Outside


def conditions(evidence: Evidence, limits: Limits) -> list[Condition]:
    boundary = evidence.declared.boundary
    return [Outside(boundary, limits.region_tolerance_meters, evidence.batch)] if boundary else []


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    if (boundary := evidence.declared.boundary) is None:
        return Finding.not_evaluated("not asked for")
    if not evidence.batch.rows:
        return Finding.not_evaluated("the batch has no rows")
    own = evidence.conditions["region"]
    limit = limits.max_outside_region_ratio
    finding = stated.of_conditions(
        evidence, own, "outside_region", limit, "every feature is inside"
    )
    wrapped = (
        ", whose edges of over 180° were read across the antimeridian" if boundary.wrapped else ""
    )
    against = f"; the region is {boundary.label}{wrapped}, and {limits.region_tolerance_meters:g} m around it"
    return replace(finding, message=finding.message + against)


CHECK = Check("region", [PLACES], Limits, evaluate, conditions=conditions)
