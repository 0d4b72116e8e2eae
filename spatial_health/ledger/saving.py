"""Writes a run's record, with its baseline entry and its breaches."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from spatial_health.checks.evidence import Record
from spatial_health.editions.measure import EDITION, without_edition
from spatial_health.ledger import (
    baselines,
    index_usage,
    rules,
)
from spatial_health.ledger.database import Transaction
from spatial_health.ledger.identity import Position, RunKey
from spatial_health.ledger.series import Series
from spatial_health.model.indexes import TableIndex
from spatial_health.model.offences import Offences
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report, Verdict
from spatial_health.model.scene import Scene


@dataclass(frozen=True, kw_only=True)
class Kept:
    """What the ledger keeps of a run beside its report."""

    layers: Mapping[Series, tuple[Profile, Record]]
    own_scans: Mapping[TableIndex, index_usage.Scans] = field(default_factory=dict)
    scene: Scene | None = None
    offenders: Offences | None = None
    """`scene` and `offenders` are stored only if the run is held."""
    store_editions: Callable[[Transaction, int | None], None] | None = None
    """Called with the run's id if the run is accepted, otherwise with None."""


def is_accepted(report: Report) -> bool:
    """Empty batches never enter the baseline, even if allowed: they have no extent to learn."""
    return report.verdict == Verdict.PASS and report.features > 0


def _brief(report: Report) -> Report:
    profile = without_edition(report.profile).only(
        "counts", "faults", "places", "remarks", "stored", "delivered", EDITION.name
    )
    layers = {name: _brief(layer) for name, layer in report.layers.items()}
    return report.model_copy(update={"profile": profile, "layers": layers})


def save_run(
    sql: Transaction, key: RunKey, position: Position, ruling: rules.Ruling, kept: Kept, keep: int
) -> int:
    report = ruling.report
    previous, now = position.previous, time.time()
    # A hold on different grounds is a new run. Otherwise an earlier release would cover it.
    retry = (
        position.same_data
        and previous.verdict == report.verdict
        and (previous.state, previous.decision_id) == (ruling.state, ruling.decision_id)
        and rules.grounds(Report.model_validate_json(previous.report)) == rules.grounds(report)
    )
    run_id: int = previous.id if retry else position.next_id
    accepted = is_accepted(report)
    if previous and not retry:
        sql("run_supersede", id=previous.id)
    sql(
        "baseline_withdraw",
        **vars(key),
        batch_number=position.batch_number,
        accepted=int(accepted),
    )
    sql(
        "run_save",
        **vars(key) | {"portable": key.portable.as_json() if report.verdict.holds else None},
        id=run_id,
        batch_number=position.batch_number,
        batch_date=position.batch_date,
        verdict=report.verdict.value,
        in_baseline=int(accepted),
        state=ruling.state.value,
        decision_id=ruling.decision_id,
        held_under=json.dumps(ruling.held_under),
        now=now,
        report=_brief(report.decided().without_values()).model_dump_json(),
    )
    teaches = not (ruling.decision_id and sql.one("decision_once", id=ruling.decision_id).once)
    for series, (profile, record) in kept.layers.items():
        baselines.save(sql, series, run_id, profile, record if accepted else None, teaches=teaches)
        baselines.prune(sql, series, keep)

    known = {(row.check_name, row.metric) for row in sql("breach_list", id=run_id)}
    found = {(check.name, metric) for check in report.checks for metric in check.breaches}
    for check, metric in known - found:
        sql("breach_delete", id=run_id, check=check, metric=metric)
    for check, metric in found - known:
        sql("breach_add", id=run_id, check=check, metric=metric, dataset=key.dataset, now=now)
    return run_id
