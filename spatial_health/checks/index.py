"""The `index` check: does each table have a usable spatial index, and do queries use it?"""

from typing import NamedTuple

from spatial_health.checks.base import Check, Finding
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.common.wording import limit_percent, percent
from spatial_health.model.indexes import TableIndex
from spatial_health.model.report import Measurement, Verdict


class _Health(NamedTuple):
    message: str
    breached: bool
    fix: str | None = None
    utilization: float | None = None


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    tables = [table for table in evidence.indexes if table.state != "not_applicable"]
    unjudged = [f"{t.table}: {t.detail}" for t in evidence.indexes if t.state == "not_applicable"]
    if not tables:
        return Finding.not_evaluated("; ".join(unjudged) or "only for tables")

    by_table = {table: _health_of(table, limits) for table in tables}
    breaches = [table for table, health in by_table.items() if health.breached]
    ratios = [f.utilization for f in by_table.values() if f.utilization is not None]
    measurements = [
        Measurement(metric="gis.spatial.index_breach_count", value=len(breaches), maximum=0)
    ]
    if ratios:
        metric, least = "gis.spatial.index_utilization_ratio", limits.min_index_utilization
        measurements.append(Measurement(metric=metric, value=min(ratios), minimum=least))
    worst_first = sorted(tables, key=lambda table: (table not in breaches, not table.required))
    fixes = dict.fromkeys(filter(None, (by_table[table].fix for table in worst_first)))
    return Finding(
        "; ".join([*(f"{t.table}: {by_table[t].message}" for t in worst_first), *unjudged]),
        measurements,
        verdict=Verdict.FAIL if any(table.required for table in breaches) else Verdict.WARN,
        next_step=" ".join(fixes) or None,
    )


def _health_of(table: TableIndex, limits: Limits) -> _Health:
    if table.state != "usable":
        return _Health(table.detail, breached=True, fix=table.fix)
    scans = table.index_scans + table.sequential_scans
    if table.rows < limits.min_index_rows:
        return _Health("usable (use not judged: few rows)", breached=False)
    if scans <= limits.min_index_scans:
        return _Health("usable (use not judged: few scans)", breached=False)
    ratio = table.index_scans / scans
    least = limits.min_index_utilization
    says = f"{percent(ratio, least)} of {scans:,} scans used the spatial index"
    says += f" (the minimum is {limit_percent(least)})"
    fix = f"Find the queries that read all of {table.table}; REINDEX will not help."
    return _Health(says, ratio < least, fix if ratio < least else None, ratio)


CHECK = Check("index", [], Limits, evaluate)
