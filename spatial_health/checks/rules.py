"""Do the team's own SQL and Python rules hold?"""

from pydantic import Field

from spatial_health.checks import stated
from spatial_health.checks.base import Check, Finding, Thresholds
from spatial_health.checks.evidence import Evidence
from spatial_health.common.wording import plural
from spatial_health.measures.columns import COLUMNS, Columns
from spatial_health.measures.condition import Condition
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.rules import FunctionRule, SqlRule


class Limits(Thresholds):
    max_rule_failed_ratio: float = Field(
        0, ge=0, le=1, description="share of rows that may break each rule"
    )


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
    return stated.of_conditions(
        evidence,
        evidence.conditions["rules"],
        metric="gis.spatial.rule_failed_ratio",
        max_ratio=limits.max_rule_failed_ratio,
        all_hold=f"every row meets {plural(len(evidence.declared.rules), 'rule')}",
    )


CHECK = Check("rules", [COUNTS], Limits, evaluate, conditions=conditions, needs_geometry=False)
