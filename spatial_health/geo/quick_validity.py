"""Proves the plainest rows valid straight from their bytes, so that GEOS need not build them.

A point is valid if it is finite, and a line if it also has a length. A closed ring that turns
about one centre, always the same way and just once, cannot cross or touch itself; most parcels and
buildings are such rings. A row that is not proved valid is not thereby bad: GEOS judges it.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spatial_health.geo.arrays import Floats, Indices, Mask, Objects

_SLOT = 16  # the bytes of one x, y pair
# The rounding error of a cross product is under 1e-15 of the squared size.
_SAFE_TURN = 1e-12
_TRIAL_ROWS = 256


@dataclass(frozen=True)
class _Vertices:
    """Rows end to end. Each begins with a copy of its first vertex where its header was."""

    x: Floats
    y: Floats
    starts: Indices
    slots: Indices
    header_slots: int
    bounds: Floats


class Proved(NamedTuple):
    """Facts about each row. A row that is not proved valid has zeros."""

    codes: Indices
    """WKB type codes."""
    bounds: Floats
    vertices: Indices
    sizes: Floats
    """A polygon's area, or a line's length."""


def _is_finite(rows: _Vertices) -> Mask:
    return np.asarray((np.abs(rows.bounds) < 1e100).all(axis=1))


def _point(rows: _Vertices) -> tuple[Mask, Floats]:
    return _is_finite(rows), np.zeros(len(rows.starts))


def _line(rows: _Vertices) -> tuple[Mask, Floats]:
    steps = np.append(np.hypot(np.diff(rows.x), np.diff(rows.y)), 0)
    steps[rows.starts + rows.slots - 1] = 0  # the step on to the next row
    has_length = (rows.bounds[:, 2:] > rows.bounds[:, :2]).any(axis=1)
    return _is_finite(rows) & has_length, np.add.reduceat(steps, rows.starts)


def _star_shaped_ring(rows: _Vertices) -> tuple[Mask, Floats]:
    xmin, ymin, xmax, ymax = rows.bounds.T
    starts, ends = rows.starts, rows.starts + rows.slots - 1
    closed = (rows.x[starts] == rows.x[ends]) & (rows.y[starts] == rows.y[ends])
    x = rows.x - np.repeat((xmin + xmax) / 2, rows.slots)
    y = rows.y - np.repeat((ymin + ymax) / 2, rows.slots)

    turns = np.empty_like(x)
    np.subtract(x[:-1] * y[1:], y[:-1] * x[1:], out=turns[:-1])
    below = y < 0
    rises = np.append(below[:-1] & ~below[1:], False)
    # The steps over a header, and on to the next row, are not edges.
    first_turn = turns[starts + rows.header_slots]
    for step in (ends, *(starts + i for i in range(rows.header_slots))):
        turns[step], rises[step] = first_turn, False

    size = np.maximum(xmax - xmin, ymax - ymin)
    least = np.where(
        first_turn > 0, np.minimum.reduceat(turns, starts), -np.maximum.reduceat(turns, starts)
    )
    once = np.bincount(np.searchsorted(ends, np.flatnonzero(rises)), minlength=len(starts)) == 1
    valid = _is_finite(rows) & closed & once & (size > 1e-100) & (least > _SAFE_TURN * size**2)
    twice_the_area = np.add.reduceat(turns, starts) - first_turn * (rows.header_slots + 1)
    return valid, np.abs(twice_the_area) / 2


@dataclass(frozen=True)
class _Form:
    """Little-endian, two-dimensional WKB of one run of vertices."""

    code: int
    prefix: bytes
    fewest_vertices: int
    proves: Callable[[_Vertices], tuple[Mask, Floats]]
    """Which rows are valid, and their sizes."""

    @property
    def header_bytes(self) -> int:
        return len(self.prefix) + (0 if self.code == 1 else 4)


_FORMS = (
    _Form(3, struct.pack("<BII", 1, 3, 1), 4, _star_shaped_ring),
    _Form(6, struct.pack("<BIIBII", 1, 6, 1, 1, 3, 1), 4, _star_shaped_ring),
    _Form(1, struct.pack("<BI", 1, 1), 1, _point),
    _Form(2, struct.pack("<BI", 1, 2), 2, _line),
    _Form(5, struct.pack("<BIIBI", 1, 5, 1, 1, 2), 2, _line),
)
_LONGEST_HEADER = max(form.header_bytes for form in _FORMS)


def nothing_proved(rows: int) -> Proved:
    return Proved(
        np.zeros(rows, np.intp), np.zeros((rows, 4)), np.zeros(rows, np.intp), np.zeros(rows)
    )


def prove_valid(values: Objects) -> Proved:
    found = nothing_proved(len(values))
    # Where few rows are this plain, trying them all would cost more than it saves.
    if len(values) > _TRIAL_ROWS and np.mean(prove_valid(values[:_TRIAL_ROWS])[0] > 0) < 0.25:
        return found
    heads = values.astype(f"S{_LONGEST_HEADER}").view(np.uint8).reshape(-1, _LONGEST_HEADER)
    for form in _FORMS:
        rows = np.flatnonzero(heads[:, 1] == form.code)
        rows = rows[
            (heads[rows, : len(form.prefix)] == np.frombuffer(form.prefix, np.uint8)).all(axis=1)
        ]
        counts = np.ones(len(rows), dtype=np.intp)
        if form.code != 1:
            counts = (
                heads[rows, len(form.prefix) : form.header_bytes]
                .copy()
                .view("<u4")[:, 0]
                .astype(np.intp)
            )
        lengths = np.fromiter(map(len, values[rows].tolist()), np.intp, len(rows))
        whole = (lengths == form.header_bytes + _SLOT * counts) & (counts >= form.fewest_vertices)
        if whole.any():
            with np.errstate(all="ignore"):
                vertices = _lay_out(values[rows[whole]], counts[whole], form)
                valid, sizes = form.proves(vertices)
            proved = rows[whole][valid]
            found.codes[proved], found.bounds[proved] = form.code, vertices.bounds[valid]
            found.vertices[proved], found.sizes[proved] = counts[whole][valid], sizes[valid]
    return found


def _lay_out(values: Objects, counts: Indices, form: _Form) -> _Vertices:
    # Padding each header to whole slots lines all the coordinates up in one array.
    padding = bytes(-form.header_bytes % _SLOT)
    header_slots = (form.header_bytes + len(padding)) // _SLOT
    x, y = np.frombuffer(padding.join([b"", *values.tolist()]), "<f8").reshape(-1, 2).T.copy()
    slots = counts + header_slots
    starts = np.cumsum(slots) - slots
    for slot in range(header_slots):
        x[starts + slot], y[starts + slot] = x[starts + header_slots], y[starts + header_slots]
    bounds = [
        extreme.reduceat(axis, starts) for extreme in (np.minimum, np.maximum) for axis in (x, y)
    ]
    return _Vertices(x, y, starts, slots, header_slots, np.column_stack(bounds))
