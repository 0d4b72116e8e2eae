"""Writes the table of changes as a GeoPackage: every added, removed, moved and edited row."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from spatial_health.common.atomic_write import atomic_write
from spatial_health.common.parallel import on_all_cores
from spatial_health.compare.changes import Changes
from spatial_health.compare.edition import Edition
from spatial_health.compare.finder import Finder
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Indices, Objects
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import in_frame
from spatial_health.geo.rows import Rows, assess
from spatial_health.measures.values import texts
from spatial_health.outputs import changes_style
from spatial_health.outputs.layers import Layers

_AT_ONCE = 50_000


def write(
    path: Path, changes: Changes, batch: Iterable[Chunk], earlier: Iterable[Chunk] | None
) -> None:
    """Without the `earlier` rows, which the ledger does not have, a point stands for each of them."""
    with atomic_write(path, DataSourceError, DataLayerError, sqlite3.Error) as draft:
        file = _ChangesFile(Layers(draft), changes, shapes_known=earlier is not None)
        file.add_earlier(earlier)
        file.add_batch(batch)
        changes_style.add(draft, file.dimension)


class _ChangesFile:
    def __init__(self, layers: Layers, changes: Changes, *, shapes_known: bool) -> None:
        self._layers, self._changes = layers, changes
        self._pairs = np.flatnonzero(changes.moved | changes.edited)
        self._values_before: dict[int, str] = {}
        sides = changes.before, changes.after
        dimensions = {int(d) for e in sides for d in np.unique(e["dimension"][e.placed])}
        dimensions |= set() if shapes_known or not len(changes.removed) else {0}
        is_plain = all((e["vertices"][e.placed] > 0).all() for e in sides)
        self.dimension = min(dimensions) if len(dimensions) == 1 and is_plain else None
        self._old_type = self._type if shapes_known else "MultiPoint"
        self._add([], np.zeros(0, dtype=object), [], [], [], [])  # no change is an empty layer

    @property
    def _type(self) -> str:
        return changes_style.layer_type(self.dimension)

    def add_earlier(self, chunks: Iterable[Chunk] | None) -> None:
        changes, before = self._changes, self._changes.before
        pair_of = np.full(len(before), -1)
        pair_of[changes.old[self._pairs]] = self._pairs
        for own, shapes, values in _again(
            before, np.union1d(changes.removed, changes.old[self._pairs]), chunks
        ):
            names, pairs = np.array(before.names(own), dtype=object), pair_of[own]
            gone = np.flatnonzero(pairs < 0)
            self._add(
                names[gone],
                shapes[gone],
                ["removed"] * len(gone),
                None,
                [_as_json(values[i]) for i in gone],
                None,
            )
            for i in np.flatnonzero(pairs >= 0).tolist():
                renamed = {
                    changes.shared_columns.get(n, n): v for n, v in (values[i] or {}).items()
                }
                shown = {name: renamed.get(name) for name in self._columns(pairs[i])}
                self._values_before[pairs[i]] = _as_json(shown if renamed else None)
            if len(moved := np.flatnonzero(pairs >= 0)) and len(
                moved := moved[changes.moved[pairs[moved]]]
            ):
                fields = {
                    "id": np.array(changes.after.names(changes.new[pairs[moved]]), dtype=object)
                }
                self._layers.append(
                    "old_shapes",
                    self._old_type,
                    before.frame,
                    shapely.to_wkb(shapes[moved]),
                    fields,
                )

    def add_batch(self, chunks: Iterable[Chunk]) -> None:
        changes, after = self._changes, self._changes.after
        pair_of = np.full(len(after), -1)
        pair_of[changes.new[self._pairs]] = self._pairs
        for own, shapes, values in _again(
            after, np.union1d(changes.added, changes.new[self._pairs]), chunks
        ):
            pairs = pair_of[own].tolist()
            columns = [None if pair < 0 else self._columns(pair) for pair in pairs]
            self._add(
                after.names(own),
                shapes,
                ["added" if p < 0 else "moved" if changes.moved[p] else "edited" for p in pairs],
                [", ".join(names) if names else None for names in columns],
                [self._values_before.get(pair) for pair in pairs],
                [
                    _as_json(
                        row if names is None else {name: (row or {}).get(name) for name in names}
                    )
                    for row, names in zip(values, columns, strict=True)
                ],
            )

    def _columns(self, pair: int) -> list[str]:
        return [name for name, differs in self._changes.columns.items() if differs[pair]]

    def _add(self, ids: Any, shapes: Objects, *more: Any) -> None:
        columns = zip(("id", "change", "columns", "before", "after"), (ids, *more), strict=True)
        fields = {
            name: np.array([None] * len(ids) if own is None else own, dtype=object)
            for name, own in columns
        }
        self._layers.append(
            "changes", self._type, self._changes.after.frame, shapely.to_wkb(shapes), fields
        )


def _again(
    edition: Edition, wanted: Indices, chunks: Iterable[Chunk] | None
) -> Iterator[tuple[Indices, Objects, list[dict[str, Any] | None]]]:
    """Some of the wanted rows at a time, with their shapes and their values."""
    if chunks is None:
        for own in np.array_split(wanted, len(wanted) // _AT_ONCE + 1):
            points = np.where(
                edition.placed[own], shapely.points(edition.points(own)), np.array(None)
            )
            yield own, points, [None] * len(own)
        return
    finder = Finder(edition, wanted)
    for rows in on_all_cores(assess, chunks) if len(wanted) else ():
        at, own = finder.find(rows)
        if len(at):
            names = [name for name in edition.columns if name in rows.columns]
            columns = [texts(rows.columns[name].take(at)) for name in names]
            values = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
            yield own, _shapes(rows, at, edition), [*values] or [None] * len(at)


def _shapes(rows: Rows, at: Indices, edition: Edition) -> Objects:
    shapes = np.where(rows.located[at], rows.geometries_at(at), np.array(None))
    for crs, own in rows.by_crs.items():
        if crs.definition and not in_frame(crs, edition.frame):
            chosen = np.isin(at, own)
            shapes[chosen] = shapely.transform(
                shapes[chosen], lambda xy, crs=crs: nearby.converted(xy, crs, edition.frame)
            )
    return shapes


def _as_json(values: dict[str, Any] | None) -> Any:
    return json.dumps(values, ensure_ascii=False) if values else None
