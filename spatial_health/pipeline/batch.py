"""The layers of a batch, and how their results make up the batch's.

A single layer is a delivery of one. It has no `layers` check, and its results need no combining.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from spatial_health.checks.evidence import Record
from spatial_health.config.options import Options
from spatial_health.inputs.opened import Inputs
from spatial_health.ledger.entry import Entry
from spatial_health.ledger.history import History
from spatial_health.ledger.series import WHOLE, Series, stored_names
from spatial_health.model.errors import ConfigError
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report
from spatial_health.model.scene import Scene
from spatial_health.model.timing import Timing, timed
from spatial_health.pipeline import delivery_outputs, delivery_report
from spatial_health.pipeline.expected_layers import ExpectedLayers, layer_that_was_alone
from spatial_health.pipeline.idle_options import idle_options
from spatial_health.pipeline.layer_run import LayerRun

if TYPE_CHECKING:
    from spatial_health.inputs.layers import Layers

_ONLY = "the batch"


@dataclass
class Batch:
    inputs: Inputs
    dataset: str
    entry: Entry | None
    timings: list[Timing]
    expected: ExpectedLayers | None = field(default=None, init=False)
    """Set while a delivery of several layers is judged."""

    @cached_property
    def delivery(self) -> "Layers | None":
        """The layers of the files or the schema, or None if the batch is a single layer."""
        options = self.inputs.options
        was_delivery = bool(self.entry and self.entry.has_deliveries())
        if not options.may_be_delivery:
            if was_delivery:  # the layer would have no baseline
                raise ConfigError(
                    f"dataset {self.dataset} has a baseline of deliveries, whose layers are judged "
                    "together: check the whole delivery, or give this layer a dataset of its own"
                )
            return None
        from spatial_health.inputs.layers import Layers  # loads numpy

        layers = Layers(self.inputs)
        return layers if was_delivery or layers.are_several() else None

    @cached_property
    def runs(self) -> dict[str, LayerRun]:
        """By the layer's name."""
        delivery, entry = self.delivery, self.entry
        opened = delivery.open() if delivery else {_ONLY: self.inputs}
        stored = stored_names(opened) if delivery else {_ONLY: ""}
        was_alone = layer_that_was_alone(delivery, entry) if delivery else None
        compares = bool(delivery and delivery.reference)
        runs = {}
        for name, inputs in opened.items():
            series = Series.of(self.dataset, stored[name], was_alone=name == was_alone)
            history = None
            if entry:  # it has no reference if the baseline was started from that reference
                has_reference = inputs.reference if delivery else entry.reference
                history = History(entry, series, uses_baseline=not has_reference)
            runs[name] = LayerRun(inputs, self.dataset, self.timings, history, compares)
        return runs

    @property
    def learns_links(self) -> bool:
        return bool(self.delivery and (self.entry or self.delivery.reference))

    def profile(self) -> Profile:
        """Of the whole batch, once its layers are measured."""
        profiles = {name: run.evidence.batch for name, run in self.runs.items()}
        if not self.delivery:
            return profiles[_ONLY]
        return delivery_report.profile_of(profiles).merge(self.delivery.batch.remarks)

    @contextmanager
    def judging(self, whole: Profile) -> Iterator[None]:
        """Wrap the judging of the layers."""
        if not self.delivery:
            yield
            return
        self.expected = ExpectedLayers(self.delivery, self.entry, self.runs, whole)
        for history in (run.history for run in self.runs.values() if run.history):
            history.may_be_new = bool(self.expected.earlier_rows)
        with delivery_outputs.shared(self.inputs, self.dataset, self.runs):
            yield

    def report(self, whole: Profile) -> Report:
        """Of the whole batch, once its layers are judged."""
        options, runs = self.inputs.options, self.runs
        notes = [*idle_options(options, runs.values())]
        if not (self.delivery and self.expected):
            if not whole.has_geometry:
                notes.append("it has no geometry, so it was checked as a plain table")
            return runs[_ONLY].report.with_notes(*notes)
        for name, run in runs.items():
            idle = idle_options(options.layer_options.get(name, Options()), [run])
            notes += [f"{name}: {note}" for note in (*run.report.profile.notes, *idle)]
        with timed("layers", self.timings):
            checked = self.expected.check()
        reference = self.delivery.reference
        return delivery_report.combined(
            {name: run.report for name, run in runs.items()},
            checked,
            source=self.delivery.label,
            dataset=self.dataset if self.entry else options.dataset,
            config=str(options.config) if options.config else None,
            batch_id=options.batch,
            reference=reference.label if reference else None,
            profile=whole,
            missing_layers=self.expected.missing,
        ).with_notes(*notes)

    def learned(self, whole: Profile) -> dict[Series, tuple[Profile, Record]]:
        """What later runs learn from this one, if it is accepted."""
        found = {}
        if self.delivery:
            found[Series.of(self.dataset, WHOLE)] = whole, Record(numbers={})
        for run in self.runs.values():
            # A layer of a feed's delivery often has no new rows, and then shows nothing.
            is_idle = self.delivery and not run.report.features and run.evidence.load != "snapshot"
            if run.history and not is_idle:
                found[run.history.series] = run.learned()
        return found

    def scene(self, of_layer: Callable[[LayerRun], Scene | None]) -> Scene | None:
        """The layers' maps together."""
        scenes = {name: own for name, run in self.runs.items() if (own := of_layer(run))}
        return Scene(layers=scenes) if self.delivery else scenes.get(_ONLY)
