"""One run's dealings with the ledger: its history before it is judged, and its record after."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

from spatial_health.checks.base import Evidence
from spatial_health.checks.extent import Limits
from spatial_health.common.quoting import release_command
from spatial_health.config.options import Options
from spatial_health.ledger import baselines, index_usage, runs
from spatial_health.ledger.database import Ledger, Transaction
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.model.indexes import TableIndex
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report, Verdict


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


@dataclass
class Entry:
    ledger: Ledger
    options: Options
    dataset: str
    item: str
    uses_baseline: bool
    frame: Crs | None
    baseline_label: str | None = None
    scan_counts: tuple[TableIndex, ...] = ()

    @classmethod
    def open(
        cls, ledger: Ledger, options: Options, dataset: str, item: str, reference: str | None
    ) -> "Entry":
        limits = Limits.model_validate(options.thresholds)
        # Writing, so that a ledger which could not take the record is found before the scan.
        with ledger.writing() as sql:
            seed = baselines.get(sql, dataset).seed
            use = (
                (seed is not None and seed.reference == reference)
                if reference
                else bool(options.load or seed)
            )
            frame = (
                baselines.reference(sql, dataset, options.load or "snapshot", limits).profile.frame
                if use
                else None
            )
        return cls(ledger, options, dataset, item, use, frame)

    def _key(self, profile: Profile) -> _Key:
        return _Key(self.dataset, self.options.batch or self.item, self.item, _fingerprint(profile))

    def with_history(self, evidence: Evidence) -> Evidence:
        limits = Limits.model_validate(self.options.thresholds)
        self.scan_counts = tuple(table for table in evidence.indexes if table.tables)
        with self.ledger.reading() as sql:
            indexes = tuple(
                index_usage.since_last_run(sql, self.dataset, t) for t in evidence.indexes
            )
            evidence = replace(evidence, indexes=indexes)
            if not self.uses_baseline:
                return evidence
            slot = _find_slot(sql, self._key(evidence.batch), named=self.options.batch is not None)
            until = slot.previous_id if slot.in_baseline else None
            reference = baselines.reference(
                sql,
                self.dataset,
                evidence.load,
                limits,
                batch_number=slot.batch_number,
                before=until or slot.id,
            )
        self.baseline_label = reference.label
        return replace(
            evidence, reference=reference.profile, reference_still_growing=reference.still_growing
        )

    def record(self, report: Report, own_scans: Mapping[TableIndex, tuple[int, int]]) -> Report:
        key, options = self._key(report.profile), self.options
        with self.ledger.writing() as sql:
            for table, own in own_scans.items():
                index_usage.save(sql, self.dataset, table, own)
            report = _apply_release(sql, key, report)
            slot = _find_slot(sql, key, named=options.batch is not None)
            _record(sql, key, slot, report, Limits.model_validate(options.thresholds))
            sql(
                "dataset_save",
                dataset=self.dataset,
                now=time.time(),
                interval=options.interval_seconds,
            )
        return report


def _fingerprint(profile: Profile) -> str:
    systems = [(group.crs.definition, group.features) for group in profile.groups]
    facts = (
        profile[CHECKSUM].geometry,
        profile.features,
        dict(profile.faults),
        systems,
        profile.damage,
    )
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
