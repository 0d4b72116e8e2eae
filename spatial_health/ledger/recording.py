"""A check with a ledger: compared with the baseline, let through by a release, and recorded."""

import hashlib
import time
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from spatial_health import runner
from spatial_health.checks.extent import Limits
from spatial_health.inputs import Inputs
from spatial_health.ledger import baselines, runs, windows
from spatial_health.ledger.database import Ledger, Transaction
from spatial_health.profile import Profile
from spatial_health.quoting import release_command
from spatial_health.report import Report, Verdict, timed

if TYPE_CHECKING:
    from spatial_health.inspection import Inspection


@dataclass(frozen=True)
class _Key:
    """The data that a run judged."""

    dataset: str
    batch_id: str
    item: str
    fingerprint: str


@dataclass(frozen=True)
class _Slot:
    """Where a run goes in the ledger."""

    id: int
    batch_number: int
    previous_id: int | None
    repeats: Verdict | None
    """The previous run's verdict, if that run judged the very same data."""
    in_baseline: bool
    """Whether that same data is in the baseline already."""


def check_and_record(inputs: Inputs, ledger: Ledger) -> tuple[Report, "Inspection | None"]:
    options, dataset = inputs.options, inputs.dataset_name
    limits = Limits.model_validate(options.thresholds)
    load = options.load or "snapshot"

    # Writing, so that a ledger which could not take the record is found before the scan.
    with ledger.writing() as sql:
        seed = baselines.get(sql, dataset).seed
        if given := inputs.reference_identity:
            use_baseline = seed is not None and seed.reference == given
        else:
            use_baseline = bool(options.load or seed)
        before = baselines.reference(sql, dataset, load, limits) if use_baseline else None
    evidence = runner.measure(inputs, baseline=before.profile if before else None, checksum=True)
    evidence = replace(evidence, reference_still_growing=bool(before and before.still_growing))
    inspection = runner.look_closer(inputs, evidence, reference_is_stored=use_baseline)
    own_scans = {table: inputs.own_scans(table) for table in evidence.indexes if table.tables}
    item = inputs.batch_identity
    key = _Key(dataset, options.batch or item, item, _fingerprint(evidence.batch))

    # Judged under the write lock, against the baseline as other gates have left it meanwhile.
    with timed("record", inputs.caller.timings), ledger.writing() as sql:
        slot = _find_slot(sql, key, named=options.batch is not None)
        indexes = [
            windows.advance(sql, dataset, t, own_scans[t]) if t.tables else t
            for t in evidence.indexes
        ]
        evidence = replace(evidence, indexes=tuple(indexes))
        labels = {"dataset": dataset}
        if use_baseline:
            # A batch that is run again meets the baseline that it met before, and not itself.
            until = slot.previous_id if slot.in_baseline else None
            reference = baselines.reference(
                sql, dataset, load, limits, batch_number=slot.batch_number, before=until or slot.id
            )
            evidence = replace(
                evidence,
                reference=reference.profile,
                reference_still_growing=reference.still_growing,
            )
            labels["reference"] = reference.label
        report = _apply_release(
            sql, key, runner.judge(inputs, evidence, inspection).model_copy(update=labels)
        )
        _record(sql, key, slot, report, limits)
        sql("dataset_save", dataset=dataset, now=time.time(), interval=options.interval_seconds)
    return report, inspection


def _fingerprint(profile: Profile) -> str:
    systems = [(group.crs.definition, group.features) for group in profile.groups]
    facts = profile.checksum, profile.features, dict(profile.faults), systems, profile.damage
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def _find_slot(sql: Transaction, key: _Key, *, named: bool) -> _Slot:
    numbers = sql.one("run_numbers", **asdict(key))
    previous = sql.one("run_latest", **asdict(key))
    same_data = previous is not None and previous.fingerprint == key.fingerprint
    # Without a batch id, new data at the same path is a new batch.
    known = previous.batch_number if same_data else numbers.this_batch if named else None
    return _Slot(
        id=numbers.next_id,
        batch_number=known or numbers.next_batch,
        previous_id=previous and previous.id,
        repeats=Verdict(previous.verdict) if same_data else None,
        in_baseline=same_data and bool(previous.in_baseline),
    )


def _apply_release(sql: Transaction, key: _Key, report: Report) -> Report:
    """A release covers the checks that held this very data when it was given, and no others."""
    if report.verdict != Verdict.SKIP:
        return report

    def holding(judged: Report) -> set[str]:
        return {check.name for check in judged.checks if check.verdict == Verdict.SKIP}

    for row in sql("release_find", **asdict(key)):
        if (held := holding(report)) <= holding(Report.model_validate_json(row.report)):
            waived = {"verdict": Verdict.WARN, "next_step": None, "waived": True}
            results = tuple(
                c.model_copy(update=waived) if c.name in held else c for c in report.checks
            )
            return report.model_copy(
                update={"checks": results, "causes": (), "release": runs.release_of(row)}
            )
    return report.model_copy(update={"release_command": release_command(key.dataset, key.batch_id)})


def _record(sql: Transaction, key: _Key, slot: _Slot, report: Report, limits: Limits) -> None:
    retry = slot.repeats == report.verdict
    run_id, now = slot.previous_id if retry else slot.id, time.time()
    # An empty batch that a dataset allows says nothing of where its data lies.
    accepted = report.verdict == Verdict.PASS and report.features > 0
    if slot.previous_id and not retry:
        sql("run_supersede", id=slot.previous_id)
    if accepted and not slot.in_baseline:
        baselines.accept(sql, key.dataset, report.profile, slot.batch_number, limits)
    elif not accepted and sql("baseline_withdraw", **asdict(key)):
        baselines.rebuild(sql, key.dataset)
    sql(
        "run_save",
        **asdict(key),
        id=run_id,
        batch_number=slot.batch_number,
        verdict=report.verdict.value,
        in_baseline=int(accepted),
        now=now,
        report=report.model_dump_json(),
    )
    known = {(row.check_name, row.metric) for row in sql("breach_list", id=run_id)}
    found = {(check.name, metric) for check in report.checks for metric in check.breaches}
    for check, metric in known - found:
        sql("breach_delete", id=run_id, check=check, metric=metric)
    for check, metric in found - known:
        sql("breach_add", id=run_id, check=check, metric=metric, dataset=key.dataset, now=now)
