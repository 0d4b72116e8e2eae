"""Takes the layers of a batch through the steps of a run."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import TYPE_CHECKING

from spatial_health.common.atomic_write import Draft
from spatial_health.ledger.entry import Entry, Overtaken
from spatial_health.ledger.kept_editions import NewEdition
from spatial_health.ledger.saving import Kept, is_accepted
from spatial_health.model.offences import Offences
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report
from spatial_health.model.timing import timed
from spatial_health.pipeline.batch import Batch
from spatial_health.pipeline.explaining import explain
from spatial_health.pipeline.threads import prefetching

# These load numpy, which a plain check of a table does not need.
if TYPE_CHECKING:
    from spatial_health.inspection.clean_rows import CleanRows
    from spatial_health.pipeline.links import Linker


@dataclass
class Driver:
    batch: Batch
    clean_rows: Draft | None
    clean_rows_may_go_on: bool = field(default=False, init=False)
    _linker: "Linker | None" = field(default=None, init=False)

    def run(self) -> Report:
        """The report, after the ledger has applied earlier holds and decisions."""
        whole = self._measure()
        while True:
            with suppress(Overtaken):
                return self._judge(whole)
            if self.batch.inputs.options.load == "changes":  # the base rows have changed
                whole = self._measure()

    def _measure(self) -> Profile:
        """Measure all layers first, since the ledger identifies a delivery by all its data."""
        runs = self.batch.runs.values()
        if self.batch.learns_links or any(run.options.expectations.links for run in runs):
            from spatial_health.pipeline.links import Linker

            self._linker = Linker(self.batch.inputs, self.batch.runs)
            self._linker.measure()
            if self.batch.learns_links:
                with timed("between layers", self.batch.timings):
                    self._linker.learn()
        else:
            for run in runs:
                run.measure()
        return self.batch.profile()

    def _judge(self, whole: Profile) -> Report:
        with self.batch.judging(whole):
            expected = self.batch.expected.names if self.batch.expected else None
            for name, run in self.batch.runs.items():
                run.compare(whole)
                if self._linker:
                    with timed("between layers", self.batch.timings):
                        run.evidence = self._linker.tested(name, run.evidence, expected)
                run.judge()
            clean = self._explain()
        self.batch.inputs.require_unchanged()
        report = self.batch.report(whole)
        if self.batch.entry:
            report = self._record(self.batch.entry, report, whole)
        self.clean_rows_may_go_on = bool(clean and clean.may_go_on(report))
        return clean.remarked_on(report) if clean else report

    def _explain(self) -> "CleanRows | None":
        runs = self.batch.runs.values()
        clean = None
        together = [run.report for run in runs] if self.batch.delivery else []
        for run in runs:
            if draft := self.clean_rows:  # only for a single layer: a delivery rejects this option
                from spatial_health.inspection.clean_rows import CleanRows

                held = run.report.verdict.holds
                clean = CleanRows(draft, run.evidence, run.request, run.excused, held=held)
                self.batch.inputs.enter_context(clean)
                if not run.evidence.batch.features:
                    clean.add_columns(run.inputs.batch.without_rows())
            with prefetching(run.report, shapes=run.options.diagnose):
                explain(run, clean, together)
            if clean:
                with timed("clean rows", self.batch.timings):
                    clean.draft(run.report, run.findings, self.batch.entry)
            run.list_changes()
        return clean

    def _record(self, entry: Entry, report: Report, whole: Profile) -> Report:
        from spatial_health.pipeline import keeping  # loads Polars

        runs = self.batch.runs.values()
        by_layer = {run.history.series.layer: run for run in runs if run.history}
        editions: Sequence[NewEdition] = ()
        if entry.options.record:
            with timed("keep", self.batch.timings):
                if is_accepted(entry.dry_run(report).report):
                    editions, notes = keeping.new_editions(entry, by_layer)
                    report = report.with_notes(*notes)
            self.batch.inputs.require_unchanged()
        held = [run.offending for run in runs if run.report.verdict.holds]
        has_all = report.verdict.holds and None not in held
        kept = Kept(
            layers=self.batch.learned(whole),
            own_scans={table: scans for run in runs for table, scans in run.own_scans().items()},
            scene=self.batch.scene(lambda run: run.kept_map),
            offenders=reduce(Offences.merge, filter(None, held), Offences()) if has_all else None,
            editions=editions,
            is_private=partial(keeping.is_private_in, by_layer, entry.options),
        )
        with timed("record", self.batch.timings):
            return entry.record(report, kept)
