"""Do the rules hold that tie this layer to others?"""

from dataclasses import replace

from pydantic import Field

from spatial_health.checks import stated
from spatial_health.checks.base import Check, Finding, Thresholds
from spatial_health.checks.evidence import Evidence
from spatial_health.common.wording import plural
from spatial_health.measures.counts import COUNTS


class Limits(Thresholds):
    link_tolerance_meters: float = Field(
        0.01, ge=0, le=1e5, description="ground metres by which a row may leave or enter another"
    )
    max_broken_link_ratio: float = Field(
        0, ge=0, le=1, description="share of rows that may break each link"
    )


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    links, conditions = evidence.links, evidence.conditions.get("links", ())
    if not evidence.batch.rows:
        return replace(Finding.not_evaluated("the batch has no rows"), numbers=links.numbers)
    if not (conditions or links.untested or links.still_holding):
        return replace(Finding.not_evaluated("not asked for"), numbers=links.numbers)
    limit = limits.max_broken_link_ratio
    found = stated.of_conditions(
        evidence,
        conditions,
        metric="gis.spatial.broken_link_ratio",
        max_ratio=limit,
        all_hold=f"every row meets {plural(len(conditions) + links.still_holding, 'link')}",
    )
    message, learned = found.message, [c for c in conditions if c.name in links.learned]
    shares = {c: evidence.batch[c].count / evidence.batch.rows for c in learned}
    if columns := dict.fromkeys(c.columns[0] for c in learned if shares[c]):
        message += f"; every {' and '.join(columns)} was found there before"
    if links.untested:
        message = "; ".join([*links.untested, *([message] if found.counts else [])])
    return replace(
        found,
        message=message,
        breached=bool(links.untested),
        # A link stays in force while its orphans are within the limit.
        numbers={**links.numbers, **{c.name: float(shares[c] <= limit) for c in learned}},
        next_step="Look for rows that are missing from the other layer, or for layers of different dates.",
    )


CHECK = Check("links", [COUNTS], Limits, evaluate, needs_geometry=False)
