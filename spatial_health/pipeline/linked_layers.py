"""Tests one link between two layers, in the database or in memory."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from spatial_health.common.names import find_column, find_layer
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.zone import Zone
from spatial_health.links import exact
from spatial_health.links.broken import Broken
from spatial_health.links.side import Keep, Side
from spatial_health.measures.base import Request
from spatial_health.measures.columns import COLUMNS
from spatial_health.model.errors import ConfigError, suggest
from spatial_health.model.links import Link
from spatial_health.model.profile import Profile
from spatial_health.sources import Source
from spatial_health.sources.local import measure_stream

if TYPE_CHECKING:
    from spatial_health.sources.postgis.source import TableSource


@dataclass
class LinkedLayer:
    """A measured layer that is one side of one or more links."""

    name: str
    source: Source
    profile: Profile
    kept: tuple[Keep, Side] | None = None
    """The columns and shapes cached by the scan, or by the test of an earlier link."""

    def cache(self, keep: Keep | None, scanned: Profile) -> None:
        if keep and keep in scanned:
            self.kept = keep, Side(scanned[keep].parts)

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


def to_keep_of_other(link: Link) -> Keep:
    return Keep(filter(None, [link.other_column]), shapes=link.is_spatial, names=False)


def _sides(own: LinkedLayer, other: LinkedLayer, link: Link, tolerance: float) -> tuple[Side, Side]:
    """The rows to test on each side. For two tables, SQL first narrows them to the suspects."""
    if not own.source.repeatable:
        raise ConfigError("a link needs all rows in one place, which Spark does not allow")
    ours = Keep(filter(None, [link.column]), shapes=link.is_spatial, names=True)
    theirs = to_keep_of_other(link)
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
