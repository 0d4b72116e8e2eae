"""The steps of a run, in order. Each runs once, and none calls back into an earlier one."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from spatial_health import checks
from spatial_health.checks.base import Finding
from spatial_health.checks.evidence import Evidence, Record
from spatial_health.checks.usual import SHARED
from spatial_health.common.atomic_write import Draft
from spatial_health.config.completeness import require_complete
from spatial_health.config.datasets import datasets_of
from spatial_health.config.options import Options
from spatial_health.config.output_files import OUTPUT_FILES
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.entry import Entry
from spatial_health.measures.base import Request
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.measures.summaries import without_summaries
from spatial_health.model.errors import ConfigError
from spatial_health.model.report import Cause, Report, Timing, Verdict, timed
from spatial_health.model.scene import Scene
from spatial_health.outputs import telemetry
from spatial_health.pipeline import emit, second_stage
from spatial_health.pipeline.inputs import Caller, Inputs, dataset_name
from spatial_health.pipeline.output_guard import outputs_of, require_harmless
from spatial_health.sources import Source

if TYPE_CHECKING:
    from spatial_health.diagnosis.inspection import Inspection
    from spatial_health.pipeline.clean_rows import CleanRows


def run(options: Options, caller: Caller) -> Report:
    """Check a batch, record the run if there is a ledger, and write the outputs that are asked for."""
    options = sparing_outputs(options)
    require_complete(options, has_data=caller.data is not None)
    require_harmless(outputs_of(options), options)
    with emit.reporting_failure(options.report), ExitStack() as stack:
        emit.remove_earlier_files(options)
        steps = _Run(options, Inputs(options, caller), dataset_name(options, caller.data))
        if options.clean_rows:
            steps.clean_rows = stack.enter_context(Draft(Path(options.clean_rows).expanduser()))
        report = _observed(steps)
        if steps.clean_rows:  # last of all, so that a run which ends sooner leaves none
            steps.clean_rows.publish()
        return report


def _observed(steps: "_Run") -> Report:
    options, start, report, failure = steps.options, time.time_ns(), None, None
    if not (options.record and steps.inputs.caller.announces):
        return steps.all()
    try:
        return (report := steps.all())
    except BaseException as error:
        failure = error
        raise
    finally:
        telemetry.send(
            telemetry.Observation(
                dataset=steps.dataset,
                batch_id=options.batch,
                engine=steps.engine,
                whole=Timing(step="run", start=start, end=time.time_ns()),
                steps=steps.timings,
                report=report,
                error=failure,
            )
        )


def sparing_outputs(options: Options) -> Options:
    """A run that is not recorded leaves alone the metrics, and the outputs of its dataset."""
    if options.record:
        return options
    configured = datasets_of(options).get(options.dataset or "") if options.config else None
    outputs = *OUTPUT_FILES, "offenders_table"
    shared = [n for n in outputs if getattr(configured, n, None) == getattr(options, n)]
    return options.model_copy(update=dict.fromkeys(["textfile", *shared]))


@dataclass
class _Run:
    options: Options
    inputs: Inputs
    dataset: str
    timings: list[Timing] = field(default_factory=list)
    engine: str | None = None
    request: Request = field(init=False)
    """What the batch was measured with."""
    clean_rows: Draft | None = None
    """None if they are not asked for, or once it is known that the batch has none."""

    def all(self) -> Report:
        with self.inputs:
            entry = self._resolve()
            evidence = self._measure(entry)
            findings, report = self._judge(evidence, entry)
            clean = self._gather_clean_rows(evidence, report)
            inspection, report = self._explain(evidence, findings, report, entry, clean)
            if clean:
                with timed("clean rows", self.timings):
                    clean.draft(report, findings, entry)
            page, kept = self._draw(
                evidence, findings, inspection, keep=self._keeps_map(report, entry)
            )
            report = self._list_changes(evidence, report, entry)
            if entry:
                numbers = _numbers(evidence, findings, load_is_given=bool(self.options.load))
                report = self._record(report, numbers, entry, kept)
            if clean:
                report = clean.remarked_on(report)
                self.clean_rows = self.clean_rows if clean.may_go_on(report) else None
        report = report.model_copy(update={"profile": without_summaries(report.profile)})
        emit.write_files(self.options, self.dataset, report, page, entry.ledger if entry else None)
        return report

    def _resolve(self) -> Entry | None:
        options, batch, reference = self.options, self.inputs.batch, self.inputs.reference
        self.engine = batch.engine
        if options.changes and not (
            reference or options.ledger or self.inputs.caller.connect_ledger
        ):
            raise ConfigError("changes needs a reference or a ledger to compare the batch with")
        if (options.lists_rows or options.changes) and not batch.repeatable:
            raise ConfigError(
                "report, offenders, changes, clean_rows and offenders_table read the rows again, "
                "which Spark does not allow"
            )
        if options.offenders_table and batch.engine == "postgis":
            self.inputs.batch_table.selection.require_lasting_id()
        if not (options.ledger or self.inputs.caller.connect_ledger):
            return None
        ledger = Ledger.at(options.ledger, self.inputs.caller.connect_ledger)
        identity = reference.identity if reference else None
        entry = Entry.open(ledger, options, self.inputs.dataset_names(), batch.identity, identity)
        self.dataset = entry.dataset
        return entry

    def _measure(self, entry: Entry | None) -> Evidence:
        inputs, options = self.inputs, self.options
        request = checks.request(
            options.id_column, options.thresholds, compares=bool(entry or inputs.reference)
        )
        with timed("catalogs", self.timings):
            # Before the scans, which would count as scans that bypass the index.
            indexes, expected_crs = inputs.indexes(), inputs.expected_crs()
            boundary = inputs.boundary()
        reference, frame = None, entry.frame if entry else None
        if inputs.reference and not (entry and entry.uses_baseline):
            with timed("scan reference", self.timings):
                reference = inputs.measure_reference(request)
            frame = reference.frame if reference else None
        with timed("scan", self.timings):
            measures = (*request.measures, CHECKSUM) if entry else request.measures
            self.request = replace(request, measures=measures, frame=frame)
            batch = inputs.measure(inputs.batch, self.request)
        self.engine = inputs.batch.engine  # files show their kind only when they are read
        evidence = Evidence(
            batch=batch,
            reference=reference,
            load=self.options.load or "snapshot",
            id_column=options.id_column,
            ignore_columns=options.ignore_columns,
            thresholds=self.options.thresholds,
            expected_crs=expected_crs,
            indexes=indexes,
            expect=self.options.expectations,
            rules=self.options.row_rules,
            boundary=boundary,
        )
        with timed("compare", self.timings):
            if reference and evidence.load == "snapshot":
                evidence = evidence.against(reference)
            evidence = entry.with_history(evidence) if entry else evidence
        remember = bool(entry and entry.uses_baseline)
        other = self._earlier_source(entry)
        with timed("conditions", self.timings):
            evidence = second_stage.with_conditions(inputs, evidence)
        with timed("between rows", self.timings):
            return second_stage.with_topology(inputs, other, evidence, remember=remember)

    def _earlier_source(self, entry: Entry | None) -> Source | None:
        """The reference, unless the ledger's baseline stands in for it."""
        return None if entry and entry.uses_baseline else self.inputs.reference

    def _judge(self, evidence: Evidence, entry: Entry | None) -> tuple[dict[str, Finding], Report]:
        """Every check runs, so that one breach never hides another."""
        options, findings = self.options, {}
        for check in checks.installed():
            with timed(check.name, self.timings):
                findings[check.name] = checks.evaluate(check, evidence, options.thresholds)
        on_breach = {name: Verdict(verdict) for name, verdict in options.on_breach.items()}
        reference = self.inputs.reference.label if self.inputs.reference else None
        return findings, Report(
            source=self.inputs.batch.label,
            dataset=self.dataset if entry else options.dataset,
            config=str(options.config) if options.config else None,
            batch_id=options.batch,
            reference=entry.baseline_label if entry and entry.uses_baseline else reference,
            checks=tuple(
                found.result(name, on_breach.get(name)) for name, found in findings.items()
            ),
            profile=evidence.batch,
            load=evidence.load if evidence.reference or entry else None,
            load_reason=evidence.load_reason,
            changes=next(filter(None, (found.changes for found in findings.values())), None),
            causes=_causes(findings),
        )

    def _gather_clean_rows(self, evidence: Evidence, report: Report) -> "CleanRows | None":
        if not self.clean_rows:
            return None
        from spatial_health.pipeline.clean_rows import CleanRows

        clean = CleanRows(self.clean_rows, evidence, self.request, held=report.verdict.holds)
        return self.inputs.enter_context(clean)

    def _explain(
        self,
        evidence: Evidence,
        findings: dict[str, Finding],
        report: Report,
        entry: Entry | None,
        clean: "CleanRows | None",
    ) -> "tuple[Inspection | None, Report]":
        """Read the rows themselves, if a breach is to be diagnosed or an output needs them."""
        options = self.options
        misplaced = [c.name for c in report.checks if c.breaches and findings[c.name].about_place]
        diagnose = options.diagnose and report.verdict.holds and bool(misplaced)
        for_map = bool(options.report) or (options.diagnose and self._keeps_map(report, entry))
        if not (self.inputs.batch.repeatable and (diagnose or for_map or options.lists_rows)):
            return None, report
        from spatial_health.pipeline import explain  # loads shapely, which a plain check need not

        reference = self._earlier_source(entry)
        with timed("inspect rows", self.timings):
            inspection = explain.inspect(
                self.inputs,
                reference,
                evidence,
                findings,
                misplaced if diagnose else [],
                self.dataset,
                for_map=for_map,
                readers=[clean.add] if clean else [],
                attributes=bool(clean),
            )
        return inspection, explain.explained(report, inspection, misplaced)

    def _keeps_map(self, report: Report, entry: Entry | None) -> bool:
        """The ledger keeps one for each batch that a person will have to look at."""
        return bool(entry and self.options.record and report.verdict.holds)

    def _draw(
        self,
        evidence: Evidence,
        findings: dict[str, Finding],
        inspection: "Inspection | None",
        *,
        keep: bool,
    ) -> tuple[Scene | None, Scene | None]:
        """The maps for the page, and the smaller ones for the ledger."""
        if not (keep or self.options.report):
            return None, None
        from spatial_health.outputs.scenery import FOR_A_PAGE, FOR_THE_LEDGER, scene_of

        draw = partial(scene_of, evidence, findings, inspection)
        with timed("draw", self.timings):
            page = draw(FOR_A_PAGE) if self.options.report else None
            return page, draw(FOR_THE_LEDGER) if keep else None

    def _list_changes(self, evidence: Evidence, report: Report, entry: Entry | None) -> Report:
        if not self.options.changes:
            return report
        from spatial_health.pipeline import listing

        earlier = self._earlier_source(entry)
        with timed("list changes", self.timings):
            notes = listing.write_for_check(self.inputs, evidence, earlier)
        return report.with_notes(*notes)

    def _record(self, report: Report, numbers: Record, entry: Entry, scene: Scene | None) -> Report:
        own_scans = {}
        if entry.scan_counts:
            from spatial_health.sources.postgis.indexes import own_scans as scans_of

            own_scans = {table: scans_of(self.inputs.session, table) for table in entry.scan_counts}
        with timed("record", self.timings):
            return entry.record(report, numbers, own_scans, scene)


def _numbers(evidence: Evidence, findings: dict[str, Finding], *, load_is_given: bool) -> Record:
    """What later runs learn from this one, if it is accepted."""
    numbers = {key: value for found in findings.values() for key, value in found.numbers.items()}
    if evidence.shared is not None or load_is_given:
        numbers[SHARED] = (
            float(evidence.load == "snapshot") if evidence.shared is None else evidence.shared
        )
    return Record(numbers=numbers, unusual=[key for f in findings.values() for key in f.unusual])


def _causes(findings: dict[str, Finding]) -> tuple[Cause, ...]:
    """Those that the checks name. Wrong coordinates upset them all, and only the diagnosis can tell."""
    breaches = [found for found in findings.values() if found.is_breach and not found.waived]
    if any(found.about_place and not found.causes for found in breaches):
        return ()
    return tuple(cause for found in breaches for cause in found.causes)
