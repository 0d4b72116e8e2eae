"""Measures damage in one band of a tile, by comparing it with the earlier tile at the same place.

A band is a column whose rows are the tile's cells, so `what.py` finds the patterns in its values.
Its classes and its range are known for all pixels or points, and are compared here.
Unbounded sizes are on a log scale, so that a few outliers in the history do not dominate.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spatial_health.common.wording import figure, percent
from spatial_health.compare import tile_rearranged, what, where
from spatial_health.compare.constants import (
    FEW,
    LARGE,
    MAGNITUDE,
    MINOR,
    MOST,
    NEARLY_ALL,
    NOTICEABLE,
    TOLERANCE,
)
from spatial_health.compare.forms import Values
from spatial_health.compare.pattern import Needs
from spatial_health.compare.tile_pairs import BandChange
from spatial_health.compare.tile_values import from_to
from spatial_health.geo.arrays import Floats
from spatial_health.model.tiles import MOST_CLASSES, NOISE_CLASSES

DAMAGED, ONE_VALUE = "tile_damaged_ratio", "tile_one_value_ratio"
_THERE = "the earlier tile"
_SLIVER = MINOR
"""The minimum denominator of a loss, as a share of the tile, since slivers of data come and go."""
_HUGE = 1000
"""Stands in for an infinite factor."""
_FLAT = MINOR
"""A tile is flat if its spread is under this share of the typical range."""
_TRANSIENT_CLASSES = (0, 1, 8, 12, *NOISE_CLASSES)
"""Never classified, unclassified, key points, overlap and noise. Reprocessing may remove these."""
_SMALLEST_CLASS, _SMALLEST_CLASS_OF_CLOUD, _FEWEST_POINTS = 0.005, 0.0005, 50
_PEAKS = math.asinh(MAGNITUDE / 2)
"""In a new image, as of a storm, peaks may overshoot by ten times the earlier range."""


class Damage(NamedTuple):
    signal: str
    size: float
    says: str
    """Completes the sentence "The tile has ..."."""
    swing: float = 0
    """The size that is tolerated in this tile, whatever the history."""
    pattern: str = ""
    examples: tuple[Values, Values] | None = None
    """The old and the new values of the damaged cells."""


def of_band(change: BandChange) -> Iterator[Damage]:
    if match := tile_rearranged.best_match(change):
        says = f"the values {match[0]} (they fit {figure(match[1])} times better that way)"
        yield Damage("tile_rearranged_factor", math.log(match[1]), says)
    # Without grids, the ends of the range still show a change of unit.
    ranges = [np.array(band.value_range or (0, 0)) for band in (change.now, change.then)]
    new, old = [grid.means.ravel() for grid in change.grids] or ranges
    new, old = new[np.isfinite(old + new)], old[np.isfinite(old + new)]
    is_new_image = bool(change.grids) and not _are_proportional(old, new)
    if (factor := what.scale_factor(old, new, FEW if change.grids else len(old))) != 1:
        says = (
            f"values about {figure(np.abs(new).sum() / np.abs(old).sum())} times the earlier ones"
        )
        swing = math.log(MAGNITUDE) * is_new_image
        yield Damage("tile_rescaled_factor", abs(math.log(factor)), says, swing)
    yield from _patterns(change, *change.cells) if change.cells is not None else ()
    if change.grids and change.cells is not None and tile_rearranged.is_scrambled(*change.cells):
        says = (
            f"damaged values: in {change.name_of(change.number)}, neighbours are no longer similar"
        )
        yield Damage(DAMAGED, 1, says, pattern="permuted")
    yield from _classes(change)
    yield from _range(change, _PEAKS * (is_new_image and not change.is_cloud))


@np.errstate(all="ignore")
def _are_proportional(old: Floats, new: Floats) -> bool:
    """Whether the grids show the same scene, as two surveys do and two days' weather does not."""
    if len(old) < FEW:
        return True
    residual = np.linalg.norm(new - old * (old @ new) / (old @ old)) / np.linalg.norm(new)
    return not (residual > LARGE or np.corrcoef(old, new)[0, 1] < MOST)


