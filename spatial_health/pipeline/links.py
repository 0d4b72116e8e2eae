"""Resolves the other side of each link, and tests the link in the database or in memory."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from spatial_health.checks import limits
from spatial_health.checks.evidence import Evidence, Links
from spatial_health.checks.links import Limits
from spatial_health.common.names import find_column, find_layer
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.zone import Zone
from spatial_health.inputs.layers import Layers
from spatial_health.inputs.opened import Inputs
from spatial_health.links import exact, learned
from spatial_health.links.broken import Broken
from spatial_health.links.side import Keep, Side
from spatial_health.measures.base import Request
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.places import PLACES
from spatial_health.model.errors import ConfigError, CouldNotCheck, suggest
from spatial_health.model.links import Link
from spatial_health.model.profile import Profile
from spatial_health.pipeline.layer_run import LayerRun
from spatial_health.sources import Source
from spatial_health.sources.formats import is_file, is_layer
from spatial_health.sources.local import measure_stream

if TYPE_CHECKING:
    from spatial_health.sources.postgis.source import TableSource

_LIBPQ = {"PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGSERVICE"}


@dataclass
class LinkedLayer:
    """A measured layer that is one side of one or more links."""

    name: str
    source: Source
    profile: Profile
    links: Sequence[Link] = ()
    """The links that the layer's options declare."""
    kept: tuple[Keep, Side] | None = None
    """The columns and shapes cached by the scan, or by the test of an earlier link."""

    @classmethod
    def of(
        cls, name: str, run: LayerRun, keep: Keep | None, *, compares: bool = False
    ) -> "LinkedLayer":
        """Measure the layer, keeping the columns and shapes that `keep` asks for."""
        kept = run.measure(keep, compares=compares)
        side = (keep, Side(kept[keep].parts)) if keep and keep in kept else None
        return cls(name, run.inputs.batch, run.evidence.batch, run.options.expectations.links, side)

    def side(self, needed: Keep) -> Side:
        if self.kept and self.kept[0].covers(needed):
            return self.kept[1]
        side = _side_of(self.source.chunks(attributes=bool(needed.columns)), needed)
        if not self.kept or needed.covers(self.kept[0]):
            self.kept = needed, side
        return side

    def lacks(self, column: str | None, *, shapes: bool) -> str | None:
        profile = self.profile
        if shapes and profile.tiles:
            return f"{self.name} is no vector layer"
        if shapes and not profile.has_geometry:
            return f"{self.name} has no geometry"
        names = profile[COLUMNS].names if COLUMNS in profile else []
        if column and profile.rows and not find_column(column, names):
            return f"{self.name} has no column {column!r}; {suggest(column, names)}"
        return None


def to_keep(links: Mapping[str, Sequence[Link]]) -> dict[str, Keep]:
    """What each layer's scan must keep to test `links`, which are keyed by declaring layer."""
    columns: dict[str | None, set[str]] = defaultdict(set)
    shapes: set[str | None] = set()
    for layer, some in links.items():
        for link in some:
            other = find_layer(link.other, list(links))
            for name, column in ((layer, link.column), (other, link.other_column)):
                columns[name].update(filter(None, [column]))
                shapes |= {name} if link.is_spatial else set()
    return {
        name: Keep(own, shapes=name in shapes, names=bool(links[name]))
        for name, own in columns.items()
        if name
    }


class Linker:
    """Tests the links of `layers`. `expected` names the layers that a delivery should have."""

    def __init__(
        self,
        inputs: Inputs,
        layers: Mapping[str, LinkedLayer],
        expected: Sequence[str] | None = None,
    ) -> None:
        self._inputs, self._layers, self._expected = inputs, layers, expected
        self._outside: dict[tuple[str, str | None], LinkedLayer] = {}
        self._holding: Mapping[str, Sequence[Link]] = {}
        self._held: Mapping[str, Sequence[Link]] = {}

    def learn(self, runs: Mapping[str, LayerRun]) -> None:
        """Find the unstated links that hold now, and those that hold in the reference."""
        earlier = {
            name: LinkedLayer(name, source, profile)
            for name, run in runs.items()
            if (profile := run.reference) and (source := run.inputs.reference)
        }
        self._holding, self._held = _holding(self._layers), _holding(earlier)

    def tested(self, name: str, evidence: Evidence) -> Evidence:
        own = self._layers[name]
        due, numbers = _learned(evidence, self._holding.get(name, ()), self._held.get(name, ()))
        due = [link for link in due if self._is_open(name, link)]
        suspect = [link for link in due if link.key not in numbers]
        tolerance = Limits.model_validate(evidence.thresholds).link_tolerance_meters
        conditions, untested, batch = [], [], evidence.batch
        for link in [*own.links, *suspect] if batch.rows else ():
            other = self._other(link)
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

    def _is_open(self, name: str, guess: Link) -> bool:
        """Whether a learned link neither repeats nor contradicts a declared one."""
        stated = [
            (layer, link)
            for layer, own in self._layers.items()
            for link in own.links
            if find_column(guess.column, [*filter(None, (link.column, link.other_column))])
        ]
        if any(layer == name for layer, _ in stated):
            return False
        return not stated or bool(find_layer(guess.other, [link.other for _, link in stated]))

    def _other(self, link: Link) -> LinkedLayer | None:
        if self._expected is not None and not link.where:
            if name := find_layer(link.other, list(self._layers)):
                return self._layers[name]
            if link.learned or is_layer(link.other) or find_layer(link.other, self._expected):
                return None
            if not (is_file(link.other) or self._may_reach_a_table):
                return None
        if (key := (link.other, link.where)) not in self._outside:
            source = self._open(link)
            keep = _to_keep_of_other(link)
            kept = [keep] if is_file(link.other) else []  # a table is usually tested in SQL
            profile = self._inputs.measure(source, Request((COUNTS, COLUMNS, PLACES, *kept)))
            for damage in profile.damage:
                raise CouldNotCheck(
                    f"{source.label}, which a rule names, is truncated or corrupt: {damage}"
                )
            label = Path(source.label).name if is_file(link.other) else source.label
            self._outside[key] = LinkedLayer(label, source, profile)
            if keep in profile:
                self._outside[key].kept = keep, Side(profile[keep].parts)
        other = self._outside[key]
        if problem := other.lacks(link.other_column, shapes=link.is_spatial):
            raise ConfigError(problem)
        return other

    @cached_property
    def _may_reach_a_table(self) -> bool:
        """Whether a dotted name may be a table: a database is configured or reachable."""
        inputs = self._inputs
        if (
            inputs.options.dsn
            or inputs.options.schema
            or inputs.caller.connect
            or os.environ.keys() & _LIBPQ
        ):
            return True
        try:
            return bool(inputs.session)
        except CouldNotCheck:
            return False

    def _open(self, link: Link) -> Source:
        inputs, options = self._inputs, self._inputs.options
        if is_file(link.other):
            path, _, layer = link.other.partition("#")
            path, layer = (link.other, "") if Path(link.other).exists() else (path, layer)
            return inputs.outside_file(
                [path], layer or None, "a # after its name", may_be_plain=True
            )
        # Resolve the name in the batch's own file or schema first.
        name = link.other
        if options.path and options.layer:
            members = Layers(inputs).batch.members
            if (own := find_layer(name, list(members))) or is_layer(name):
                paths = inputs.batch_files.local_paths
                name = (own and members[own].layer) or name
                return inputs.outside_file(paths, name, "--layer", may_be_plain=True)
        if options.table and is_layer(name) and name != options.expectations.within_table:
            from spatial_health.sources.postgis.catalog import table_beside

            name = table_beside(inputs.session, options.table, name) or name
        return inputs.outside_table(name, link.where, may_be_plain=True)


