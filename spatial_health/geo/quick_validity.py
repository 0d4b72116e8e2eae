"""Proves the plainest rows valid straight from their bytes, so that GEOS need not build them.

A point is valid if it is finite, and a line if it also has a length. A closed ring that turns
about one centre, always the same way and just once, cannot cross or touch itself; most parcels and
buildings are such rings. A row that is not proved valid is not thereby bad: GEOS judges it.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass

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


def _is_finite(rows: _Vertices) -> Mask:
    return np.asarray((np.abs(rows.bounds) < 1e100).all(axis=1))


def _has_length(rows: _Vertices) -> Mask:
    return np.asarray(_is_finite(rows) & (rows.bounds[:, 2:] > rows.bounds[:, :2]).any(axis=1))


def _is_star_shaped(rows: _Vertices) -> Mask:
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
    return np.asarray(
        _is_finite(rows) & closed & once & (size > 1e-100) & (least > _SAFE_TURN * size**2)
    )


@dataclass(frozen=True)
class _Form:
    """Little-endian, two-dimensional WKB of one run of vertices."""

    code: int
    prefix: bytes
    fewest_vertices: int
    proves: Callable[[_Vertices], Mask]

    @property
    def header_bytes(self) -> int:
        return len(self.prefix) + (0 if self.code == 1 else 4)


_FORMS = (
    _Form(3, struct.pack("<BII", 1, 3, 1), 4, _is_star_shaped),
    _Form(6, struct.pack("<BIIBII", 1, 6, 1, 1, 3, 1), 4, _is_star_shaped),
    _Form(1, struct.pack("<BI", 1, 1), 1, _is_finite),
    _Form(2, struct.pack("<BI", 1, 2), 2, _has_length),
    _Form(5, struct.pack("<BIIBI", 1, 5, 1, 1, 2), 2, _has_length),
)
_LONGEST_HEADER = max(form.header_bytes for form in _FORMS)


def prove_valid(values: Objects) -> tuple[Indices, Floats]:
    """For each row, its WKB type code and bounds if it is proved valid, and else a code of 0."""
    codes, bounds = np.zeros(len(values), dtype=np.intp), np.zeros((len(values), 4))
    # Where few rows are this plain, trying them all would cost more than it saves.
    if len(values) > _TRIAL_ROWS and np.mean(prove_valid(values[:_TRIAL_ROWS])[0] > 0) < 0.25:
        return codes, bounds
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
                proved = form.proves(vertices)
            codes[rows[whole][proved]], bounds[rows[whole][proved]] = (
                form.code,
                vertices.bounds[proved],
            )
    return codes, bounds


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
