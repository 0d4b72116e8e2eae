"""Writes a run's record, with its baseline entry, its breaches and its map."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date

from spatial_health.checks.evidence import Record
from spatial_health.compare.area import Outline
from spatial_health.config.options import Options
from spatial_health.editions.measure import EDITION, without_edition
from spatial_health.ledger import errors, index_usage, rules
from spatial_health.ledger.baselines import HISTORY_BATCHES, MOST_RUNS, RECORD_BATCHES
from spatial_health.ledger.identity import RunKey
from spatial_health.ledger.kept_editions import IsPrivate, NewEdition
from spatial_health.ledger.series import Series
from spatial_health.ledger.transaction import Transaction
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.model.indexes import TableIndex
from spatial_health.model.offences import Offences
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report, Verdict
from spatial_health.model.scene import Scene


@dataclass(frozen=True, kw_only=True)
class Kept:
    """What the ledger keeps of a run beside its report."""

    layers: Mapping[Series, tuple[Profile, Record]]
    own_scans: Mapping[TableIndex, index_usage.Scans]
    scene: Scene | None
    offenders: Offences | None
    """`scene` and `offenders` are stored only if the run is held."""
    editions: Sequence[NewEdition]
    """Empty unless the run is expected to be accepted."""
    is_private: IsPrivate


def is_accepted(report: Report) -> bool:
    """An empty batch does not enter the baseline, unless later changes are to be applied to it."""
    return report.verdict == Verdict.PASS and (report.features > 0 or report.load == "changes")


def _brief(report: Report) -> Report:
    # The checksum tells this run from older ones: see `identity.content_of`.
    profile = without_edition(report.profile).only(
        "counts", "faults", "places", "remarks", "stored", "delivered", EDITION.name, CHECKSUM.name
    )
    layers = {name: _brief(layer) for name, layer in report.layers.items()}
    return report.model_copy(update={"profile": profile, "layers": layers})


def is_retry(key: RunKey, ruling: rules.Ruling) -> bool:
    """Whether this run repeats the previous one, with the same data, verdict and breaches.

    Other breaches need a new run, so that a release covers only what a person saw.
    """
    previous, report = key.previous, ruling.report
    return (
        key.has_data_of(previous)
        and previous.verdict == report.verdict
        and (previous.state, previous.decision_id) == (ruling.state, ruling.decision_id)
        and rules.grounds(Report.model_validate_json(previous.report)) == rules.grounds(report)
    )


def save_run(
    sql: Transaction, key: RunKey, ruling: rules.Ruling, kept: Kept, keep: int, *, is_retry: bool
) -> int:
    """Return the run's id. A retry overwrites the previous run. `keep` is `keep_editions`."""
    report = ruling.report
    dataset = key.dataset
    now = time.time()
    run_id: int = key.previous.id if is_retry else sql.one("run_numbers", dataset=dataset).next_id
    accepted = is_accepted(report)
    if key.previous and not is_retry:
        sql("run_supersede", id=key.previous.id)
    sql("baseline_withdraw", **vars(key), accepted=int(accepted))
    sql(
        "run_save",
        **vars(key) | {"portable": key.portable.as_json() if report.verdict.holds else None},
        id=run_id,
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
        own = {"id": run_id, "dataset": dataset, "layer": series.layer}
        sql("profile_save", **own, profile=without_edition(profile).model_dump_json())
        if accepted:
            sql("accepted_save", **own, **_baseline_entry(profile, record, teaches=teaches))
        _prune(sql, series, keep)
    _save_breaches(sql, dataset, run_id, report, now)
    for table, scans in kept.own_scans.items():
        index_usage.save(sql, dataset, table, scans)
    if kept.scene and report.verdict.holds:
        sql("scene_save", id=run_id, dataset=dataset, scene=kept.scene.packed())
        sql("scene_prune", dataset=dataset, runs=HISTORY_BATCHES)
    if kept.offenders and report.verdict.holds:
        listed = kept.offenders.model_dump_json(exclude_defaults=True)
        sql("offending_save", id=run_id, dataset=dataset, listed=listed)
        sql("offending_prune", dataset=dataset)
    return run_id


def save_dataset(
    sql: Transaction, dataset: str, options: Options, stale_since: date | None
) -> None:
    errors.clear(sql, dataset, options)
    sql(
        "dataset_save",
        dataset=dataset,
        now=time.time(),
        interval=options.interval_seconds,
        owner=options.owner or ("" if options.config else None),
        unchanged_since=stale_since and stale_since.isoformat(),
    )


def _save_breaches(sql: Transaction, dataset: str, run_id: int, report: Report, now: float) -> None:
    """A breach that a retry repeats keeps its first time."""
    known = {(row.check_name, row.metric) for row in sql("breach_list", id=run_id)}
    found = {(check.name, metric) for check in report.checks for metric in check.breaches}
    for check, metric in known - found:
        sql("breach_delete", id=run_id, check=check, metric=metric)
    for check, metric in found - known:
        sql("breach_add", id=run_id, check=check, metric=metric, dataset=dataset, now=now)


def _baseline_entry(profile: Profile, record: Record, *, teaches: bool) -> dict[str, object]:
    """After `release --once`, `teaches` is false: the breaches and the area are not stored."""
    numbers = record.numbers
    outline = Outline.of(profile)
    if not teaches:
        numbers = {name: value for name, value in numbers.items() if name not in record.unusual}
        outline = Outline(features=profile.features, crs=profile.frame)
    return {
        "outline": outline.model_dump_json(),
        "numbers": json.dumps({"numbers": numbers, "unusual": [*record.unusual]}),
        "unusual": int(bool(record.unusual)),
    }


def _prune(sql: Transaction, series: Series, keep: int) -> None:
    """Delete the profiles and metrics that no later run needs."""
    accepted = sql("baseline_accepted", **asdict(series), limit=MOST_RUNS)
    sql("profile_prune", **asdict(series), batches=max(HISTORY_BATCHES, keep + keep // 10) + 1)
    if too_old := sorted({run.batch_number for run in accepted})[: -RECORD_BATCHES - 1]:
        sql("numbers_prune", **asdict(series), batch_number=too_old[-1])