def _patterns(change: BandChange, now: Floats, then: Floats) -> Iterator[Damage]:
    """Real changes in a tile are clustered too, so a pattern counts by its share, not its place."""
    least_cells = _SLIVER * now.size
    has_data = np.isfinite(now + then if change.is_cloud else now)  # a cloud has gaps by chance
    now, then = now[has_data], then[has_data]
    is_repacked = change.now.is_packed and change.now.packing != change.then.packing
    is_changed = ~(np.abs(now - then) <= is_repacked * abs(change.now.scale))
    # A common value is a class, or else a flat area such as a lake, whose level may change.
    values, counts = np.unique(then, return_counts=True)
    common = values[counts >= NOTICEABLE * len(then)]
    has_classes = len(values) <= MOST_CLASSES and not (values % 1 > 0).any()
    at = np.flatnonzero(is_changed & (has_classes | ~np.isin(then, common)))
    if not len(at):
        return
    old, new, everywhere = (Values(own.astype(np.float32)) for own in (then[at], now[at], then))
    keys = everywhere.hashes if has_classes else then
    for pattern in (*what.new_zeros(old, new, everywhere), *what.patterns(old, new)):
        if not len(rows := np.flatnonzero(pattern.rows)):
            continue
        # Classes and flat areas also spread by nature, as snow or dry ground does.
        spreads = 2 * np.isin(now[at[rows]], common).sum() > len(rows)
        if spreads and pattern.name != ("recoded" if has_classes else "merged"):
            continue
        # A faulty program explains nearly every changed cell, which weather or a survey never does.
        is_fill = pattern.name in ("merged", "zero", "filled")
        if len(rows) < NEARLY_ALL * is_changed.sum() and (spreads or not is_fill):
            continue
        # A cap or a recoding picks its cells by their values. Clouds and edits do not.
        group = where.best_stump(keys[at[rows]], np.delete(keys, at[rows]))
        is_group = group.sum() >= NOTICEABLE * len(now)
        if pattern.needs == Needs.GROUP and not (is_fill or is_group):
            continue
        signal = ONE_VALUE if pattern.name == "merged" and (spreads or not is_group) else DAMAGED
        share = len(rows) / max(len(now), least_cells)
        says = f"damaged values: {change.name_of(change.number)} {pattern.says}"
        says += f" in about {_share(share)} of its data"
        yield Damage(signal, share, says, 0, pattern.name, (old[rows], new[rows]))


def data_lost(change: BandChange, *, of_tile: bool, own_only: bool) -> Damage:
    """The data that was lost, as a share of the earlier data, or of the whole tile if `of_tile`.

    With `own_only`, a raster's loss counts only the nodata beyond the tile's `nodata_ratio`.
    """
    now, then = ratios = 1 - np.array([[tile.nodata_ratio or 0] for tile in change.pair])
    has, had = ratios[:, 0] if change.cells is None else np.isfinite(change.cells).mean(axis=(1, 2))
    if change.grids:  # compare blocks, since scattered gaps come and go
        now, then = (grid.filled for grid in change.grids)
    if change.is_cloud:
        has, had = now.mean(), then.mean()
    lost = float(np.maximum(then - now, 0).mean()) if change.pair.aligned else max(had - has, 0)
    says = f"no points on about {_share(lost / (had or 1))} of the ground that {_THERE} covers"
    if not change.is_cloud:
        lost = min(lost, max(float(ratios[0, 0]) - has, 0)) if own_only else lost
        says = f"about {_share(1 - has)} nodata, against {_share(1 - had)} in {_THERE}"
        if lost > 2 * (had - has):
            says += ", in other places"
    return Damage("tile_data_lost_ratio", lost if of_tile else lost / max(had, _SLIVER), says)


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


def _range(change: BandChange, peaks: float) -> Iterator[Damage]:
    """Measure the shift of the whole range, spikes beyond it, and the change in spread."""
    now, then = change.now, change.then
    if not (now.value_range and then.value_range):
        return
    (low, high), (least, most) = now.value_range, then.value_range
    says = f"values {from_to(now.value_range)}, but {_THERE} had them {from_to(then.value_range)}"
    # Use at least the typical range: a lake's tiny range would make any change look large.
    of_all_tiles, typical = change.tiles.spans(change.number)
    span = max(most - least, typical) or abs(most) or 1
    moved = max(low - least, most - high, 0) / (most - least + span / 2)
    yield Damage("tile_shift_factor", math.asinh(moved), says)
    # Leave out zeros, or a day with little rain would have no spread.
    sides = [own[abs(own) > 0] for own in (() if change.cells is None else change.cells)]
    bulk = [np.quantile(own, [TOLERANCE, 1 - TOLERANCE]) for own in sides if len(own)]
    if change.is_cloud:  # unclassified noise points are normal, so leave out the extremes
        low, high = bulk[0] if bulk else (least, most)
    beyond = max(high - most, least - low, 0) / max(of_all_tiles, span)
    yield Damage("tile_spike_factor", math.asinh(beyond / 2), says, peaks)
    if not change.is_cloud and len(bulk) == 2 and all(spreads := np.ptp(bulk, axis=1)):
        new, old = spreads
        floor = _FLAT * typical * (len(change.tiles.pairs) > 1)  # ignore flat tiles' noise
        factor = max(new, floor * (old < floor)) / max(old, floor)
        says = f"values with {figure(new / old)} times the spread of the earlier ones"
        yield Damage("tile_spread_factor", abs(math.log(factor)), says)


def _share(share: float) -> str:
    return percent(round(share, 2))
