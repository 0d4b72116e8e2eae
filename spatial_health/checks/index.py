"""Does each table have a spatial index that the planner can use, and do queries use it?"""

from dataclasses import dataclass

from pydantic import Field

from spatial_health.checks.base import Check, Finding, Thresholds
from spatial_health.checks.evidence import Evidence
from spatial_health.common.wording import limit_percent, percent
from spatial_health.model.indexes import TableIndex
from spatial_health.model.report import Measurement, Verdict


class Limits(Thresholds):
    min_index_utilization: float = Field(
        0.65, ge=0, le=1, description="least share of scans that use the spatial index"
    )
    min_index_scans: int = Field(
        1000, ge=0, description="utilization is judged above this many scans"
    )
    min_index_rows: int = Field(
        10_000, ge=0, description="utilization is judged from this many rows"
    )


@dataclass(frozen=True)
class _Health:
    message: str
    breached: bool
    fix: str | None = None
    utilization: float | None = None


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    tables = [table for table in evidence.indexes if table.state != "not_applicable"]
    unjudged = [f"{t.table}: {t.detail}" for t in evidence.indexes if t.state == "not_applicable"]
    if not tables:
        message = "; ".join(unjudged) or "only for tables"
        return Finding.not_evaluated(message)

    by_table = {table: _health_of(table, limits) for table in tables}
    breaches = [table for table, health in by_table.items() if health.breached]
    ratios = [f.utilization for f in by_table.values() if f.utilization is not None]
    measurements = [
        Measurement(metric="gis.spatial.index_breach_count", value=len(breaches), maximum=0)
    ]
    if ratios:
        measurements.append(
            Measurement(
                metric="gis.spatial.index_utilization_ratio",
                value=min(ratios),
                minimum=limits.min_index_utilization,
            )
        )
    worst_first = sorted(tables, key=lambda table: (table not in breaches, not table.required))
    return Finding(
        verdict=Verdict.FAIL if any(table.required for table in breaches) else Verdict.WARN,
        message="; ".join([*(f"{t.table}: {by_table[t].message}" for t in worst_first), *unjudged]),
        measurements=tuple(measurements),
        next_step=" ".join(dict.fromkeys(filter(None, (by_table[t].fix for t in worst_first))))
        or None,
    )


def _health_of(table: TableIndex, limits: Limits) -> _Health:
    if table.state != "usable":
        return _Health(table.detail, breached=True, fix=table.fix)
    scans = table.index_scans + table.sequential_scans
    if table.rows < limits.min_index_rows:
        return _Health("usable (use not judged: few rows)", breached=False)
    if scans <= limits.min_index_scans:
        return _Health("usable (use not judged: few scans)", breached=False)
    ratio, least = table.index_scans / scans, limits.min_index_utilization
    bypassed = ratio < least
    return _Health(
        f"{percent(ratio, least)} of {scans:,} scans used the spatial index "
        f"(the minimum is {limit_percent(least)})",
        breached=bypassed,
        fix=f"Find the queries that read all of {table.table}; REINDEX will not help."
        if bypassed
        else None,
        utilization=ratio,
    )


CHECK = Check("index", [], Limits, evaluate)
