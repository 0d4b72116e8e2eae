"""One run's dealings with the ledger: its history before it is judged, and its record after."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from spatial_health.checks.base import Evidence
from spatial_health.checks.extent import Limits
from spatial_health.compare.area import Outline
from spatial_health.config.options import Options
from spatial_health.ledger import baselines, holds, index_usage
from spatial_health.ledger.baselines import Baseline, Viewpoint
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger, Transaction
from spatial_health.ledger.identity import Position, RunKey
from spatial_health.model.indexes import TableIndex
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report, Verdict
from spatial_health.model.scene import Scene


@dataclass
class Entry:
    ledger: Ledger
    options: Options
    dataset: str
    item: str
    compared_with: str | None
    """The identity of the reference, or "the baseline". None if the run compares nothing."""
    uses_baseline: bool
    frame: Crs | None
    baseline_label: str | None = None
    scan_counts: tuple[TableIndex, ...] = ()

    @classmethod
    def open(
        cls,
        ledger: Ledger,
        options: Options,
        names: Sequence[str],
        item: str,
        reference: str | None,
    ) -> "Entry":
        """Of the `names` that the dataset may go by, it takes the first that the ledger knows."""
        ledger = replace(ledger, untouched=not options.record)
        # Writing, so that a ledger which could not take the record is found before the scan.
        with ledger.writing() if options.record else ledger.reading() as sql:
            dataset = next(
                (name for name in names if sql("baseline_datasets", dataset=name)), names[0]
            )
            seed = baselines.seed_of(sql, dataset)
            seeded_from_it = seed is not None and reference in (None, seed.reference)
            uses_baseline = seeded_from_it or bool(options.load and not reference)
            frame = baselines.frame_of(sql, dataset, seed) if uses_baseline else None
        compared_with = "the baseline" if uses_baseline else reference
        return cls(ledger, options, dataset, item, compared_with, uses_baseline, frame)

    def _key(self, profile: Profile) -> RunKey:
        return RunKey.of(self.dataset, self.item, self.options, profile)

    def with_history(self, evidence: Evidence) -> Evidence:
        self.scan_counts = tuple(table for table in evidence.indexes if table.tables)
        with self.ledger.reading() as sql:
            indexes = (index_usage.since_last_run(sql, self.dataset, t) for t in evidence.indexes)
            evidence = replace(evidence, indexes=tuple(indexes))
            return self._with_baseline(sql, evidence) if self.compared_with else evidence

    def _with_baseline(self, sql: Transaction, evidence: Evidence) -> Evidence:
        key, feed = self._key(evidence.batch), evidence.load == "incremental"
        position = Position.find(sql, key, named=self.options.batch is not None)
        view = Viewpoint(
            batch_id=key.batch_id,
            item=key.item,
            batch_number=position.batch_number,
            batch_date=position.batch_date,
        )
        baseline = Baseline(sql, self.dataset, view)
        # A feed's tiles are all each other's peers, whatever their names.
        evidence = replace(
            evidence, history=baseline.history(any_item=feed and bool(evidence.batch.tiles))
        )
        if feed and (
            twin := sql.one("baseline_identical", **asdict(key), batch_number=position.batch_number)
        ):
            evidence = replace(evidence, identical_to=twin.batch_id)
        if not self.uses_baseline:
            return evidence
        if feed:
            area = baseline.area(Limits.model_validate(self.options.thresholds))
            self.baseline_label = baselines.AREA_LABEL
            return replace(evidence, reference=area.profile, area=area)
        reference, self.baseline_label = baseline.snapshot(evidence.history)
        return replace(evidence, reference=reference)

    def record(
        self, report: Report, own_scans: Mapping[TableIndex, index_usage.Scans], scene: Scene | None
    ) -> Report:
        """The report as earlier holds, releases and rejections leave it."""
        key, options = self._key(report.profile), self.options
        with self.ledger.writing() if options.record else self.ledger.reading() as sql:
            settings = holds.settings_of(options, self.compared_with)
            report, held_under = holds.carry_over(sql, key, report, settings)
            report, rejected_run = holds.apply_rejection(sql, key, report)
            report = holds.apply_release(sql, key, report)
            if not options.record:
                return self._unrecorded(sql, report)
            for table, own in own_scans.items():
                index_usage.save(sql, self.dataset, table, own)
            position = Position.find(sql, key, named=options.batch is not None)
            run_id = _save(sql, key, position, report, held_under, rejected_run)
            if scene and report.verdict.holds:
                sql("scene_save", id=run_id, dataset=self.dataset, scene=scene.packed())
                sql("scene_prune", dataset=self.dataset, runs=baselines.HISTORY_BATCHES)
            sql(
                "dataset_save",
                dataset=self.dataset,
                now=time.time(),
                interval=options.interval_seconds,
            )
        report = report.model_copy(update={"run_id": run_id})
        if report.verdict == Verdict.SKIP and not report.rejection:
            return Commands(options).to_decide(report, key.batch_id)
        return report

    def _unrecorded(self, sql: Transaction, report: Report) -> Report:
        note = "this run was not recorded"
        if not sql("baseline_datasets", dataset=self.dataset):  # or the ledger is misspelt
            note += f", and the ledger has no history of dataset {self.dataset} to judge it with"
        profile = report.profile.merge(Profile.remarking(notes=[note]))
        return report.model_copy(update={"profile": profile})


def _save(
    sql: Transaction,
    key: RunKey,
    position: Position,
    report: Report,
    held_under: Mapping[str, holds.Settings],
    rejected_run: int | None,
) -> int:
    previous, profile, now = position.previous, report.profile, time.time()
    # A run that is held for something else is a new one, or an earlier release would cover that.
    retry = (
        position.same_data
        and previous.verdict == report.verdict
        and holds.grounds(Report.model_validate_json(previous.report)) == holds.grounds(report)
    )
    run_id: int = previous.id if retry else position.next_id
    # An empty batch that a dataset allows says nothing of where its data lies.
    accepted = report.verdict == Verdict.PASS and report.features > 0
    if previous and not retry:
        sql("run_supersede", id=previous.id)
    sql("baseline_withdraw", **asdict(key), batch_number=position.batch_number)
    brief = report.model_copy(
        update={"profile": profile.only("counts", "faults", "places", "remarks")}
    )
    sql(
        "run_save",
        **asdict(key),
        id=run_id,
        batch_number=position.batch_number,
        batch_date=position.batch_date,
        verdict=report.verdict.value,
        in_baseline=int(accepted),
        released=int(report.release is not None),
        rejection=report.rejection and report.rejection.model_dump_json(),
        rejected_run=rejected_run,
        held_under=json.dumps(held_under),
        outline=Outline.of(profile).model_dump_json() if accepted else None,
        now=now,
        report=brief.model_dump_json(),
    )
    sql("profile_save", id=run_id, dataset=key.dataset, profile=profile.model_dump_json())
    sql("profile_prune", dataset=key.dataset, batches=baselines.HISTORY_BATCHES + 1)

    known = {(row.check_name, row.metric) for row in sql("breach_list", id=run_id)}
    found = {(check.name, metric) for check in report.checks for metric in check.breaches}
    for check, metric in known - found:
        sql("breach_delete", id=run_id, check=check, metric=metric)
    for check, metric in found - known:
        sql("breach_add", id=run_id, check=check, metric=metric, dataset=key.dataset, now=now)
    return run_id
