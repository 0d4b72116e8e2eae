"""The `rules` check: do the user's SQL and Python rules hold?"""

from spatial_health.checks import stated
from spatial_health.checks.base import Check, Finding
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.common.wording import plural
from spatial_health.measures.columns import COLUMNS, Columns
from spatial_health.measures.condition import Condition
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.rules import FunctionRule, SqlRule


def conditions(evidence: Evidence, limits: Limits) -> list[Condition]:
    columns = evidence.batch[COLUMNS] if COLUMNS in evidence.batch else Columns()
    return [
        SqlRule(rule.name, rule.sql, columns.names, columns.geometry)
        if rule.sql
        else FunctionRule(rule, [name for name in columns.names if name != columns.geometry])
        for rule in evidence.declared.rules
    ]


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    if not evidence.declared.rules:
        return Finding.not_evaluated("not asked for")
    if not evidence.batch.rows:
        return Finding.not_evaluated("the batch has no rows")
    own = evidence.conditions["rules"]
    limit = limits.max_rule_failed_ratio
    all_hold = f"every row meets {plural(len(evidence.declared.rules), 'rule')}"
    return stated.of_conditions(evidence, own, "rule_failed", limit, all_hold)


CHECK = Check("rules", [COUNTS], Limits, evaluate, conditions=conditions, needs_geometry=False)
