"""Handles a delivery, a batch of several layers: its expected layers and its combined report."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from spatial_health.checks import layers as layers_check
from spatial_health.checks.evidence import Record
from spatial_health.checks.layers import LAYERS
from spatial_health.common.names import find_layer
from spatial_health.config.options import Options
from spatial_health.inputs.layers import Layers
from spatial_health.inputs.opened import Inputs
from spatial_health.ledger.history import History
from spatial_health.ledger.series import WHOLE, Series, stored_names
from spatial_health.measures.base import Request
from spatial_health.measures.counts import COUNTS
from spatial_health.model.errors import ConfigError
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report, Verdict
from spatial_health.model.scene import Scene
from spatial_health.model.timing import timed
from spatial_health.pipeline import delivery_report
from spatial_health.pipeline.batch import Batch
from spatial_health.pipeline.idle_options import idle_options
from spatial_health.pipeline.layer_run import LayerRun
from spatial_health.sources.formats import is_layer


@dataclass
class Delivery(Batch):
    layers: Layers
    _earlier_rows: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.inputs.options.load == "changes":
            raise ConfigError("a load of changes is for one layer: pick it with --layer or --table")

    @property
    def learns_links(self) -> bool:
        return bool(self.entry or self.layers.reference)

    @cached_property
    def runs(self) -> dict[str, LayerRun]:
        opened = self.layers.open()
        runs = {}
        stored = stored_names(opened)
        compares = bool(self.layers.reference)
        for name, inputs in opened.items():
            was_alone = name == self._layer_that_was_alone
            series = Series.of(self.dataset, stored[name], was_alone=was_alone)
            history = History(self.entry, series, not inputs.reference) if self.entry else None
            runs[name] = LayerRun(inputs, self.dataset, self.timings, history, compares)
        return runs

    def profile(self) -> Profile:
        profiles = {name: run.evidence.batch for name, run in self.runs.items()}
        return delivery_report.profile_of(profiles).merge(self.layers.batch.remarks)

    @contextmanager
    def judging(self, whole: Profile) -> Iterator[list[str]]:
        self._earlier_rows = earlier = self._earlier(whole)
        for history in (run.history for run in self.runs.values() if run.history):
            history.may_be_new = bool(earlier)
        with _joined_files(self.inputs.options, self.runs):
            yield [*earlier, *self.inputs.options.layers]
            self._forget_offenders_of_gone_layers()
            self.inputs.require_unchanged()

    def scene(self, of_layer: Callable[[LayerRun], Scene | None]) -> Scene:
        return Scene(layers={n: own for n, run in self.runs.items() if (own := of_layer(run))})

    def _latest(self, series: Series, whole: Profile | None = None) -> tuple[str, Profile] | None:
        """The previous accepted batch's item and profile."""
        if not self.entry:
            return None
        with self.entry.baseline(series, whole) as baseline:
            return baseline.latest()

    @cached_property
    def _layer_that_was_alone(self) -> str | None:
        """The layer that inherits the baseline from when the dataset had only one layer."""
        if not (latest := self._latest(Series(self.dataset))):
            return None
        item, profile = latest
        names = list(self.layers.batch.members)
        if profile.stored.layer:
            return find_layer(profile.stored.layer, names) or profile.stored.layer
        # The ledger has no layer name. Try the item's name, then the file's first layer.
        in_item = item.rpartition(", layer ")[2], Path(item).stem, item.rpartition(".")[2]
        named = (find_layer(name, names) for name in in_item)
        first = None if self.inputs.options.schema else next(iter(names), None)
        return next(filter(None, named), first)

    def _forget_offenders_of_gone_layers(self) -> None:
        """Delete the offender rows of missing layers. The other layers replace their own."""
        if not (name := (options := self.inputs.options).offenders_table):
            return
        from spatial_health.outputs.offenders_table import forget_sources

        present = {run.inputs.batch.identity for run in self.runs.values()}
        whole = self.inputs.identity
        prefix = f"{whole.removeprefix('schema ')}." if options.schema else f"{whole}, layer "
        # Tables in a schema on the search path are listed without the schema name.
        is_bare = bool(options.schema) and not any(own.startswith(prefix) for own in present)

        def is_gone(source: str) -> bool:
            is_own = source.startswith(prefix) or (is_bare and not {".", "/"} & {*source})
            return is_own and source not in present

        with Inputs(options, self.inputs.caller, writable=True) as own:
            forget_sources(own.session, name, self.dataset, options.batch, is_gone)

    def report(self, whole: Profile) -> Report:
        runs, earlier = self.runs, self._earlier_rows
        options = self.inputs.options
        reports = {name: run.report for name, run in runs.items()}
        rules = (link.other for run in runs.values() for link in run.options.expectations.links)
        named = [*options.layers, *filter(is_layer, rules)]
        may_be_empty = [
            name
            for name in runs
            for own in (options, options.layer_options.get(name))
            if own and own.thresholds.get("min_features") == 0
        ]
        with timed(LAYERS, self.timings):
            found = layers_check.evaluate(whole, earlier, named, may_be_empty)
        on_breach = options.on_breach.get(LAYERS)
        own = found.result(LAYERS, Verdict(on_breach) if on_breach else None)
        reference = self.layers.reference
        notes = [*idle_options(options, runs.values())]
        for name, run in runs.items():
            idle = idle_options(options.layer_options.get(name, Options()), [run])
            notes += [f"{name}: {note}" for note in (*run.report.profile.notes, *idle)]
        return Report(
            source=self.layers.label,
            dataset=self.dataset if self.entry else options.dataset,
            config=str(options.config) if options.config else None,
            batch_id=options.batch,
            reference=reference.label if reference else delivery_report.reference_of(reports),
            checks=(own, *delivery_report.checks_of(reports)),
            profile=whole,
            load_is_unclear=any(own.load_is_unclear for own in reports.values()),
            first_load=bool(reports) and all(own.first_load for own in reports.values()),
            changes=delivery_report.changes_of(reports),
            causes=delivery_report.causes_of(reports),
            missing_layers=layers_check.missing(whole, earlier, named),
            layers=reports,
        ).with_notes(*notes)

    def _earlier(self, whole: Profile) -> Mapping[str, int]:
        """The row count of each layer in the reference, or else in the last accepted delivery."""
        if reference := self.layers.reference:
            return {name: self._in_reference(name).features for name in reference.members}
        series = Series.of(self.dataset, WHOLE, was_alone=True)
        if not (latest := self._latest(series, whole)):
            return {}
        alone = self._layer_that_was_alone
        return latest[1].rows_by_layer or ({alone: latest[1].features} if alone else {})

    def _in_reference(self, name: str) -> Profile:
        run = self.runs.get(find_layer(name, list(self.runs)) or "")
        if run and run.reference:
            return run.reference
        return self.layers.in_reference(name).measure(Request((COUNTS,)))

    def learned(self, whole: Profile) -> dict[Series, tuple[Profile, Record]]:
        layers = {Series.of(self.dataset, WHOLE): (whole, Record(numbers={}))}
        for run in self.runs.values():
            # Learn from an empty snapshot, but not from an empty batch of a feed.
            if run.history and (run.report.features or run.evidence.load == "snapshot"):
                layers[run.history.series] = run.learned()
        return layers


@contextmanager
def _joined_files(options: Options, runs: Mapping[str, LayerRun]) -> Iterator[None]:
    """Give each layer temporary output files, then merge them into the requested ones."""
    wanted = {name: path for name in ("offenders", "changes") if (path := getattr(options, name))}
    with TemporaryDirectory(prefix="spatial-health-") as folder:
        for number, run in enumerate(runs.values()):
            own = {name: Path(folder, f"{name}_{number}.gpkg") for name in wanted}
            run.inputs.options = run.options.model_copy(update=own)
        yield
        for name, path in wanted.items():
            from spatial_health.outputs.merged_file import merge

            parts = {layer: getattr(run.options, name) for layer, run in runs.items()}
            if written := {layer: part for layer, part in parts.items() if part.exists()}:
                merge(written, Path(path).expanduser())
