"""Finds suspects by hashing edges and line ends. `sql/topology` does the same for tables."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from spatial_health.common import sets
from spatial_health.common.hashing import Hashes, mixed
from spatial_health.geo import native
from spatial_health.geo.arrays import Floats, Indices, Mask

_ONE = np.uint64(1)


class Hashed(NamedTuple):
    """The hashes of some rows' edges or line ends."""

    keys: Hashes
    offsets: Indices
    """Row i has the keys `keys[offsets[i] : offsets[i + 1]]`."""


def hashed(wkb: pa.Array, dimension: int) -> Hashed:
    return _edges(wkb) if dimension == 2 else _ends(wkb)


def unsealed_rows(parts: Sequence[Hashed], dimension: int) -> Iterator[Mask]:
    """For each part of a layer, yield a mask of the rows with an unsealed edge or end."""
    own_keys = (part.keys for part in parts)
    unsealed = _unsealed(np.concatenate([np.zeros(0, np.uint64), *own_keys]), dimension)
    for keys, offsets in parts:
        so_far = np.concatenate([[0], np.cumsum(sets.among_sorted(keys, unsealed))])
        yield np.diff(so_far[offsets]) > 0


def _vertices(points: Any) -> tuple[Floats, Floats, Hashes]:
    x, y = (points.field(axis).to_numpy() for axis in (0, 1))
    return x, y, mixed(mixed(x.view(np.uint64)) + y.view(np.uint64))


def _edges(wkb: pa.Array) -> Hashed:
    """Hash each edge, ignoring direction. The low bit says which side the polygon lies on."""
    rows = native.from_wkb(wkb, shapely.GeometryType.MULTIPOLYGON)
    polygons, rings = rows.values, rows.values.values
    x, y, hashes = _vertices(rings.values)
    starts, shells = rings.offsets.to_numpy(), polygons.offsets.to_numpy()
    ring = np.repeat(np.arange(len(rings)), np.diff(starts))
    is_edge = (ring[1:] == ring[:-1]) & (hashes[1:] != hashes[:-1])

    # The sign of the shoelace sum gives each ring's winding.
    x, y = x - x[starts[ring]], y - y[starts[ring]]
    turns = (x[:-1] * y[1:] - y[:-1] * x[1:]) * is_edge
    is_shell = np.isin(np.arange(len(rings)), shells)
    inside_is_left = (np.bincount(ring[:-1], turns, len(rings)) > 0) == is_shell
    one = hashes[:-1][is_edge]
    other = hashes[1:][is_edge]
    side = (one < other) == inside_is_left[ring[:-1][is_edge]]
    keys = mixed(mixed(np.minimum(one, other)) + np.maximum(one, other)) << _ONE | side
    first_vertices = starts[shells[rows.offsets.to_numpy()]]
    return Hashed(keys, np.searchsorted(np.flatnonzero(is_edge), first_vertices))


def _ends(wkb: pa.Array) -> Hashed:
    rows = native.from_wkb(wkb, shapely.GeometryType.MULTILINESTRING)
    starts = rows.values.offsets.to_numpy()
    lines = np.flatnonzero(np.diff(starts))
    ends = np.column_stack([starts[lines], starts[lines + 1] - 1]).ravel()
    _, _, hashes = _vertices(rows.values.values)
    return Hashed(hashes[ends], 2 * np.searchsorted(lines, rows.offsets.to_numpy()))


def _unsealed(keys: Hashes, dimension: int) -> Hashes:
    """The sorted keys of unmatched edges or line ends. Sorts `keys` in place."""
    keys.sort()
    places = keys >> _ONE if dimension == 2 else keys
    like_next = np.concatenate([[False], places[1:] == places[:-1], [False]])
    if dimension == 1:
        return np.compress(~(like_next[1:] | like_next[:-1])[: len(keys)], keys)
    pair = like_next[1:-1] & ~like_next[:-2] & ~like_next[2:] & (keys[1:] != keys[:-1])
    return keys[~(np.append(pair, False) | np.append(False, pair))] if len(keys) else keys
