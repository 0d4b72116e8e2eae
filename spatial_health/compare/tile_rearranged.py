"""Does a tile fit the earlier one far better once that is mirrored, turned or swapped for another?"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from spatial_health.compare.mosaic import same_place
from spatial_health.compare.tile_pairs import BandChange, grids_of
from spatial_health.measures.tile_grid import SIDE, Grid

_TURNS: dict[str, Callable[[Any], Any]] = {
    "upside down": np.flipud,
    "mirrored east to west": np.fliplr,
    "turned by half a circle": np.flip,
    "with rows and columns swapped": np.transpose,
    "turned a quarter to the left": np.rot90,
    "turned a quarter to the right": lambda cells: np.rot90(cells, -1),
    "with the east and west halves swapped": lambda cells: np.roll(cells, SIDE // 2, axis=1),
}
_NOISE = 0.05
"""No fit counts as closer than this share of the cells' standard deviation."""
_FEWEST_CELLS = 8
_CLOSE = 0.5
"""A fit that is looser than this shows nothing."""


def rearranged(change: BandChange) -> tuple[float, str] | None:
    """The logarithm of how many times better the best rearrangement fits, and which that is."""
    if not (change.grids and change.pair.aligned):
        return None
    if change.grids[0].means.shape != (SIDE, SIDE):
        return None
    if min(np.count_nonzero(grid.filled) for grid in change.grids) < _FEWEST_CELLS:
        return None
    if change.now.grid == change.then.grid:
        return 0, ""
    gain, how = max([(1.0, ""), *_gains(change, *change.grids)], key=lambda found: found[0])
    return math.log(gain), how


def _gains(change: BandChange, now: Grid, then: Grid) -> Iterator[tuple[float, str]]:
    pair, noun = change.pair, change.noun
    turned = [Grid(turn(then.means), turn(then.filled)) for turn in _TURNS.values()]
    for how, gain in zip(_TURNS, _gain(now, then, turned, any_level=True), strict=True):
        yield gain, f"the {noun} of the earlier tile there, {how}"

    own = pair.then.bounds
    others = [
        (tile, grid)
        for tile, grid in change.layer.about_as_high(now)
        if own and tile.bounds and not same_place(own, tile.bounds)
    ]
    gains = _gain(now, then, [grid for _, grid in others])
    for (tile, _), gain in zip(others, gains, strict=True):
        yield gain, f"the {noun} that {tile.name} had"

    # Only both ways, since a band that gets brighter may come to look like another.
    for number, bands in enumerate(pair.bands):
        if not (bands[0].grid and len(bands[0].grid) == len(change.now.grid or "")):
            break
        if number > change.layer.number and (other := grids_of(*bands)):
            gain = min(*_gain(now, then, [other[1]]), *_gain(*other, [then]))
            yield gain, f"the values that band {number + 1} had, and the other way round"


def _gain(now: Grid, then: Grid, others: list[Grid], *, any_level: bool = False) -> list[float]:
    """How many times better each of the others fits than `then`, by values and by where data is."""
    known = now.means[now.filled > 0]
    unit = known.std() if len(known) else 0
    means, filled = (
        np.array([getattr(grid, name).ravel() for grid in (then, *others)])
        for name in ("means", "filled")
    )
    weights = np.minimum(filled, now.filled.ravel())
    total = np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    apart = np.where(weights > 0, means - now.means.ravel(), 0) / (unit or np.inf)
    if any_level:
        apart -= (apart * weights).sum(axis=1, keepdims=True) / total
    # A cell that is full in one and empty in the other counts as two standard deviations.
    of_masks = ((2 * (filled - now.filled.ravel())) ** 2).mean(axis=1)
    misfits = np.sqrt((apart**2 * weights / total).sum(axis=1) + of_masks).clip(min=_NOISE)
    return [float(misfits[0] / own) if own < _CLOSE else 1.0 for own in misfits[1:]]
