"""Decides which links of a run to test, stated or learned, and finds the other side of each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence, Links
from spatial_health.checks.history import RECENT_BATCHES
from spatial_health.common.names import find_column, find_layer
from spatial_health.inputs.opened import Inputs
from spatial_health.links import learned
from spatial_health.links.side import Keep
from spatial_health.model.errors import ConfigError
from spatial_health.model.links import Link
from spatial_health.model.profile import Profile
from spatial_health.pipeline.layer_run import LayerRun
from spatial_health.pipeline.linked_layers import LinkedLayer, evaluate, to_keep, why_untested
from spatial_health.pipeline.outside_layers import OutsideLayers
from spatial_health.sources.formats import is_file, is_layer


class Linker:
    def __init__(self, inputs: Inputs, runs: Mapping[str, LayerRun]) -> None:
        self._inputs = inputs
        self._runs = runs
        self._outside = OutsideLayers(inputs)
        self._stated = {name: run.options.expectations.links for name, run in runs.items()}
        self._layers: dict[str, LinkedLayer] = {}
        self._holding: Mapping[str, Sequence[Link]] = {}
        self._held: Mapping[str, Sequence[Link]] = {}

    def measure(self) -> None:
        """Measure the layers, keeping the columns and shapes that their stated links need."""
        keeps = to_keep(self._stated)
        for name, run in self._runs.items():
            kept = run.measure(keep := keeps.get(name))
            self._layers[name] = LinkedLayer(name, run.inputs.batch, run.evidence.batch)
            self._layers[name].cache(keep, kept)

    def learn(self) -> None:
        """Find the unstated links that hold now, and those that hold in the reference."""
        earlier = {
            name: LinkedLayer(name, source, profile)
            for name, run in self._runs.items()
            if (profile := run.reference) and (source := run.inputs.reference)
        }
        self._holding, self._held = _holding(self._layers), _holding(earlier)

    def tested(self, name: str, evidence: Evidence, expected: Sequence[str] | None) -> Evidence:
        """`expected` names the layers that a delivery should have. None for a single layer."""
        own = self._layers[name]
        due, numbers = _learned(evidence, self._holding.get(name, ()), self._held.get(name, ()))
        due = [link for link in due if self._fits_stated(name, link)]
        suspect = [link for link in due if link.key not in numbers]
        tolerance = Limits.model_validate(evidence.thresholds).link_tolerance_meters
        conditions, untested, batch = [], [], evidence.batch
        for link in [*self._stated[name], *suspect] if batch.rows else ():
            other = self._other(link, expected)
            if other is own and link.is_spatial:
                raise ConfigError(
                    f"a rule of {name} names that layer itself: see expect.no_overlaps"
                )
            if problem := why_untested(own, other, link):
                # The layer and column checks already report what a learned link lacks.
                untested += [] if link.learned else [problem]
                continue
            assert other is not None
            self._inputs.caller.progress(f"{name} and {other.name}, for a link", 0, None)
            conditions.append(broken := evaluate(own, other, link, tolerance))
            batch = batch.merge(Profile(states={broken.name: broken.found}))
        links = Links(
            learned={link.key for link in suspect},
            still_holding=len(due) - len(suspect),
            untested=list(dict.fromkeys(untested)),
            numbers=numbers,
        )
        by_check = {**evidence.conditions, "links": conditions}
        return replace(evidence, batch=batch, conditions=by_check, links=links)

    def _fits_stated(self, name: str, guess: Link) -> bool:
        """Whether a learned link neither repeats nor contradicts a declared one."""
        stated = [
            (layer, link)
            for layer, links in self._stated.items()
            for link in links
            if find_column(guess.column, [*filter(None, (link.column, link.other_column))])
        ]
        if any(layer == name for layer, _ in stated):
            return False
        return not stated or bool(find_layer(guess.other, [link.other for _, link in stated]))

    def _other(self, link: Link, expected: Sequence[str] | None) -> LinkedLayer | None:
        if expected is not None and not link.where:
            if name := find_layer(link.other, list(self._layers)):
                return self._layers[name]
            if link.learned or is_layer(link.other) or find_layer(link.other, expected):
                return None
            if not (is_file(link.other) or self._outside.may_be_tables):
                return None
        return self._outside.named_by(link)


def _learned(
    evidence: Evidence, holding: Sequence[Link], held: Sequence[Link]
) -> tuple[list[Link], dict[str, float]]:
    """The learned links that must still hold, and the numbers to record: 1 holds, 0 is broken.
    A broken link that was released is not required again until it has held for a while."""
    records = evidence.recorded.records[:RECENT_BATCHES]
    broken = {key for record in records for key, value in record.numbers.items() if not value}
    # Not only the latest record: a batch that lacked a layer has none of that layer's links.
    keys = dict.fromkeys(key for record in records for key in record.numbers)
    known = {link.key: link for link in (*filter(None, map(Link.learned_from, keys)), *held)}
    numbers = {key: 0.0 for key in known if key in broken} | {link.key: 1 for link in holding}
    return [link for key, link in known.items() if key not in broken], numbers


def _holding(layers: Mapping[str, LinkedLayer]) -> dict[str, list[Link]]:
    """The undeclared links that hold, by layer."""

    def read(layer: str, column: str) -> Any:
        return layers[layer].side(Keep([column], shapes=False, names=False)).keys(column)

    return learned.holding({name: own.profile for name, own in layers.items()}, read)