def _learned(
    evidence: Evidence, holding: Sequence[Link], held: Sequence[Link]
) -> tuple[list[Link], dict[str, float]]:
    """The learned links that must still hold, and the numbers to record: 1 holds, 0 is broken.
    A broken link that was released is not required again until it has held for a while."""
    records = evidence.records[: limits.RECENT_BATCHES]
    broken = {key for record in records for key, value in record.numbers.items() if not value}
    latest = [*filter(None, map(Link.learned_from, records[0].numbers if records else ()))]
    known = {link.key: link for link in (*latest, *held)}
    numbers = {key: 0.0 for key in known if key in broken} | {link.key: 1 for link in holding}
    return [link for key, link in known.items() if key not in broken], numbers


def _holding(layers: Mapping[str, LinkedLayer]) -> dict[str, list[Link]]:
    """The undeclared links that hold, by layer."""

    def read(layer: str, column: str) -> Any:
        return layers[layer].side(Keep([column], shapes=False, names=False)).keys(column)

    return learned.holding({name: own.profile for name, own in layers.items()}, read)


def why_untested(own: LinkedLayer, other: LinkedLayer | None, link: Link) -> str | None:
    if other is None:
        return f"there is no layer {link.other!r}, which a rule names"
    shapes = link.is_spatial
    problem = own.lacks(link.column, shapes=shapes) or other.lacks(link.other_column, shapes=shapes)
    known = {
        bool(g.crs.definition) for side in (own, other) for g in side.profile.groups if g.extent
    }
    if shapes and len(known) > 1:
        return f"{own.name} cannot be laid over {other.name}, since a CRS is not known"
    return problem


def evaluate(own: LinkedLayer, other: LinkedLayer, link: Link, tolerance: float) -> Broken:
    return Broken(link, other.name, *_sides(own, other, link, tolerance), tolerance)


def _to_keep_of_other(link: Link) -> Keep:
    return Keep(filter(None, [link.other_column]), shapes=link.is_spatial, names=False)


def _sides(own: LinkedLayer, other: LinkedLayer, link: Link, tolerance: float) -> tuple[Side, Side]:
    """The rows to test on each side. For two tables, SQL first narrows them to the suspects."""
    if not own.source.repeatable:
        raise ConfigError("a link needs all rows in one place, which Spark does not allow")
    ours = Keep(filter(None, [link.column]), shapes=link.is_spatial, names=True)
    theirs = _to_keep_of_other(link)
    if own.source.engine == other.source.engine == "postgis":
        from spatial_health.sources.postgis import links as in_database

        tables = cast("TableSource", own.source), cast("TableSource", other.source)
        if (suspects := in_database.suspects(*tables, link)) is not None:
            side = _side_of(suspects, ours)
            return side, _side_of(
                _related(tables[1], side, link, tolerance) if suspects else (), theirs
            )
    return own.side(ours), other.side(theirs)


def _related(table: "TableSource", suspects: Side, link: Link, tolerance: float) -> Iterable[Chunk]:
    from spatial_health.sources.postgis import links as in_database

    if link.column and link.other_column:
        keys = suspects.keys(link.column).drop_null().unique().to_pylist()
        return in_database.with_keys(table, link.other_column, keys)
    if not suspects.frame:
        return ()
    boxes = suspects.boxes(suspects.frame)
    boxes = boxes[~np.isnan(boxes).any(axis=1)]
    return in_database.near(table, Zone.around(exact.padded(boxes, suspects.frame, tolerance)))


def _side_of(chunks: Iterable[Chunk], keep: Keep) -> Side:
    return Side(measure_stream((chunk for chunk in chunks), Request((keep,)))[keep].parts)
