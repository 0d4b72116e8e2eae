"""A fast path that proves simple geometries valid from their WKB, without building them in GEOS.

A point is valid if it is finite, a line if it also has a length, and a polygon without holes if its
ring is simple. Rows that are not proved valid go to GEOS.
"""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spatial_health.common import arrow
from spatial_health.common.buffers import as_bytes, pieces
from spatial_health.geo import simple_rings
from spatial_health.geo.arrays import Floats, Indices, Mask

POINT = np.dtype([("order", "u1"), ("code", "<u4"), ("x", "<f8"), ("y", "<f8")])
"""The layout of a little-endian, two-dimensional point in WKB."""
_VERTEX_BYTES, _LARGEST = 16, 1e100
_MOST_VERTICES = 70
"""The fast path pays off only for small geometries, where GEOS's overhead dominates."""
_BLOCK_VERTICES = 1 << 17
"""Vertices per block, to bound the size of temporary arrays."""


class Proved(NamedTuple):
    """Facts about each row. A row that is not proved valid has zeros."""

    codes: Indices
    """WKB type codes."""
    bounds: Floats
    vertices: Indices
    sizes: Floats
    """A polygon's area, or a line's length."""


def _line(xy: Floats, counts: Indices, box: Floats) -> tuple[Mask, Floats]:
    return (box[1] > box[0]).any(axis=0), np.hypot(*np.diff(xy, axis=1)).sum(axis=0)


@dataclass(frozen=True)
class _Form:
    """Little-endian, two-dimensional WKB of one run of vertices."""

    code: int
    prefix: bytes
    fewest_vertices: int
    proves: Callable[[Floats, Indices, Floats], tuple[Mask, Floats]]
    """Which rows are valid, and their sizes. Its arguments are those of `simple_rings.prove`."""

    @property
    def header_bytes(self) -> int:
        return len(self.prefix) + 4


_FORMS = (
    _Form(3, struct.pack("<BII", 1, 3, 1), 4, simple_rings.prove),
    _Form(6, struct.pack("<BIIBII", 1, 6, 1, 1, 3, 1), 4, simple_rings.prove),
    _Form(2, struct.pack("<BI", 1, 2), 2, _line),
    _Form(5, struct.pack("<BIIBI", 1, 5, 1, 1, 2), 2, _line),
)
_LONGEST_HEADER = max(form.header_bytes for form in _FORMS)


def nothing_proved(rows: int) -> Proved:
    return Proved(
        np.zeros(rows, np.intp), np.zeros((rows, 4)), np.zeros(rows, np.intp), np.zeros(rows)
    )


def prove_valid(wkb: Any) -> Proved:
    """`wkb` is an Arrow array of bytes."""
    found = nothing_proved(len(wkb))
    if wkb.null_count == len(wkb):
        return found
    data, edges = as_bytes(wkb)
    starts = edges[:-1]
    lengths = np.diff(edges) * arrow.valid(wkb)
    if (is_point := lengths == POINT.itemsize).any():
        _prove_points(data, starts, np.flatnonzero(is_point), found)
    if not (lengths > POINT.itemsize).any():
        return found
    # Pad the buffer, so that a fixed-width read of the last row stays in bounds.
    data = np.concatenate([data, np.zeros(_MOST_VERTICES * _VERTEX_BYTES, np.uint8)])
    heads = pieces(data, starts, _LONGEST_HEADER)
    for form in _FORMS:
        if not len(rows := np.flatnonzero(heads[:, 1] == form.code)):
            continue
        own_heads = heads.take(rows, axis=0)
        cut = len(form.prefix)
        counts = own_heads[:, cut : form.header_bytes].copy().view("<u4")[:, 0].astype(np.intp)
        fits = own_heads[:, :cut].copy().view(f"S{cut}")[:, 0] == form.prefix
        fits &= lengths[rows] == form.header_bytes + _VERTEX_BYTES * counts
        fits &= (counts >= form.fewest_vertices) & (counts <= _MOST_VERTICES)
        for own, vertices in _buckets(rows[fits], counts[fits]):
            xy = _padded_coordinates(data, starts[own] + form.header_bytes, vertices)
            with np.errstate(all="ignore"):
                box = np.array([xy.min(axis=1), xy.max(axis=1)])
                valid, sizes = form.proves(xy, vertices, box)
            valid &= (np.abs(box) < _LARGEST).all(axis=(0, 1))
            found.codes[own], found.vertices[own] = form.code * valid, vertices * valid
            found.bounds[own] = box.reshape(4, -1).T
            found.sizes[own] = sizes
    unproved = np.flatnonzero(found.codes == 0)
    found.bounds[unproved], found.sizes[unproved] = 0, 0
    return found


def _prove_points(data: Any, starts: Indices, rows: Indices, found: Proved) -> None:
    points = pieces(data, starts[rows], POINT.itemsize).view(POINT)[:, 0]
    x, y = points["x"].copy(), points["y"].copy()
    valid = (points["order"] == 1) & (points["code"] == 1)
    valid &= (np.abs(x) < _LARGEST) & (np.abs(y) < _LARGEST)
    rows = rows[valid]
    found.codes[rows] = found.vertices[rows] = 1
    for side, values in enumerate([x[valid], y[valid]] * 2):
        found.bounds[rows, side] = values


def _buckets(rows: Indices, counts: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Bucket the rows by vertex count, within a factor of 1.45, to limit padding."""
    classes = (np.log(counts, dtype=np.float32) / np.log(1.45)).astype(np.uint8)
    for own in np.flatnonzero(np.bincount(classes)):
        at = np.flatnonzero(classes == own)
        for some in np.array_split(at, counts[at].sum() // _BLOCK_VERTICES + 1):
            yield rows[some], counts[some]


def _padded_coordinates(data: Any, starts: Indices, counts: Indices) -> Floats:
    """Coordinates indexed [axis, vertex, row]. Short rows are padded with their last vertex."""
    fewest = counts.min()
    most = counts.max()
    by_row = pieces(data, starts, most * _VERTEX_BYTES).view("<f8").reshape(-1, most, 2)
    xy: Floats = by_row.T.copy()
    last = by_row.reshape(-1, 2).take(np.arange(len(counts)) * most + counts - 1, axis=0)
    past_the_end = np.arange(fewest, most)[:, np.newaxis] >= counts
    xy[:, fewest:] = np.where(past_the_end, last.T.copy()[:, np.newaxis], xy[:, fewest:])
    return xy
