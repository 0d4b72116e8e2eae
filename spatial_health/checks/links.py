"""The `links` check: do the rules between this layer and others, such as foreign keys, hold?"""

from dataclasses import replace

from spatial_health.checks import stated
from spatial_health.checks.base import Check, Finding
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.common.wording import plural
from spatial_health.measures.counts import COUNTS


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    links = evidence.links
    conditions = evidence.conditions.get("links", ())
    if not (evidence.batch.rows and (conditions or links.untested or links.still_holding)):
        why = "not asked for" if evidence.batch.rows else "the batch has no rows"
        return Finding.not_evaluated(why, numbers=links.numbers)
    limit = limits.max_broken_link_ratio
    all_hold = f"every row meets {plural(len(conditions) + links.still_holding, 'link')}"
    found = stated.of_conditions(evidence, conditions, "broken_link", limit, all_hold)
    message = found.message
    learned = [c for c in conditions if c.name in links.learned]
    shares = {c: evidence.batch[c].count / evidence.batch.rows for c in learned}
    if columns := dict.fromkeys(c.columns[0] for c in learned if shares[c]):
        message += f"; every {' and '.join(columns)} had a match before"
    if links.untested:
        message = "; ".join([*links.untested, *([message] if found.counts else [])])
    return replace(
        found,
        message=message,
        breached=bool(links.untested),
        # A learned link stays in force while its share of orphan rows is within the limit.
        numbers={**links.numbers, **{c.name: float(shares[c] <= limit) for c in learned}},
        unusual=[c.name for c in learned if shares[c] > limit],
        next_step="Look for rows that are missing from the other layer, or for layers of different dates.",
    )


CHECK = Check("links", [COUNTS], Limits, evaluate, needs_geometry=False)
