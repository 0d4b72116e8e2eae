"""The polygons or lines of a source outside a database, for topology."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from spatial_health.common.hashing import mixed
from spatial_health.common.parallel import on_all_cores
from spatial_health.geo import native
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import in_frame
from spatial_health.geo.rows import assess
from spatial_health.geo.zone import Zone
from spatial_health.measures.values import texts
from spatial_health.topology.layer import LayerSpec

Keys = NDArray[np.uint64]
_ONE = np.uint64(1)


@dataclass(frozen=True)
class _Part:
    """A chunk, kept compactly."""

    empty: Chunk
    wkb: pa.Array
    bounds: Floats
    regular: Indices
    irregular: Indices

    def chunk(self, regular: Mask) -> Chunk:
        indices = np.concatenate([self.regular[regular], self.irregular])
        row = self.empty.row
        return Chunk(
            shapes=self.wkb.take(indices),
            row=lambda i: row(int(indices[i])),
            crs=self.empty.crs,
            spherical=self.empty.spherical,
        )


@dataclass
class LocalLayer:
    read: Callable[..., Generator[Chunk, None, None]]
    spec: LayerSpec
    _kept: list[_Part] | None = None

    def suspects(self) -> Iterator[Chunk]:
        def with_keys(chunk: Chunk) -> tuple[_Part, Keys, Indices]:
            part = self._part(chunk)
            find = _edges if self.spec.dimension == 2 else _ends
            return part, *find(part.wkb.take(part.regular))

        with closing(self.read(attributes=bool(self.spec.left_out))) as chunks:
            keyed = list(on_all_cores(with_keys, chunks))
        self._kept = [part for part, _, _ in keyed]
        unsealed = _unsealed(
            np.concatenate([np.zeros(0, np.uint64), *(keys for _, keys, _ in keyed)]),
            self.spec.dimension,
        )
        for part, keys, starts in keyed:
            open_ = (
                unsealed.take(unsealed.searchsorted(keys), mode="clip") == keys
                if len(unsealed)
                else keys != keys
            )
            so_far = np.concatenate([[0], np.cumsum(open_)])[starts]
            yield part.chunk(np.diff(so_far) > 0)

    def near(self, zone: Zone) -> Iterator[Chunk]:
        with closing(self.read(attributes=bool(self.spec.left_out))) as chunks:
            for part in on_all_cores(self._part, chunks) if self._kept is None else self._kept:
                yield part.chunk(zone.touches(part.bounds))

    def _part(self, chunk: Chunk) -> _Part:
        rows, spec = assess(chunk), self.spec
        wanted = rows.located & ((rows.codes > 6) | ((rows.codes - 1) % 3 == spec.dimension))
        if spec.left_out:
            wanted &= [
                text not in spec.left_out for text in texts(rows.column(spec.id_column or ""))
            ]
        regular = wanted & (rows.codes <= 6)
        regular[list(rows.faults)] = False
        regular &= ~(chunk.spherical & (rows.bounds[:, 2] - rows.bounds[:, 0] > 180))
        for crs, indices in rows.by_crs.items():
            regular[indices] &= in_frame(crs, spec.frame)
        empty = Chunk(
            shapes=np.zeros(0, dtype=object),
            row=chunk.row,
            crs=chunk.crs,
            spherical=chunk.spherical,
        )
        wkb = chunk.arrow_wkb.cast(pa.large_binary())
        return _Part(
            empty,
            wkb,
            rows.bounds[regular],
            np.flatnonzero(regular),
            np.flatnonzero(wanted & ~regular),
        )


def _vertices(points: Any) -> tuple[Floats, Floats, Keys]:
    x, y = (points.field(axis).to_numpy() for axis in (0, 1))
    return x, y, mixed(mixed(x.view(np.uint64)) + y.view(np.uint64))


def _edges(wkb: pa.Array) -> tuple[Keys, Indices]:
    """Edge hashes, and each row's offset into them. The low bit says which side is inside."""
    rows = native.from_wkb(wkb, shapely.GeometryType.MULTIPOLYGON)
    polygons, rings = rows.values, rows.values.values
    x, y, hashes = _vertices(rings.values)
    starts, shells = rings.offsets.to_numpy(), polygons.offsets.to_numpy()
    ring = np.repeat(np.arange(len(rings)), np.diff(starts))
    is_edge = (ring[1:] == ring[:-1]) & (hashes[1:] != hashes[:-1])

    x, y = x - x[starts[ring]], y - y[starts[ring]]
    turns = (x[:-1] * y[1:] - y[:-1] * x[1:]) * is_edge
    inside_is_left = (np.bincount(ring[:-1], turns, len(rings)) > 0) == np.isin(
        np.arange(len(rings)), shells
    )
    one, other = hashes[:-1][is_edge], hashes[1:][is_edge]
    side = (one < other) == inside_is_left[ring[:-1][is_edge]]
    keys = mixed(mixed(np.minimum(one, other)) + np.maximum(one, other)) << _ONE | side
    return keys, np.searchsorted(np.flatnonzero(is_edge), starts[shells[rows.offsets.to_numpy()]])


def _ends(wkb: pa.Array) -> tuple[Keys, Indices]:
    rows = native.from_wkb(wkb, shapely.GeometryType.MULTILINESTRING)
    starts = rows.values.offsets.to_numpy()
    lines = np.flatnonzero(np.diff(starts))
    ends = np.column_stack([starts[lines], starts[lines + 1] - 1]).ravel()
    return _vertices(rows.values.values)[2][ends], 2 * np.searchsorted(
        lines, rows.offsets.to_numpy()
    )


def _unsealed(keys: Keys, dimension: int) -> Keys:
    """The sorted keys of unmatched edges or line ends. Sorts `keys` in place."""
    keys.sort()
    places = keys >> _ONE if dimension == 2 else keys
    like_next = np.concatenate([[False], places[1:] == places[:-1], [False]])
    if dimension == 1:
        return np.compress(~(like_next[1:] | like_next[:-1])[: len(keys)], keys)
    pair = like_next[1:-1] & ~like_next[:-2] & ~like_next[2:] & (keys[1:] != keys[:-1])
    return keys[~(np.append(pair, False) | np.append(False, pair))] if len(keys) else keys
