"""One run's dealings with the ledger: its history before it is judged, and its record after."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from spatial_health.checks import loads
from spatial_health.checks.evidence import Evidence, Record
from spatial_health.checks.extent import Limits
from spatial_health.common.dates import day_in
from spatial_health.compare.area import Outline
from spatial_health.config.options import Options
from spatial_health.geo import geodesy
from spatial_health.ledger import baselines, holds, index_usage, rules, summaries
from spatial_health.ledger.baselines import Baseline, Viewpoint
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger, Transaction
from spatial_health.ledger.identity import Position, RunKey
from spatial_health.ledger.runs import State
from spatial_health.measures.summaries import SUMMARIES, has_summaries, without_summaries
from spatial_health.model.indexes import TableIndex
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report, Verdict
from spatial_health.model.scene import Scene

_SAME_METERS = 0.5


@dataclass
class Entry:
    ledger: Ledger
    options: Options
    dataset: str
    item: str
    compared_with: str
    """The identity of the reference, or "the baseline"."""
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
            uses_baseline = seeded_from_it or not reference
            frame = baselines.frame_of(sql, dataset, seed) if uses_baseline else None
        compared_with = reference if reference and not uses_baseline else "the baseline"
        return cls(ledger, options, dataset, item, compared_with, uses_baseline, frame)

    def _key(self, profile: Profile) -> RunKey:
        return RunKey.of(self.dataset, self.item, self.options, profile)

    def with_history(self, evidence: Evidence) -> Evidence:
        self.scan_counts = tuple(table for table in evidence.indexes if table.tables)
        with self.ledger.reading() as sql:
            indexes = (index_usage.since_last_run(sql, self.dataset, t) for t in evidence.indexes)
            evidence = replace(evidence, indexes=tuple(indexes))
            return self._with_baseline(sql, evidence)

    def _with_baseline(self, sql: Transaction, evidence: Evidence) -> Evidence:
        key = self._key(evidence.batch)
        position = Position.find(sql, key, named=self.options.batch is not None)
        view = Viewpoint(
            batch_id=key.batch_id,
            item=key.item,
            batch_number=position.batch_number,
            batch_date=position.batch_date,
        )
        baseline = Baseline(sql, self.dataset, view)
        history, records = baseline.history(), baseline.records()
        evidence = replace(
            evidence, has_ledger=True, history=history, records=records, day=day_in(key.batch_id)
        )
        if evidence.load == "snapshot":
            evidence = self._as_snapshot(baseline, evidence)
            if self.uses_baseline and not (self.options.load or baseline.seed):
                evidence = loads.inferred(evidence)
        if evidence.load == "snapshot":
            return self._with_anchor(baseline, evidence)

        if evidence.batch.tiles:  # a feed's tiles are all each other's peers, whatever their names
            history, records = baseline.history(any_item=True), baseline.records(any_item=True)
        twin = sql.one("baseline_identical", **asdict(key), batch_number=position.batch_number)
        evidence = replace(
            evidence, history=history, records=records, identical_to=twin and twin.batch_id
        )
        evidence = replace(evidence, oldest=baseline.anchor())
        if not self.uses_baseline:
            return evidence
        area = baseline.area(Limits.model_validate(self.options.thresholds))
        self.baseline_label = baselines.AREA_LABEL
        return replace(evidence, reference=area.profile, area=area)

    def _as_snapshot(self, baseline: Baseline, evidence: Evidence) -> Evidence:
        if not self.uses_baseline:
            return evidence
        reference, self.baseline_label = baseline.snapshot(evidence.history)
        if not evidence.history:
            return evidence.against(reference)
        latest = evidence.history[0]
        return evidence.against(reference, latest.batch_id, latest.steps)

    def _with_anchor(self, baseline: Baseline, evidence: Evidence) -> Evidence:
        if not (evidence.history and (reference := evidence.reference) and evidence.steps == 1):
            return evidence
        # A reference that is not the last accepted batch has been changed by other means.
        latest = evidence.history[0].profile
        boxes = geodesy.compare(latest, reference)
        if latest.features != reference.features or not boxes or boxes.drift() > _SAME_METERS:
            return evidence
        if (older := baseline.anchor()) is None:
            return evidence
        anchor = evidence.against(older.profile, older.batch_id, older.steps)
        return replace(evidence, anchor=anchor)

    def record(
        self,
        report: Report,
        numbers: Record,
        own_scans: Mapping[TableIndex, index_usage.Scans],
        scene: Scene | None,
    ) -> Report:
        """The report as earlier holds, releases and rejections leave it."""
        key, options = self._key(report.profile), self.options
        with self.ledger.writing() if options.record else self.ledger.reading() as sql:
            position = Position.find(sql, key, named=options.batch is not None)
            ruling = self._ruling(sql, key, position, report)
            report = ruling.report
            if not options.record:
                return self._unrecorded(sql, report)
            for table, own in own_scans.items():
                index_usage.save(sql, self.dataset, table, own)
            run_id = _save(sql, key, position, ruling, numbers)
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
        if ruling.state == State.QUARANTINED:
            return Commands(options).to_decide(report, key.batch_id)
        return report

    def held_under_other_options(self, report: Report) -> set[str]:
        """The checks whose offenders this run may not name, since it lacks the rule that held them."""
        key = self._key(report.profile)
        with self.ledger.reading() as sql:
            position = Position.find(sql, key, named=self.options.batch is not None)
            held_under = self._ruling(sql, key, position, report).held_under
        return {name for name, then in held_under.items() if then != self._settings(report)}

    def _settings(self, report: Report) -> rules.Settings:
        return holds.settings_of(self.options, self.compared_with, report.load)

    def _ruling(
        self, sql: Transaction, key: RunKey, position: Position, report: Report
    ) -> rules.Ruling:
        return rules.decide(
            report,
            self._settings(report),
            holds.earlier_runs(sql, key, position.batch_number),
            holds.decisions_on(sql, key, position.batch_number),
        )

    def _unrecorded(self, sql: Transaction, report: Report) -> Report:
        note = "this run was not recorded"
        if not sql("baseline_datasets", dataset=self.dataset):  # or the ledger is misspelt
            note += f", and the ledger has no history of dataset {self.dataset} to judge it with"
        return report.with_notes(note)


def _brief(report: Report) -> Report:
    profile = report.profile.only("counts", "faults", "places", "remarks")
    layers = {name: _brief(layer) for name, layer in report.layers.items()}
    return report.model_copy(update={"profile": profile, "layers": layers})


def _save(
    sql: Transaction, key: RunKey, position: Position, ruling: rules.Ruling, numbers: Record
) -> int:
    report = ruling.report
    previous, profile, now = position.previous, report.profile, time.time()
    # A run that is held for something else is a new one, or an earlier release would cover that.
    retry = (
        position.same_data
        and previous.verdict == report.verdict
        and (previous.state, previous.decision_id) == (ruling.state, ruling.decision_id)
        and rules.grounds(Report.model_validate_json(previous.report)) == rules.grounds(report)
    )
    run_id: int = previous.id if retry else position.next_id
    # An empty batch that a dataset allows says nothing of where its data lies.
    accepted = report.verdict == Verdict.PASS and report.features > 0
    if previous and not retry:
        sql("run_supersede", id=previous.id)
    sql("baseline_withdraw", **asdict(key), batch_number=position.batch_number)
    sql(
        "run_save",
        **asdict(key),
        id=run_id,
        batch_number=position.batch_number,
        batch_date=position.batch_date,
        verdict=report.verdict.value,
        in_baseline=int(accepted),
        state=ruling.state.value,
        decision_id=ruling.decision_id,
        held_under=json.dumps(ruling.held_under),
        outline=Outline.of(profile).model_dump_json() if accepted else None,
        numbers=json.dumps({"numbers": numbers.numbers, "unusual": [*numbers.unusual]})
        if accepted
        else None,
        unusual=int(bool(numbers.unusual)),
        now=now,
        report=_brief(report.decided()).model_dump_json(),
    )
    stored = without_summaries(profile).model_dump_json()
    sql("profile_save", id=run_id, dataset=key.dataset, profile=stored)
    if accepted and has_summaries(profile):
        summaries.save(sql, key.dataset, run_id, profile[SUMMARIES])
    baselines.prune(sql, key.dataset, position.batch_number)

    known = {(row.check_name, row.metric) for row in sql("breach_list", id=run_id)}
    found = {(check.name, metric) for check in report.checks for metric in check.breaches}
    for check, metric in known - found:
        sql("breach_delete", id=run_id, check=check, metric=metric)
    for check, metric in found - known:
        sql("breach_add", id=run_id, check=check, metric=metric, dataset=key.dataset, now=now)
    return run_id
