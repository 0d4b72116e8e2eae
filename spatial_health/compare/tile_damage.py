"""Measures damage in one band of a tile, by comparing it with the earlier tile at the same place.

Unbounded sizes are on a log scale, so that a few outliers in the history do not dominate.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spatial_health.common.wording import figure, percent
from spatial_health.compare import what
from spatial_health.compare.constants import (
    FEW,
    LARGE,
    MAGNITUDE,
    MINOR,
    MOST,
    NOTICEABLE,
    TOLERANCE,
)
from spatial_health.compare.tile_pairs import BandChange, grids_of
from spatial_health.compare.tile_values import from_to
from spatial_health.geo.crs import METRES_IN_A_FOOT
from spatial_health.measures.tile_grid import SIDE, Grid
from spatial_health.model.tiles import NOISE_CLASSES

_THERE = "the earlier tile"
_SLIVER = MINOR
"""The minimum denominator of a loss, as a share of the tile, since slivers of data come and go."""
_UNITS = {
    1 / METRES_IN_A_FOOT: ", as from metres to feet",
    METRES_IN_A_FOOT: ", as from feet to metres",
}
_SLACK_OF_RASTER, _SLACK_OF_CLOUD = LARGE, MOST
"""Tolerance for fitting a factor, in standard deviations of the cells. Vegetation is noisy."""
_HUGE = 1000
"""Stands in for an infinite or a negative factor."""
_LEAST_MISFIT, _GOOD_MISFIT = NOTICEABLE, 0.5
"""The noise floor of a misfit, and the upper limit of a good fit, in standard deviations."""
_FLAT = MINOR
"""A tile is flat if its spread is under this share of the typical range."""
_TRANSIENT_CLASSES = (0, 1, 8, 12, *NOISE_CLASSES)
"""Never classified, unclassified, key points, overlap and noise. Reprocessing may remove these."""
_SMALLEST_CLASS, _SMALLEST_CLASS_OF_CLOUD, _FEWEST_POINTS = 0.005, 0.0005, 50
_COMMON, _SPREADS_TO = NOTICEABLE, MOST
"""A value that covered `_COMMON` of a tile may spread over `_SPREADS_TO` of the rest."""
_PEAKS = math.asinh(MAGNITUDE / 2)
"""If most cells changed, as in a storm, peaks may overshoot by ten times the earlier range."""
_TURNS: dict[str, Callable[[Any], Any]] = {
    "upside down": np.flipud,
    "mirrored east to west": np.fliplr,
    "rotated by 180°": np.flip,
    "with rows and columns swapped": np.transpose,
    "rotated 90° to the left": np.rot90,
    "rotated 90° to the right": partial(np.rot90, k=-1),
    "with the east and west halves swapped": partial(np.roll, shift=SIDE // 2, axis=1),
}


class Damage(NamedTuple):
    signal: str
    size: float
    says: str
    """The phrase that describes the damage in a message."""
    swing: float = 0
    """The size that is tolerated in this tile, whatever the history."""


def of_band(change: BandChange) -> Iterator[Damage]:
    if change.grids and change.now.grid != change.then.grid:
        yield from _rearranged(change, *change.grids) if change.pair.aligned else ()
        yield from _rescaled(change, *(grid.means for grid in change.grids))
    yield from _one_value(change)
    yield from _classes(change)
    yield from _range(change)


def _rearranged(change: BandChange, now: Grid, then: Grid) -> Iterator[Damage]:
    """Detect a band that is the earlier one flipped or rotated, or another tile's or band's."""
    if (
        now.means.shape != (SIDE, SIDE)
        or min(map(np.count_nonzero, (now.filled, then.filled))) < SIDE
    ):
        return
    gains = {}
    for how, turn in _TURNS.items():
        turned = Grid(turn(then.means), turn(then.filled))
        gains[f"of {_THERE}, {how}"] = _gain(now, then, turned, any_level=True)
    for name, grid in change.layer.alike_in_level(change.pair.then, now).items():
        gains[f"that {name} had"] = _gain(now, then, grid)
    # Require a swap in both directions, since a band that brightens may come to resemble another.
    for number, bands in enumerate(change.pair.bands):
        if len(bands[0].grid or "") != len(change.now.grid or ""):
            break
        if number > change.layer.number and (other := grids_of(*bands)):
            gain = min(_gain(now, then, other[1]), _gain(*other, then))
            gains[f"that band {number + 1} had: the two bands are swapped"] = gain
    best = max(gains, key=gains.__getitem__)
    yield Damage("tile_rearranged_factor", math.log(gains[best]), f"the {change.noun} {best}")


def _gain(now: Grid, then: Grid, other: Grid, *, any_level: bool = False) -> float:
    """misfit(then) / misfit(other), at least 1. It is 1 unless `other` fits `now` well."""
    unit = now.filled.any() and np.nanstd(now.means)

    def misfit(grid: Grid) -> float:
        """The RMS error in standard deviations. A cell with data in only one grid has error 2."""
        weights = np.minimum(grid.filled, now.filled)
        weights = weights / (weights.sum() or 1)
        apart = np.where(weights > 0, grid.means - now.means, 0) / (unit or np.inf)
        apart -= (apart * weights).sum() * any_level
        squares = (apart**2 * weights).sum() + ((2 * (grid.filled - now.filled)) ** 2).mean()
        return max(math.sqrt(squares), _LEAST_MISFIT)

    return max(1, misfit(then) / own) if (own := misfit(other)) < _GOOD_MISFIT else 1


def _rescaled(change: BandChange, now: Any, then: Any) -> Iterator[Damage]:
    """Detect a common factor or a linear formula between the old and the new cell means."""
    known = np.isfinite(now + then)
    now, then = now[known], then[known]
    # Ignore cells that are near zero in both grids, since zero fits every factor.
    telling = np.any([abs(own) * _HUGE > abs(own).max(initial=0) for own in (now, then)], axis=0)
    if telling.sum() < FEW:
        return
    now, then = now[telling], then[telling]
    share = _SLACK_OF_CLOUD if change.is_cloud else _SLACK_OF_RASTER
    slack = max(share * then.std(), TOLERANCE * abs(then).mean())
    inverse, fits = what.common_factor(now, then, slack)
    factor = 1 / inverse if inverse and fits.mean() >= MOST else 1
    offset = 0.0
    if factor == 1 and np.ptp(now) and np.ptp(then):
        slope, intercept, fits = what.linear_fit(then, now, TOLERANCE * now.std())
        factor, offset = (slope, intercept) if fits.all() else (1, 0)
    says = f"{change.noun} {from_to(change.now.value_range)}, about {figure(factor)} times the"
    says += " earlier ones" + (f" plus {figure(offset)}" if offset else "")
    says += "".join(
        how for unit, how in _UNITS.items() if math.isclose(factor, unit, rel_tol=TOLERANCE)
    )
    yield Damage("tile_rescaled_factor", abs(math.log(factor if factor > 0 else _HUGE)), says)


def data_lost(change: BandChange, *, of_tile: bool, own_only: bool) -> Damage:
    """The data that was lost, as a share of the earlier data, or of the whole tile if `of_tile`.

    With `own_only`, a raster's loss counts only the nodata beyond the tile's `nodata_ratio`.
    """
    now, then = ratios = 1 - np.array([[tile.nodata_ratio or 0] for tile in change.pair])
    if change.grids:
        now, then = (grid.filled for grid in change.grids)
    has, had = float(now.mean()), float(then.mean())
    lost = float(np.maximum(then - now, 0).mean()) if change.pair.aligned else max(had - has, 0)
    says = f"no points on about {_share(lost / (had or 1))} of the ground that {_THERE} covers"
    if not change.is_cloud:
        lost = min(lost, max(float(ratios[0, 0]) - has, 0)) if own_only else lost
        says = f"about {_share(1 - has)} nodata, against {_share(1 - had)} in {_THERE}"
        if lost > 2 * (had - has):
            says += ", in other places"
    return Damage("tile_data_lost_ratio", lost if of_tile else lost / max(had, _SLIVER), says)


def _one_value(change: BandChange) -> Iterator[Damage]:
    """Detect a fill with one value: size = (mode's share - earlier share) / (1 - earlier share)."""
    if not (change.now.commonest and change.then.commonest):
        return
    (value, share), (earlier, before) = change.now.commonest, change.then.commonest
    says = f"the value {value:g} in about {_share(share)} of its data, "
    says += f"against {_share(before)} for the most common value of {_THERE}"
    if change.is_cloud:
        says = f"the height 0 in {_share(share)} of its points, against {_share(before)} before"
    # A value that was common may spread, as dry ground does after rain, or one class of a map.
    spreads = value == earlier and before >= _COMMON and change.most_cells_changed
    spreads |= bool(value) and change.then.classes.get(int(value), 0) >= _COMMON
    size = max(share - before, 0) / max(1 - before, _SLIVER)
    yield Damage("tile_one_value_ratio", size, says, _SPREADS_TO * spreads)


def _classes(change: BandChange) -> Iterator[Damage]:
    """Detect a class that shrank, and new codes between the old ones (from interpolation)."""
    now, then, is_cloud = change.now.classes, change.then.classes, change.is_cloud
    # Only sparse codes count: dense ones may be measurements, such as heights in whole metres.
    if then and not is_cloud and 2 * len(then) <= max(then) - min(then):
        new = now.keys() - then.keys()
        between = sum(
            own for code, own in now.items() if code in new and min(then) < code < max(then)
        )
        share = between * (len(new) > 1) if now else 1  # one class may really be new
        says = f"new classes in {percent(share)} of its data"
        says = says if now else f"many more distinct values than {_THERE} had classes"
        yield Damage("tile_class_new_ratio", share, says)
    smallest = _SMALLEST_CLASS
    passing = tuple[int, ...]()
    if is_cloud:
        smallest = max(_SMALLEST_CLASS_OF_CLOUD, _FEWEST_POINTS / (change.pair.now.features or 1))
        passing = (0,) if now.keys() == {0} else _TRANSIENT_CLASSES
    left = {
        c: now.get(c, 0) / own for c, own in then.items() if own >= smallest and c not in passing
    }
    falls = {code: max(share - now.get(code, 0), 0) for code, share in then.items()}
    # A lost class must explain most of the decline. In measurements, every value's share changes.
    is_singled_out = sum(falls[c] for c in left if 2 * left[c] < 1) >= MOST * sum(falls.values())
    if now and left and (is_cloud or is_singled_out):
        code = min(left, key=lambda c: (left[c], -then[c]))
        things = "points" if is_cloud else "data"
        says = f"class {code} in {percent(now.get(code, 0))} of its {things}"
        if len(now) == 1:
            says = f"only class {min(now)}, so {says}"
        size = math.log(min(max(1 / (left[code] or 1 / _HUGE), 1), _HUGE))
        yield Damage("tile_class_lost_ratio", size, f"{says}, against {percent(then[code])} before")


def _range(change: BandChange) -> Iterator[Damage]:
    """Measure the shift of the whole range, spikes beyond it, and the change in spread."""
    now, then, layer = change.now, change.then, change.layer
    if not (now.value_range and then.value_range):
        return
    (low, high), (least, most) = now.value_range, then.value_range
    says = f"{change.noun} {from_to(now.value_range)}, but {_THERE} had them "
    says += from_to(then.value_range)
    # Use at least the typical range: a lake's tiny range would make any change look large.
    span = max(most - least, layer.typical_span) or abs(most) or 1
    moved = max(low - least, most - high, 0) / (most - least + span / 2)
    yield Damage("tile_shift_factor", math.asinh(moved), says)
    if change.is_cloud:  # use the means of full cells, which noise points barely affect
        full = change.grids[0].means[change.grids[0].filled == 1] if change.grids else ()
        low = min(full, default=least)
        high = max(full, default=most)
    beyond = max(high - most, least - low, 0) / max(layer.span, span)
    swing = _PEAKS * (not change.is_cloud and change.most_cells_changed)
    yield Damage("tile_spike_factor", math.asinh(beyond / 2), says, swing)
    if now.spread and then.spread:
        floor = _FLAT * layer.typical_span * (len(layer.changes) > 1)  # ignore flat tiles' noise
        factor = max(now.spread, floor * (then.spread < floor)) / max(then.spread, floor)
        says = (
            f"values with {figure(now.spread / then.spread)} times the spread of the earlier ones"
        )
        yield Damage("tile_spread_factor", abs(math.log(factor)), says)


def _share(share: float) -> str:
    return percent(round(share, 2))
