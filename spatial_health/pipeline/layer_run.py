"""The steps for one layer, in order. They run again if another run changes the baseline."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from pathlib import Path
from typing import TYPE_CHECKING

from spatial_health import checks
from spatial_health.checks.base import Check, Finding
from spatial_health.checks.evidence import Declared, Evidence, Record
from spatial_health.checks.limits import IS_SNAPSHOT
from spatial_health.common.dates import day_in
from spatial_health.common.wording import first_few
from spatial_health.config.options import Options
from spatial_health.editions.measure import edition_of, with_fingerprint
from spatial_health.inputs.opened import Inputs
from spatial_health.ledger.entry import Entry
from spatial_health.ledger.history import History
from spatial_health.ledger.index_usage import Scans
from spatial_health.measures.base import Request
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.coverage import COVERAGE
from spatial_health.model.errors import ConfigError
from spatial_health.model.indexes import TableIndex
from spatial_health.model.offences import Offences
from spatial_health.model.profile import Profile
from spatial_health.model.report import Cause, Report, Verdict
from spatial_health.model.scene import Scene
from spatial_health.model.timing import Timing, timed
from spatial_health.pipeline import private_columns, second_stage, threads
from spatial_health.pipeline.against_baseline import AgainstBaseline
from spatial_health.sources import Source

if TYPE_CHECKING:
    from spatial_health.editions.cache import Cache
    from spatial_health.inspection.excusing import Excused
    from spatial_health.links.side import Keep
    from spatial_health.pipeline.change_loads import ChangeLoad


@dataclass
class LayerRun:
    inputs: Inputs
    dataset: str
    timings: list[Timing]
    history: History | None
    """None without a ledger."""
    compares: bool = False
    """Whether its delivery has a reference, though this layer may have none."""
    request: Request = field(init=False)
    """What the batch was measured with."""
    evidence: Evidence = field(init=False)
    findings: dict[str, Finding] = field(default_factory=dict)
    report: Report = field(init=False)
    page: Scene | None = None
    kept_map: Scene | None = None
    offending: Offences | None = None
    """Set by `explaining.explain`. The ledger stores `kept_map` and `offending`."""
    excused: "dict[str, Excused]" = field(default_factory=dict)
    """The results without known exceptions, for each check that has some."""
    change_load: "ChangeLoad | None" = None
    _measured: Evidence = field(init=False)
    """The evidence before any comparison."""
    _baseline_label: str | None = None
    _watched: tuple[TableIndex, ...] = ()
    """The tables whose scans are counted, with their counts from before this run."""

    @property
    def options(self) -> Options:
        return self.inputs.options

    @property
    def entry(self) -> Entry | None:
        return self.history.entry if self.history else None

    @property
    def reference(self) -> Profile | None:
        """The profile of the reference that the options name, if any."""
        return self._measured.reference

    @property
    def _uses_baseline(self) -> bool:
        return bool(self.history and self.history.uses_baseline)

    @property
    def reference_source(self) -> Source | None:
        """The reference, unless the ledger's baseline stands in for it."""
        return None if self._uses_baseline else self.inputs.reference

    def measure(self, keep: "Keep | None" = None) -> Profile:
        """Profile the layer, and return what `keep` collected. Table rows stay in PostGIS."""
        inputs, options = self.inputs, self.options
        self._require_possible()
        compares = self.compares or bool(self.entry or inputs.reference)
        request = checks.request(options.id_column, options.thresholds, compares=compares)
        request = replace(request, private=options.private_columns)
        with timed("catalogs", self.timings):
            # Read index statistics first, or our own scans would count as bypassing the index.
            indexes = inputs.indexes()
            expected_crs = inputs.expected_crs()
            boundary = inputs.boundary()
        reference = None
        if self.reference_source:
            with timed("scan reference", self.timings):
                reference = inputs.measure_reference(request)
        with timed("scan", self.timings):
            frame = reference.frame if reference else self.history.frame() if self.history else None
            measures = (*request.measures, CHECKSUM) if self.entry else request.measures
            cache = self._cache(reference)
            self.request = replace(request, measures=measures, frame=frame, cache=cache)
            more = [keep] if keep and inputs.batch.engine == "shapely" else []
            found = self._scan(replace(self.request, measures=(*measures, *more)), reference)
        self._watched = tuple(table for table in indexes if table.tables)
        kept = [measure.name for measure in more]
        batch = found.only(*(name for name in found.states if name not in kept))
        names = batch[COLUMNS].by_name if COLUMNS in batch else {}
        own_columns = self.change_load.columns if self.change_load else [*names]
        private_columns.require_no_typo(options, own_columns)
        self.evidence = self._measured = Evidence(
            batch=batch,
            reference=reference,
            load=options.judged_as or "snapshot",
            day=day_in(options.batch or ""),
            thresholds=options.thresholds,
            indexes=indexes,
            declared=Declared(
                id_column=options.id_column,
                ignore_columns=options.ignore_columns,
                private_columns=[n for n in names if not request.keeps(n)],
                expected_crs=expected_crs,
                expect=options.expectations,
                rules=options.row_rules,
                boundary=boundary,
            ),
        )
        return found.only(*kept)

    def _scan(self, request: Request, reference: Profile | None) -> Profile:
        if self.options.load != "changes":
            found = self.inputs.measure(self.inputs.batch, request)
            return with_fingerprint(found) if self.entry else found
        from spatial_health.pipeline.change_loads import ChangeLoad

        if not (reference or self.entry):
            raise ConfigError("a load of changes needs a reference or a ledger to be applied to")
        private_columns.require_no_expectation(self.options)
        self.change_load = self.change_load or ChangeLoad(self.inputs, self.history, self.request)
        return self.change_load.result(reference, request)

    def _cache(self, reference: Profile | None) -> "Cache | None":
        """The edition that the batch will most likely be compared with."""
        if (load := self.options.load) == "incremental":
            return None
        accepted = self.history.expected() if self.history else []
        return threads.warming_cache([reference, *accepted], is_scanned_with=load != "changes")

    def _require_possible(self) -> None:
        options, batch = self.options, self.inputs.batch
        if options.lists_rows and not batch.repeatable:
            raise ConfigError(
                "report, offenders, clean_rows and offenders_table read the rows again, "
                "which Spark does not allow"
            )
        if options.offenders_table and batch.engine == "postgis":
            self.inputs.batch_table.selection.require_stable_id()

    def compare(self, whole: Profile) -> None:
        """`whole` is the profile of the delivery, or of this layer if it is the whole batch."""
        inputs, evidence = self.inputs, self._measured
        if evidence.reference or self.entry:
            inputs.caller.progress(
                f"{inputs.batch.label} and the earlier rows, for changes", 0, None
            )
        with timed("compare", self.timings):
            if evidence.reference and evidence.load == "snapshot":
                evidence = evidence.against(evidence.reference)
            if self.history:
                baseline = AgainstBaseline(self.history, self.options)
                evidence = baseline.added_to(evidence, whole)
                self._baseline_label = baseline.label
            evidence = self.change_load.compared(evidence) if self.change_load else evidence
        with timed("conditions", self.timings):
            self.evidence = evidence = second_stage.with_conditions(inputs, evidence)
        compared = [own for own in (evidence, evidence.anchor) if own and own.pairs_rows]
        pairings = [partial(self._pair_rows, own) for own in compared]
        threads.mapped(call, [partial(self._search_topology, whole), *pairings], evidence)

    def _pair_rows(self, evidence: Evidence) -> None:
        with timed("pair rows", self.timings):
            _ = evidence.changes

    def _search_topology(self, whole: Profile) -> None:
        evidence = self.evidence
        # A load of changes cannot turn a layer that was not a coverage into one.
        may_be_coverage = (
            not self.change_load
            or evidence.is_first_load
            or COVERAGE in (evidence.reference or whole)
        )
        remember = self._uses_baseline and may_be_coverage
        with timed("between rows", self.timings):
            self.evidence = second_stage.with_topology(
                self.inputs, self.reference_source, evidence, remember=remember
            )

    def judge(self) -> None:
        """Every check runs, so that one breach never hides another."""
        options, evidence, findings = self.options, self.evidence, self.findings
        on_breach = {name: Verdict(verdict) for name, verdict in options.on_breach.items()}

        def evaluate(check: Check) -> Finding:
            with timed(check.name, self.timings):
                return checks.evaluate(check, evidence, options.thresholds)

        each = threads.mapped(evaluate, checks.installed(), evidence)
        for check, found in zip(checks.installed(), each, strict=True):
            findings[check.name] = self._without_exceptions(check, found)
        reference = self.reference_source.label if self.reference_source else None
        self.report = Report(
            source=self.inputs.batch.label,
            dataset=self.dataset if self.entry else options.dataset,
            config=str(options.config) if options.config else None,
            batch_id=options.batch,
            reference=reference or self._baseline_label,
            checks=tuple(
                found.result(name, on_breach.get(name)) for name, found in findings.items()
            ),
            profile=evidence.batch,
            load=options.load or evidence.load if evidence.reference or self.entry else None,
            load_reason=evidence.load_reason,
            load_is_unclear=bool(evidence.doubt and evidence.doubt.about_load),
            first_load=evidence.is_first_load,
            changes=next(filter(None, (found.changes for found in findings.values())), None),
            causes=_causes(findings),
        ).with_notes(*self._notes())

    def _notes(self) -> Iterator[str]:
        """The layer's warnings that belong to no check."""
        evidence = self.evidence
        if evidence.is_first_load:
            yield "there are no earlier rows to compare with, so this is taken for a first load"
        earlier = [evidence.reference, *(past.profile for past in evidence.recorded.batches[:1])]
        kept = next(filter(None, map(edition_of, earlier)), None)
        if kept and not kept.description.has_shapes:
            yield (
                "the baseline has only ids and places: "
                "values and shapes are compared from the next batch on"
            )
        if private := evidence.declared.private_columns:
            yield f"the values of private columns were not compared: {first_few(private)}"
        yield from self.change_load.notes if self.change_load else ()

    def _without_exceptions(self, check: Check, found: Finding) -> Finding:
        if not (self.history and (known := self.history.exceptions.get(check.name))):
            return found
        from spatial_health.inspection.excusing import excused

        own = excused(check, found, self.evidence, known, self.inputs.batch, self.request)
        self.excused[check.name] = own
        return own.finding

    def list_changes(self) -> None:
        if self.options.changes:
            from spatial_health.diff import listing

            with timed("list changes", self.timings):
                notes = listing.write_for_check(
                    Path(self.options.changes).expanduser(), self.evidence
                )
            self.report = self.report.with_notes(*notes)

    def learned(self) -> tuple[Profile, Record]:
        """What later runs learn from this one, if it is accepted."""
        evidence = self.evidence
        findings = self.findings.values()
        numbers = {key: value for found in findings for key, value in found.numbers.items()}
        if evidence.load_reason or self.options.load:
            numbers[IS_SNAPSHOT] = float(evidence.load == "snapshot")
        unusual = [key for found in findings for key in found.unusual]
        return self.report.profile, Record(numbers=numbers, unusual=unusual)

    def own_scans(self) -> Mapping[TableIndex, Scans]:
        if not self._watched:
            return {}
        from spatial_health.sources.postgis.indexes import own_scans

        return {table: own_scans(self.inputs.session, table) for table in self._watched}


def _causes(findings: dict[str, Finding]) -> tuple[Cause, ...]:
    """The checks' causes, or none if a location breach is unexplained: it may cause the rest."""
    breaches = [found for found in findings.values() if found.is_breach and not found.waived]
    if any(found.needs_diagnosis and not found.causes for found in breaches):
        return ()
    return tuple(cause for found in breaches for cause in found.causes)
