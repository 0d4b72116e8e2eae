"""Takes the layers of a batch through the steps of a run. A single layer is a delivery of one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TYPE_CHECKING

from spatial_health.common.atomic_write import Draft
from spatial_health.inputs.delivery_or_layer import may_be_delivery, read_layers
from spatial_health.inputs.opened import Inputs
from spatial_health.ledger.entry import Entry, Overtaken
from spatial_health.ledger.saving import Kept
from spatial_health.model.errors import ConfigError
from spatial_health.model.offences import Offences
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report
from spatial_health.model.scene import Scene
from spatial_health.model.timing import Timing, timed
from spatial_health.pipeline.explaining import explain
from spatial_health.pipeline.one_layer import OneLayer

# These load numpy, which a plain check of a table does not need.
if TYPE_CHECKING:
    from spatial_health.inputs.layers import Layers
    from spatial_health.inspection.clean_rows import CleanRows
    from spatial_health.pipeline.delivery import Delivery
    from spatial_health.pipeline.linked_layers import LinkedLayer


@dataclass(frozen=True)
class Judged:
    report: Report
    """The report after the ledger has applied earlier holds and decisions."""
    page: Scene | None
    clean_rows_may_go_on: bool = False


@dataclass
class Driver:
    inputs: Inputs
    dataset: str
    entry: Entry | None
    timings: list[Timing]
    clean_rows: Draft | None
    _batch: "Delivery | OneLayer" = field(init=False)
    _linked: "dict[str, LinkedLayer]" = field(default_factory=dict)
    """Empty if there are no links to test."""
    _whole: Profile = field(init=False)

    def run(self) -> Judged:
        entry, may_be = self.entry, may_be_delivery(self.inputs)
        if entry and not may_be and entry.has_deliveries():  # it would have no baseline
            raise ConfigError(
                f"dataset {self.dataset} has a baseline of deliveries, whose layers are judged "
                "together: check the whole delivery, or give this layer a dataset of its own"
            )
        was_delivery = bool(entry and may_be and entry.was_delivery())
        read_layers(self.inputs, self._open, was_delivery=was_delivery)
        while True:
            with suppress(Overtaken):
                return self._judge()
            if self.inputs.options.load == "changes":  # the base rows have changed
                self._measure()

    def _open(self, layers: "Layers | None") -> None:
        if layers is None:
            self._batch = OneLayer(self.inputs, self.dataset, self.entry, self.timings)
        elif self.inputs.options.load == "changes":
            raise ConfigError("a load of changes is for one layer: pick it with --layer or --table")
        else:
            from spatial_health.pipeline.delivery import Delivery

            self._batch = Delivery(layers, self.dataset, self.entry, self.timings)
        self._measure()

    def _measure(self) -> None:
        """Measure all layers first, since the ledger identifies a delivery by all its data."""
        batch, runs = self._batch, self._batch.runs
        stated = {name: run.options.expectations.links for name, run in runs.items()}
        if any(stated.values()) or batch.learns_links:
            from spatial_health.pipeline import linked_layers

            keep = linked_layers.to_keep(stated)
            self._linked = {
                name: linked_layers.LinkedLayer.of(
                    name, run, keep.get(name), compares=batch.has_reference_layers
                )
                for name, run in runs.items()
            }
        else:
            for run in runs.values():
                run.measure()
        self._whole = batch.whole()

    def _judge(self) -> Judged:
        batch = self._batch
        with batch.judging(self._whole) as expected_layers:
            self._compare(expected_layers)
            clean = self._explain()
        self.inputs.require_unchanged()
        report = self._record(batch.report(self._whole))
        if not clean:
            return Judged(report, batch.page())
        return Judged(clean.remarked_on(report), batch.page(), clean.may_go_on(report))

    def _compare(self, expected_layers: Sequence[str] | None) -> None:
        linker = None
        if self._linked:
            from spatial_health.pipeline.links import Linker

            linker = Linker(self.inputs, self._linked, expected_layers)
            if self._batch.learns_links:
                with timed("between layers", self.timings):
                    linker.learn(self._batch.runs)
        for name, run in self._batch.runs.items():
            run.compare(self._whole)
            if linker:
                with timed("between layers", self.timings):
                    run.evidence = linker.tested(name, run.evidence)
            run.judge()

    def _explain(self) -> "CleanRows | None":
        runs, clean = self._batch.runs.values(), None
        together = [] if isinstance(self._batch, OneLayer) else [run.report for run in runs]
        for run in runs:
            if self.clean_rows:  # only for a single layer: a delivery rejects this option
                from spatial_health.inspection.clean_rows import CleanRows

                held = run.report.verdict.holds
                clean = CleanRows(
                    self.clean_rows, run.evidence, run.request, run.excused, held=held
                )
                self.inputs.enter_context(clean)
            explain(run, clean, together)
            if clean:
                with timed("clean rows", self.timings):
                    clean.draft(run.report, run.findings, self.entry)
            run.list_changes()
            if run.prefetch:
                run.prefetch.join()
        return clean

    def _record(self, report: Report) -> Report:
        if not (entry := self.entry):
            return report
        runs = self._batch.runs.values()
        held = [run.offending for run in runs if run.report.verdict.holds]
        has_all = report.verdict.holds and None not in held
        kept = Kept(
            layers=self._batch.learned(self._whole),
            own_scans={table: scans for run in runs for table, scans in run.own_scans().items()},
            scene=self._batch.kept_map(),
            offenders=reduce(Offences.merge, filter(None, held), Offences()) if has_all else None,
        )
        if entry.options.record:
            from spatial_health.pipeline.keeping import Keeping  # loads Polars

            keeping = Keeping(entry, {run.history.series.layer: run for run in runs if run.history})
            with timed("keep", self.timings):
                report = keeping.prepare(report)
            self.inputs.require_unchanged()
            kept = replace(kept, store_editions=keeping.store)
        with timed("record", self.timings):
            return entry.record(report, kept)
