"""Finds the one move that many rows have made together."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spatial_health.geo import nearby
from spatial_health.geo.arrays import Floats, Mask, Points

SAME_METERS = 0.02
_LEAST_SHARE, _LEAST_PLACES = 0.05, 3
_FEWEST_FOR_AVERAGE = 20
_BIN_METERS = 0.5
_PROBES = 600


@dataclass(frozen=True)
class Move:
    vector: Floats
    share: float
    """Of the rows that could be followed."""
    rows: Mask
    """Which of the earlier rows made it."""


def of_pairs(before: Points, after: Points) -> Move | None:
    """Where each row's earlier and later place are known."""
    vectors = after - before
    lengths = np.linalg.norm(vectors, axis=1)
    moves = []
    for vector in nearby.thinned(vectors[lengths > SAME_METERS], 200):
        alike = np.linalg.norm(vectors - vector, axis=1) <= _tolerance(vector, 0.05)
        if alike.mean() >= _LEAST_SHARE:
            moves.append(Move(vector, float(alike.mean()), alike))
    best = _longest([move for move in moves if _enough(before, move.rows)])
    if best:
        return Move(np.median(vectors[best.rows], axis=0), best.share, best.rows)
    return on_average(before, after)


def on_average(before: Points, after: Points) -> Move | None:
    """Rows that were redrawn each move a little. A shift shows in the middle of those moves."""
    if len(before) < _FEWEST_FOR_AVERAGE:
        return None
    middle = np.median(after - before, axis=0)
    # Of a median, the standard error is about the typical deviation over the root of the count.
    error = float(np.median(np.linalg.norm(after - before - middle, axis=1))) / len(before) ** 0.5
    clear = np.linalg.norm(middle) > 5 * error + SAME_METERS
    return Move(middle, 1, np.ones(len(before), dtype=bool)) if clear else None


def by_vote(
    before: Points,
    after: Points,
    *,
    left: Mask,
    new: Mask,
    shapes: tuple[Floats, Floats],
    sampled: Callable[[Points], Mask],
) -> Move | None:
    """Where they are not: every row that `left` its place votes for each `new` row of its shape."""
    probes, targets = nearby.thinned(np.flatnonzero(left), _PROBES), np.flatnonzero(new)
    one, other = np.nonzero(np.abs(shapes[0][probes, None] - shapes[1][targets]) < 0.01)
    vectors = after[targets[other]] - before[probes[one]]
    if not len(vectors):
        return None
    bins = np.round(vectors / _BIN_METERS).astype(np.int64) @ [4_000_000_007, 1]
    names, votes = np.unique(bins, return_counts=True)
    moves = []
    for name in names[np.argsort(votes)[-3:]]:
        vector = np.median(vectors[bins == name], axis=0)
        # As many rows may land on another by chance, as they do for a move at right angles.
        found, decoy = (
            follow(before, after[new], v, sampled, left) for v in (vector, vector[::-1] * [1, -1])
        )
        if found.share - 2 * decoy.share >= _LEAST_SHARE and _enough(before, found.rows):
            moves.append(found)
    return _longest(moves)


def follow(
    before: Points, after: Points, vector: Floats, sampled: Callable[[Points], Mask], among: Mask
) -> Move:
    """Which of the rows `among` are found again after this move, where the sample can show it."""
    visible, rows = sampled(before + vector), np.zeros(len(before), dtype=bool)
    gaps = nearby.nearest(before[visible & among] + vector, after)[0]
    rows[visible & among] = gaps <= min(_tolerance(vector, 0.1), 5)
    return Move(vector, float(rows.sum() / max(visible.sum(), 1)), rows)


def _tolerance(vector: Floats, share: float) -> float:
    return share * float(np.linalg.norm(vector)) + SAME_METERS


def _enough(before: Points, rows: Mask) -> bool:
    """Rows that share a place move together for one reason, and count once."""
    return len(np.unique(before[rows], axis=0)) >= _LEAST_PLACES


def _longest(moves: list[Move]) -> Move | None:
    """The best supported of those that are about as long as the longest."""
    lengths = [float(np.linalg.norm(move.vector)) for move in moves]
    long = [move for move, length in zip(moves, lengths, strict=True) if length >= max(lengths) / 2]
    return max(long, key=lambda move: move.share, default=None)
