"""The marks of damage in one band of a tile, against the earlier tile at its place.

Each function gives a size, where higher is worse, and what the tile has. It gives None where the
two tiles lack the facts for it. Unbounded sizes are logarithms, so that a few outliers in the
history do not dominate.
"""

import math

import numpy as np

from spatial_health.common.wording import figure, percent
from spatial_health.compare.tile_pairs import BandChange
from spatial_health.compare.tile_values import from_to
from spatial_health.model.tiles import NOISE_CLASSES

Damage = tuple[float, str] | None

_THERE = "the earlier tile there"
_SMALLEST_WHOLE = 0.1
"""A loss is a share of at least this much of a tile, since a sliver may come and go."""
_FOOT = 0.3048
_UNITS = {1 / _FOOT: ", as from metres to feet", _FOOT: ", as from feet to metres"}
_FAHRENHEIT = {
    (1.8, 32.0): "1.8 times the earlier ones there plus 32, as from °C to °F",
    (1 / 1.8, -32 / 1.8): "the earlier ones there less 32 and over 1.8, as from °F to °C",
}
_FITTING_CELLS, _FEWEST_CELLS = 0.75, 4
_FITS = {"Raster": 0.25, "PointCloud": 0.75}  # each survey hits other branches
"""A cell fits a factor if it is within this share of the cells' standard deviation."""
_FITS_IF_FLAT = 0.01
"""Or within this share of their value."""
_ZERO = 1e-4
_NEGATED = 1000
"""The factor that another sign counts as."""
# Never classified, unclassified, key points, overlap and noise: a better edition has none of them.
_PASSING_CLASSES = (0, 1, 8, 12, *NOISE_CLASSES)
_SMALLEST_CLASS = {"PointCloud": 0.0005, "Raster": 0.005}
_FEWEST_POINTS = 50
_ALL_BUT_GONE = 0.001
_COMMON, _SPREADS_TO = 0.05, 0.8
"""A value that covered the first share of a tile may grow by the second share of the rest."""
_PEAK_SPANS = 10


def unpacked(change: BandChange) -> Damage:
    """How many spans the values have moved, if a scale or an offset that is gone would undo that."""
    now, then = change.now, change.then
    if not (now.value_range and then.value_range):
        return None
    lost = {"scale": now.scale == 1 != then.scale, "offset": now.offset == 0 != then.offset}
    if not (any(lost.values()) and now.scale):
        return 0, ""
    undone = sorted(
        (end - now.offset) / now.scale * then.scale + then.offset for end in now.value_range
    )
    moved, left = (math.dist(ends, then.value_range) for ends in (now.value_range, undone))
    if left >= moved / 2:
        return 0, ""
    what = " and ".join(f"{name} of {getattr(then, name):g}" for name in lost if lost[name])
    return moved / math.sqrt(2) / _span(change), f"lost its {what}: it has {_ranges(change)}"


def rescaled(change: BandChange) -> Damage:
    """The factor by which the cells have changed, if most of them agree on one."""
    if not (change.grids and change.now.value_range):
        return None
    now, then = (grid.means for grid in change.grids)
    # Zero fits every factor.
    telling = np.isfinite(now + then) & (np.abs(then) > _ZERO * _span(change))
    either = telling | (
        np.isfinite(then) & (np.abs(now) > _ZERO * np.abs(change.now.value_range).max())
    )
    if telling.sum() < _FEWEST_CELLS or change.now.grid == change.then.grid:
        return 0, ""
    factor = float(np.median(now[telling] / then[telling]))
    now, then = now[either], then[either]
    unit = next((s for size, s in _UNITS.items() if math.isclose(factor, size, rel_tol=0.01)), "")
    fits = {(factor, 0.0): f"about {figure(factor)} times the earlier ones there{unit}"}
    tolerance = max(_FITS[change.pair.now.kind] * then.std(), _FITS_IF_FLAT * np.abs(then).mean())
    rank = int(_FITTING_CELLS * (len(now) - 1))
    misfit, times, said = min(
        (np.sort(np.abs((now - plus) / times - then))[rank] if times else math.inf, times, said)
        for (times, plus), said in (fits | _FAHRENHEIT).items()
    )
    if misfit > tolerance:
        return 0, ""
    size = max(abs(math.log(abs(times))), math.log(_NEGATED) * (times < 0))
    return size, f"{change.noun} {from_to(change.now.value_range)}, {said}"


def data_lost(change: BandChange, *, of_tile: bool = False, own_only: bool = False) -> Damage:
    """The share of the earlier data that has none in its place, or that share `of_tile`.

    With `own_only`, what all bands lack does not count.
    """
    pair = change.pair
    if change.grids:
        now, then = (grid.filled for grid in change.grids)
    elif pair.now.nodata_ratio is not None and pair.then.nodata_ratio is not None:
        now, then = 1 - np.array([[pair.now.nodata_ratio], [pair.then.nodata_ratio]])
    else:
        return None
    has, had = float(now.mean()), float(then.mean())
    lost = float(np.maximum(then - now, 0).mean()) if pair.aligned else max(had - has, 0)
    if pair.now.nodata_ratio is None:
        said = f"no points on about {percent(round(lost / (had or 1), 2))} of the ground that {_THERE} covers"
    else:
        lost = min(lost, max(1 - pair.now.nodata_ratio - has, 0)) if own_only else lost
        said = f"about {_share(1 - has)} nodata, and {_THERE} {_share(1 - had)}"
        if lost > 2 * (had - has):
            said += ", in other places"
    return lost if of_tile else lost / max(had, _SMALLEST_WHOLE), said


