"""Writes a run's record, with its baseline entry and its breaches."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field

from spatial_health.checks.evidence import Record
from spatial_health.compare.area import Outline
from spatial_health.editions.measure import EDITION, without_edition
from spatial_health.ledger import index_usage, rules
from spatial_health.ledger.baselines import HISTORY_BATCHES, MOST_RUNS, RECORD_BATCHES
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
        _save_layer(sql, series, run_id, profile, record if accepted else None, teaches=teaches)
        _prune(sql, series, keep)

    known = {(row.check_name, row.metric) for row in sql("breach_list", id=run_id)}
    found = {(check.name, metric) for check in report.checks for metric in check.breaches}
    for check, metric in known - found:
        sql("breach_delete", id=run_id, check=check, metric=metric)
    for check, metric in found - known:
        sql("breach_add", id=run_id, check=check, metric=metric, dataset=key.dataset, now=now)
    return run_id


def _save_layer(
    sql: Transaction,
    series: Series,
    run_id: int,
    profile: Profile,
    record: Record | None,
    *,
    teaches: bool,
) -> None:
    """`record` is None unless the run enters the baseline."""
    own = {"id": run_id, "dataset": series.dataset, "layer": series.layer}
    sql("profile_save", **own, profile=without_edition(profile).model_dump_json())
    if record is None:
        return
    numbers = {
        k: value for k, value in record.numbers.items() if teaches or k not in record.unusual
    }
    outline = (
        Outline.of(profile) if teaches else Outline(features=profile.features, crs=profile.frame)
    )
    sql(
        "accepted_save",
        **own,
        outline=outline.model_dump_json(),
        numbers=json.dumps({"numbers": numbers, "unusual": [*record.unusual]}),
        unusual=int(bool(record.unusual)),
    )


def _prune(sql: Transaction, series: Series, keep: int) -> None:
    """Delete the profiles and metrics that no later run needs. `keep` is `keep_editions`."""
    accepted = sql("baseline_accepted", **asdict(series), limit=MOST_RUNS)
    sql("profile_prune", **asdict(series), batches=max(HISTORY_BATCHES, keep + keep // 10) + 1)
    if too_old := sorted({run.batch_number for run in accepted})[: -RECORD_BATCHES - 1]:
        sql("numbers_prune", **asdict(series), batch_number=too_old[-1])
