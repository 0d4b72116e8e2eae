"""Takes the layers of a batch through the steps of a run."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING

from spatial_health.checks.evidence import Record
from spatial_health.common.atomic_write import Draft
from spatial_health.inputs.opened import Inputs
from spatial_health.ledger.entry import Entry, Overtaken
from spatial_health.ledger.history import History
from spatial_health.ledger.kept_editions import NewEdition
from spatial_health.ledger.saving import Kept, is_accepted
from spatial_health.ledger.series import Series
from spatial_health.model.offences import Offences
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report
from spatial_health.model.scene import Scene
from spatial_health.model.timing import Timing, timed
from spatial_health.pipeline.explaining import explain
from spatial_health.pipeline.idle_options import idle_options
from spatial_health.pipeline.layer_run import LayerRun
from spatial_health.pipeline.threads import prefetching

# These load numpy, which a plain check of a table does not need.
if TYPE_CHECKING:
    from spatial_health.inspection.clean_rows import CleanRows
    from spatial_health.pipeline.links import Linker


@dataclass
class Driver:
    """A layer is a delivery of one. For several, `Delivery` overrides how their results combine."""

    inputs: Inputs
    dataset: str
    entry: Entry | None
    timings: list[Timing]
    clean_rows: Draft | None
    clean_rows_may_go_on: bool = field(default=False, init=False)
    learns_links: bool = field(default=False, init=False)
    _linker: "Linker | None" = field(default=None, init=False)

    def run(self) -> Report:
        """The report, after the ledger has applied earlier holds and decisions."""
        whole = self._measure()
        while True:
            with suppress(Overtaken):
                return self._judge(whole)
            if self.inputs.options.load == "changes":  # the base rows have changed
                whole = self._measure()

    def _measure(self) -> Profile:
        """Measure all layers first, since the ledger identifies a delivery by all its data."""
        runs = self.runs.values()
        if self.learns_links or any(run.options.expectations.links for run in runs):
            from spatial_health.pipeline.links import Linker

            self._linker = Linker(self.inputs, self.runs)
            self._linker.measure()
            if self.learns_links:
                with timed("between layers", self.timings):
                    self._linker.learn()
        else:
            for run in runs:
                run.measure()
        return self.profile()

    def _judge(self, whole: Profile) -> Report:
        with self.judging(whole) as expected_layers:
            for name, run in self.runs.items():
                run.compare(whole)
                if self._linker:
                    with timed("between layers", self.timings):
                        run.evidence = self._linker.tested(name, run.evidence, expected_layers)
                run.judge()
            clean = self._explain(is_delivery=expected_layers is not None)
        self.inputs.require_unchanged()
        report = self.report(whole)
        if self.entry:
            report = self._record(self.entry, report, whole)
        self.clean_rows_may_go_on = bool(clean and clean.may_go_on(report))
        return clean.remarked_on(report) if clean else report

    def _explain(self, *, is_delivery: bool) -> "CleanRows | None":
        runs = self.runs.values()
        clean = None
        together = [run.report for run in runs] if is_delivery else []
        for run in runs:
            if draft := self.clean_rows:  # only for a single layer: a delivery rejects this option
                from spatial_health.inspection.clean_rows import CleanRows

                held = run.report.verdict.holds
                clean = CleanRows(draft, run.evidence, run.request, run.excused, held=held)
                self.inputs.enter_context(clean)
            with prefetching(run.report, shapes=run.options.diagnose):
                explain(run, clean, together)
            if clean:
                with timed("clean rows", self.timings):
                    clean.draft(run.report, run.findings, self.entry)
            run.list_changes()
        return clean

    def _record(self, entry: Entry, report: Report, whole: Profile) -> Report:
        from spatial_health.pipeline import keeping  # loads Polars

        runs = self.runs.values()
        by_layer = {run.history.series.layer: run for run in runs if run.history}
        editions: Sequence[NewEdition] = ()
        if entry.options.record:
            with timed("keep", self.timings):
                if is_accepted(entry.dry_run(report).report):
                    editions, notes = keeping.new_editions(entry, by_layer)
                    report = report.with_notes(*notes)
            self.inputs.require_unchanged()
        held = [run.offending for run in runs if run.report.verdict.holds]
        has_all = report.verdict.holds and None not in held
        kept = Kept(
            layers=self.learned(whole),
            own_scans={table: scans for run in runs for table, scans in run.own_scans().items()},
            scene=self.scene(lambda run: run.kept_map),
            offenders=reduce(Offences.merge, filter(None, held), Offences()) if has_all else None,
            editions=editions,
            is_private=partial(keeping.is_private_in, by_layer, entry.options),
        )
        with timed("record", self.timings):
            return entry.record(report, kept)

    @cached_property
    def _only(self) -> LayerRun:
        entry = self.entry
        series = Series(self.dataset)
        history = History(entry, series, uses_baseline=not entry.reference) if entry else None
        return LayerRun(self.inputs, self.dataset, self.timings, history)

    @cached_property
    def runs(self) -> dict[str, LayerRun]:
        return {"the batch": self._only}

    def profile(self) -> Profile:
        return self._only.evidence.batch

    def judging(self, whole: Profile) -> AbstractContextManager[Sequence[str] | None]:
        """Wrap the judging of the layers. A delivery yields the names of its expected layers."""
        return nullcontext()

    def report(self, whole: Profile) -> Report:
        notes = [*idle_options(self.inputs.options, [self._only])]
        if not whole.has_geometry:
            notes.append("it has no geometry, so it was checked as a plain table")
        return self._only.report.with_notes(*notes)

    def learned(self, whole: Profile) -> dict[Series, tuple[Profile, Record]]:
        return {Series(self.dataset): self._only.learned()}

    def scene(self, of_layer: Callable[[LayerRun], Scene | None]) -> Scene | None:
        return of_layer(self._only)
