"""Finds the layers that a delivery should have: the earlier ones, and those in the options."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from spatial_health.checks import layers as layers_check
from spatial_health.checks.layers import LAYERS
from spatial_health.common.names import find_layer
from spatial_health.ledger.entry import Entry
from spatial_health.ledger.series import WHOLE, Series
from spatial_health.measures.base import Request
from spatial_health.measures.counts import COUNTS
from spatial_health.model.profile import Profile
from spatial_health.model.report import CheckResult, Verdict
from spatial_health.pipeline.layer_run import LayerRun
from spatial_health.sources.formats import is_layer

if TYPE_CHECKING:
    from spatial_health.inputs.layers import Layers


class ExpectedLayers:
    def __init__(
        self, delivery: "Layers", entry: Entry | None, runs: Mapping[str, LayerRun], whole: Profile
    ) -> None:
        self._delivery, self._runs, self._whole = delivery, runs, whole
        self.earlier_rows = self._earlier_rows(entry)
        """The row count of each layer in the reference, or else in the last accepted delivery."""
        self.names = [*self.earlier_rows, *delivery.options.layers]
        linked = (link.other for run in runs.values() for link in run.options.expectations.links)
        self._named = [*delivery.options.layers, *filter(is_layer, linked)]
        self.missing = layers_check.missing(whole, self.earlier_rows, self._named)

    def check(self) -> CheckResult:
        options = self._delivery.options
        may_be_empty = [
            name
            for name in self._runs
            for own in (options, options.layer_options.get(name))
            if own and own.thresholds.get("min_features") == 0
        ]
        found = layers_check.evaluate(self._whole, self.earlier_rows, self._named, may_be_empty)
        on_breach = options.on_breach.get(LAYERS)
        return found.result(LAYERS, Verdict(on_breach) if on_breach else None)

    def _earlier_rows(self, entry: Entry | None) -> Mapping[str, int]:
        if reference := self._delivery.reference:
            return {name: self._in_reference(name).features for name in reference.members}
        if not (latest := _latest(entry, WHOLE, self._whole)):
            return {}
        if rows := latest[1].rows_by_layer:
            return rows
        alone = layer_that_was_alone(self._delivery, entry)
        return {alone: latest[1].features} if alone else {}

    def _in_reference(self, name: str) -> Profile:
        run = self._runs.get(find_layer(name, list(self._runs)) or "")
        if run and run.reference:
            return run.reference
        return self._delivery.in_reference(name).measure(Request((COUNTS,)))


def layer_that_was_alone(delivery: "Layers", entry: Entry | None) -> str | None:
    """The layer that inherits the baseline from when the dataset had only one layer."""
    if not (latest := _latest(entry, "")):
        return None
    item, profile = latest
    names = list(delivery.batch.members)
    if profile.stored.layer:
        return find_layer(profile.stored.layer, names) or profile.stored.layer
    # The ledger has no layer name. Try the item's name, then the file's first layer.
    in_item = item.rpartition(", layer ")[2], Path(item).stem, item.rpartition(".")[2]
    named = (find_layer(name, names) for name in in_item)
    first = None if delivery.options.schema else next(iter(names), None)
    return next(filter(None, named), first)


def _latest(
    entry: Entry | None, layer: str, whole: Profile | None = None
) -> tuple[str, Profile] | None:
    """The previous accepted batch's item and profile."""
    if not entry:
        return None
    with entry.baseline(Series.of(entry.dataset, layer, was_alone=True), whole) as baseline:
        return baseline.latest()