def one_value(change: BandChange) -> Damage:
    """The share of the values that were varied, and are now all the same."""
    if not (change.now.commonest and change.then.commonest):
        return None
    (value, share), (_, before) = change.now.commonest, change.then.commonest
    size = max(share - before, 0) / max(1 - before, _SMALLEST_WHOLE)
    if change.pair.now.kind == "PointCloud":
        return (
            size,
            f"the height 0 in {_share(share)} of its points, and {_THERE} in {_share(before)}",
        )
    said = f"the value {value:.6g} in about {_share(share)} of its data"
    return size, f"{said}, where the most common value of {_THERE} had {_share(before)}"


def swing_of_one_value(change: BandChange) -> float:
    """A value that was common may spread, as dry ground does after rain, or one class of a map."""
    now, then = change.now.commonest, change.then.commonest
    if not (now and then):
        return 0
    common = now[0] == then[0] and then[1] >= _COMMON and change.is_new_picture
    a_class = bool(now[0]) and change.then.classes.get(int(now[0]), 0) >= _COMMON
    return _SPREADS_TO if common or a_class else 0


def class_lost(change: BandChange) -> Damage:
    """How many times smaller the share of a class has got."""
    now, then, tile = change.now.classes, change.then.classes, change.pair.now
    if not (now and then):
        return None
    cloud = tile.kind == "PointCloud"
    smallest = max(_SMALLEST_CLASS[tile.kind], _FEWEST_POINTS / tile.features * cloud)
    passing = (0,) if now.keys() == {0} else _PASSING_CLASSES
    left = {
        code: max(now.get(code, 0) / share, _ALL_BUT_GONE)
        for code, share in then.items()
        if share >= smallest and not (cloud and code in passing)
    }
    if not left:
        return 0, ""
    code = min(left, key=lambda code: (left[code], -then[code]))
    falls = {own: max(share - now.get(own, 0), 0) for own, share in then.items()}
    # Whole numbers may be heights too. Then they all change their shares, and not only a few.
    if not cloud and sum(falls[own] for own in left if left[own] < 0.5) < 0.75 * sum(
        falls.values()
    ):
        return 0, ""
    things, before = "points" if cloud else "data", percent(then[code])
    said = f"class {code} in {percent(now.get(code, 0))} of its {things}, and {_THERE} in {before}"
    if len(now) == 1:
        said = f"class {min(now)} in all of its {things}, and {_THERE} class {code} in {before}"
    return max(-math.log(left[code]), 0), said


def classes_blended(change: BandChange) -> Damage:
    """The share of a raster with codes between its earlier ones, as averaging them gives."""
    now, then = change.now.classes, change.then.classes
    if change.pair.now.kind != "Raster" or not then:
        return None
    if 2 * len(then) > max(then) - min(then):  # they may be measurements, with a few gaps by chance
        return 0, ""
    new = sum(
        share for code, share in now.items() if code not in then and min(then) < code < max(then)
    )
    new = new if len(now.keys() - then.keys()) > 1 else 0  # one class may really be new
    said = f"classes in {percent(new)} of its data" if now else "many more values, and so some"
    return new if now else 1, f"{said} that {_THERE} has none of"


def shifted(change: BandChange) -> Damage:
    """How far the values have left their range. Ranges half a span apart count as 2 `spans`."""
    if not (change.now.value_range and change.then.value_range):
        return None
    (low, high), (least, most) = change.now.value_range, change.then.value_range
    moved = max(low - least, most - high, 0)
    return math.asinh(moved / (most - least + _span(change) / 2)), _ranges(change)


def spiked(change: BandChange) -> Damage:
    """How far some values pass their earlier range, in `spans` of all the earlier tiles."""
    if not (change.now.value_range and change.then.value_range):
        return None
    (low, high), (least, most) = change.now.value_range, change.then.value_range
    if change.pair.now.kind == "PointCloud":  # a few stray points may lie anywhere, but no cell
        full = change.grids[0].means[change.grids[0].filled == 1] if change.grids else ()
        low, high = min(full, default=least), max(full, default=most)
    beyond = max(high - most, least - low, 0) / max(change.layer.span, _span(change))
    return math.asinh(beyond / 2), _ranges(change)


def swing_of_spikes(change: BandChange) -> float:
    """The allowance for peaks where most cells have changed, as with a storm."""
    return math.asinh(_PEAK_SPANS / 2) * (
        change.pair.now.kind == "Raster" and change.is_new_picture
    )


def spans(size: float) -> float:
    return 2 * math.sinh(min(size, 100))


def spread_changed(change: BandChange) -> Damage:
    """The factor by which the values have spread out or drawn together, whatever their pattern."""
    now, then = change.now.spread, change.then.spread
    if not (now and then):
        return None
    # A flat tile's spread is noise, or one building.
    floor = _SMALLEST_WHOLE * change.layer.typical_span * (len(change.layer.changes) > 1)
    factor = max(now, floor * (then < floor)) / max(then, floor)
    said = f"values with {figure(now / then)} times the spread of the earlier ones there"
    return abs(math.log(factor)), said


def _span(change: BandChange) -> float:
    """Of the earlier values. A lake's would make any change look large, so it is at least typical."""
    low, high = change.then.value_range or (0, 0)
    return max(high - low, change.layer.typical_span) or abs(high) or 1


def _ranges(change: BandChange) -> str:
    now, then = (from_to(band.value_range or (0, 0)) for band in (change.now, change.then))
    return f"{change.noun} {now}, and {_THERE} {then}"


def _share(share: float) -> str:
    return percent(round(share, 2))
