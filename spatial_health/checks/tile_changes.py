"""The part of `consistency` that sets each tile against the earlier one at its place.

A number is that of the worst tile, so a dataset of many tiles learns what its worst one does.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from spatial_health.checks import limits, signals
from spatial_health.checks.base import Finding
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.numbers import (
    Explanation,
    Judged,
    Number,
    finding_from,
    finding_of,
    judge,
)
from spatial_health.compare import tile_damage
from spatial_health.compare.tile_pairs import BandChange, MosaicBand, Pair, pair_up
from spatial_health.compare.tile_rearranged import rearranged

_OWN_HISTORIES = 16
"""Each of this many bands learns its own limits. Any further ones share theirs."""
_RANGE, _NODATA = "range of values", "share of nodata"


@dataclass(frozen=True)
class _Sign:
    """One sign of damage."""

    name: str
    measure: Callable[[BandChange], tile_damage.Damage]
    what: str
    """An offending tile has "another" of this."""
    threshold: str | None = None
    shown: Callable[[float], float] = float
    swing: Callable[[BandChange], float] = lambda change: 0
    """How large it may be in this tile, whatever the history."""


@dataclass(frozen=True, kw_only=True)
class _TileNumber(Number):
    what: str
    tiles: Sequence[tuple[float, str, str]]
    """The size, the name and the description of each, worst first."""


@dataclass(frozen=True)
class TileChanges:
    pairs: Sequence[Pair]
    odd: Sequence[tuple[str, str, str]]
    """Each offending tile's name, what is odd, and what it has."""
    remembered: Finding
    """Has only the numbers for the ledger."""


def judged(evidence: Evidence) -> TileChanges:
    pairs, anchor = _pairs(evidence), None
    steps = min(len(evidence.recorded.records), limits.RECENT_BATCHES)
    if (oldest := evidence.recorded.oldest) and evidence.recorded.area and steps > 1:
        anchor = evidence.against(oldest.profile, oldest.batch_id, steps)
    found = judge(evidence, lambda e: _numbers(e, pairs if e is evidence else _pairs(e)), anchor)
    odd: dict[str, tuple[str, str, str]] = {}
    for each in found:
        for name, what, detail in _offenders(each):
            odd.setdefault(name, (name, what, detail))
    return TileChanges(pairs, list(odd.values()), finding_from(found, [], ""))


def _pairs(evidence: Evidence) -> list[Pair]:
    reference = evidence.reference.tiles if evidence.reference else ()
    accepted = [past.profile.tiles for past in evidence.recorded.batches]
    return pair_up(evidence.batch.tiles, [reference] if reference else accepted)


def _signs(evidence: Evidence) -> list[_Sign]:
    """Those that show a cause come first, since a tile is named only once."""
    data_lost = partial(
        tile_damage.data_lost,
        of_tile="max_nodata_excess" in evidence.thresholds,
        own_only="max_nodata_ratio" in evidence.thresholds,
    )
    of_range = partial(_Sign, what=_RANGE, threshold="max_value_excess", shown=tile_damage.spans)
    of_scale = partial(_Sign, what=_RANGE, threshold="max_tile_scale_factor", shown=_factor)
    return [
        of_range("tile_unpacked_factor", tile_damage.unpacked, shown=float),
        _Sign("tile_rearranged_factor", rearranged, "arrangement of values", shown=_factor),
        _Sign("tile_data_lost_ratio", data_lost, _NODATA, "max_nodata_excess"),
        _Sign(
            "tile_one_value_ratio",
            tile_damage.one_value,
            _RANGE,
            swing=tile_damage.swing_of_one_value,
        ),
        of_scale("tile_rescaled_factor", tile_damage.rescaled),
        _Sign("tile_class_lost_ratio", tile_damage.class_lost, "set of classes", shown=_lost),
        _Sign("tile_class_new_ratio", tile_damage.classes_blended, "set of classes"),
        of_range("tile_shift_factor", tile_damage.shifted),
        of_range("tile_spike_factor", tile_damage.spiked, swing=tile_damage.swing_of_spikes),
        of_scale("tile_spread_factor", tile_damage.spread_changed),
    ]


def _factor(logarithm: float) -> float:
    return math.exp(min(logarithm, 100))


def _lost(logarithm: float) -> float:
    return 1 - math.exp(-logarithm)


def _numbers(evidence: Evidence, pairs: Sequence[Pair]) -> Iterator[Number]:
    parts: dict[int, list[BandChange]] = {}
    for number in range(max((len(pair.bands) for pair in pairs), default=0)):
        parts.setdefault(min(number, _OWN_HISTORIES) + 1, []).extend(
            MosaicBand(pairs, number).changes
        )
    for sign in _signs(evidence):
        for part, changes in parts.items():
            found = [(damage, own) for own in changes if (damage := sign.measure(own))]
            if found:
                yield _number(sign, part, sorted(found, key=lambda each: -each[0][0]))


def _number(
    sign: _Sign, part: int, found: Sequence[tuple[tuple[float, str], BandChange]]
) -> Number:
    default = (signals.SIGNALS[sign.name].amount or limits.Amount()).default
    tiles = [(size, own.pair.now.name, _in_band(own) + said) for (size, said), own in found]
    return _TileNumber(
        name=sign.name,
        part=str(part),
        value=tiles[0][0],
        swing=min((sign.swing(own) for (size, _), own in found if size > default), default=0),
        threshold=sign.threshold,
        shown=lambda value, typical: sign.shown(value),
        explain=lambda typical: Explanation(tiles[0][2]),
        what=sign.what,
        tiles=tiles,
    )


def _in_band(change: BandChange) -> str:
    return f"in band {change.layer.number + 1} " * (len(change.pair.now.bands) > 1)


def _offenders(each: Judged) -> Iterator[tuple[str, str, str]]:
    """The worst tile's description also gives the limit."""
    number = each.number
    if not (each.breached and isinstance(number, _TileNumber)):
        return
    yield number.tiles[0][1], number.what, finding_of([each], "").message
    for size, name, detail in number.tiles[1:]:
        if replace(each, value=number.as_metric(size, each.typical)).breached:
            yield name, number.what, detail + each.since
