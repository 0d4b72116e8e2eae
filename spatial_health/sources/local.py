"""Shared code for the sources whose rows are streamed through this process."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing

from spatial_health.common.parallel import on_all_cores
from spatial_health.geo.chunk import Chunk
from spatial_health.measures.base import Request
from spatial_health.measures.condition import Condition
from spatial_health.measures.counts import COUNTS
from spatial_health.model.profile import Profile, merge_profiles
from spatial_health.model.tiles import Tile
from spatial_health.sources import Source
from spatial_health.topology.layer import Layer, LayerSpec


def measure_stream(parts: Generator[Chunk | Tile, None, None], request: Request) -> Profile:
    """Run the measures on all cores, and merge their states."""

    def measured(part: Chunk | Tile) -> Profile:
        return request.of_tile(part) if isinstance(part, Tile) else request.of_chunk(part)

    with closing(parts):
        profile = merge_profiles(on_all_cores(measured, parts))
    return profile if profile.states else request.of_nothing()


def evaluate_with(
    measure: Callable[[Request], Profile], conditions: Sequence[Condition]
) -> Profile:
    """Evaluate in one scan, or in two if a condition first needs a survey of all rows."""
    if surveys := {condition: condition.survey for condition in conditions if condition.survey}:
        surveyed = measure(Request(tuple(surveys.values())))
        for condition, survey in surveys.items():
            condition.learn(surveyed[survey])
        if all(condition.flags_nothing for condition in conditions):
            return Request(tuple(conditions)).of_nothing()
    return measure(Request((COUNTS, *conditions)))


class LocalSource(Source):
    """Implements `measure`, `evaluate` and `layer` on top of `chunks`."""

    def measure(self, request: Request) -> Profile:
        return measure_stream(self.chunks(attributes=request.reads_attributes), request)

    def evaluate(self, conditions: Sequence[Condition]) -> Profile:
        return evaluate_with(
            lambda request: measure_stream(self.chunks(attributes=True), request), conditions
        )

    def layer(self, spec: LayerSpec) -> Layer:
        from spatial_health.sources.local_layer import LocalLayer

        return LocalLayer(self.chunks, spec)
