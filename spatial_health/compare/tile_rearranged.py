"""Detects a band that is the earlier one mirrored, rotated or inverted, or another band's or tile's."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from spatial_health.compare.constants import FEW, LARGE, MOST, NOTICEABLE, TOLERANCE
from spatial_health.compare.tile_pairs import BLOCKS, BandChange, Grid
from spatial_health.geo.arrays import Floats

_LEAST_MISFIT, _GOOD_MISFIT = NOTICEABLE, 0.5
"""The noise floor of a misfit, and the upper limit of a good fit, in standard deviations."""
_TURNS: dict[str, Callable[[Floats], Floats]] = {
    "upside down": np.flipud,
    "mirrored east to west": np.fliplr,
    "rotated by 180°": np.flip,
    "with rows and columns swapped": np.transpose,
    "rotated 90° to the left": np.rot90,
    "rotated 90° to the right": partial(np.rot90, k=-1),
    "with the east and west halves swapped": partial(np.roll, shift=BLOCKS // 2, axis=1),
}


def best_match(change: BandChange) -> tuple[str, float] | None:
    """Where the band's values seem to come from, and how many times better they fit there."""
    if not (change.grids and change.pair.aligned and change.of_all_bands is not None):
        return None
    now, then = change.grids
    if min(map(np.count_nonzero, (now.filled, then.filled))) < BLOCKS:
        return None
    undone = {how: Grid(*map(turn, then)) for how, turn in _TURNS.items()}
    undone["inverted"] = Grid(-then.means, then.filled)
    gains = {
        f"of the earlier tile, {how}": _gain(now, then, grid, any_level=True)
        for how, grid in undone.items()
    }
    gains |= {f"that {name} had": _gain(now, then, grid) for name, grid in change.similar_tiles()}
    all_bands = change.of_all_bands
    for number in range(max(0, change.number - FEW), min(change.number + FEW, all_bands.shape[1])):
        other_now, other_then = map(change.grid_of, all_bands[:, number])
        gain, says = _gain(now, then, other_then), f"that {change.name_of(number)} had"
        if np.array_equal(all_bands[0, change.number], all_bands[0, number], equal_nan=True):
            gains[says] = gain
        else:  # require a swap both ways, since a band that brightens may come to resemble another
            gains[f"{says}: the two are swapped"] = min(gain, _gain(other_now, other_then, then))
    return max(gains.items(), key=lambda each: each[1])


def is_scrambled(now: Floats, then: Floats) -> bool:
    """Whether a smooth band has become noise, as when an array is reshaped and not transposed."""

    def roughness(cells: Floats) -> float:
        """Geary's C along the rougher axis: near 0 for a smooth surface, and 1 for noise."""
        if np.isfinite(cells).any():  # one spike would look like noise
            cells = np.clip(cells, *np.nanquantile(cells, [TOLERANCE, 1 - TOLERANCE]))
        steps = [np.diff(cells, axis=axis) ** 2 for axis in (0, 1)]
        if min(np.isfinite(own).sum() for own in steps) < BLOCKS**2 or not np.nanvar(cells):
            return np.nan
        return float(max(map(np.nanmean, steps)) / 2 / np.nanvar(cells))

    # Isolated values on a flat background, such as showers, look like noise too.
    is_noise = roughness(now) > MOST and 2 * np.mean(now == np.nanmedian(now)) < 1
    return bool(is_noise and roughness(then) < LARGE)


def _gain(now: Grid, then: Grid, other: Grid, *, any_level: bool = False) -> float:
    """misfit(then) / misfit(other), at least 1. It is 1 unless `other` fits `now` well."""
    if not (unit := now.filled.any() and now.means[now.filled > 0].std()):
        return 1

    def misfit(grid: Grid) -> float:
        """The RMS error in standard deviations. A block with data in only one grid has error 2."""
        weights = np.minimum(grid.filled, now.filled)
        weights = weights / (weights.sum() or 1)
        apart = np.where(weights > 0, grid.means - now.means, 0) / unit
        apart -= (apart * weights).sum() * any_level
        squares = (apart**2 * weights).sum() + ((2 * (grid.filled - now.filled)) ** 2).mean()
        return max(math.sqrt(squares), _LEAST_MISFIT)

    return max(1, misfit(then) / own) if (own := misfit(other)) < _GOOD_MISFIT else 1
