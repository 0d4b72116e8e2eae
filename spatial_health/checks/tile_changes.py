"""The part of the `consistency` check that compares each tile with the earlier tile at its place.

Each number is the worst tile's value, so limits are learned from the worst tile of each batch.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from spatial_health.checks.base import Finding
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.findings import finding_of
from spatial_health.checks.history import RECENT_BATCHES
from spatial_health.checks.limits import LARGEST_LOGARITHM
from spatial_health.checks.numbers import Explanation, Number, judge
from spatial_health.checks.signals import OF_TILES
from spatial_health.checks.tiles import NODATA, RANGE, Odd
from spatial_health.compare import tile_damage
from spatial_health.compare.tile_damage import Damage
from spatial_health.compare.tile_pairs import MosaicBand, Pair, pair_up

_OWN_HISTORIES = 16
"""The first 16 bands each learn their own limits. All further bands share one history."""
_SHOWN: dict[str, tuple[str, Callable[[float], float]]] = {
    "tile_rearranged_factor": ("arrangement of values", math.exp),
    "tile_data_lost_ratio": (NODATA, float),
    "tile_one_value_ratio": (RANGE, float),
    "tile_rescaled_factor": (RANGE, math.exp),
    "tile_class_lost_ratio": ("set of classes", lambda size: 1 - math.exp(-size)),
    "tile_class_new_ratio": ("set of classes", float),
    "tile_shift_factor": (RANGE, lambda size: 2 * math.sinh(size)),
    "tile_spike_factor": (RANGE, lambda size: 2 * math.sinh(size)),
    "tile_spread_factor": (RANGE, math.exp),
}
"""Maps a signal to (its `Odd.what`, a function from its value to the threshold's units)."""
_ByTile = list[tuple[Damage, str]]


def pairs_of(evidence: Evidence) -> list[Pair]:
    reference = evidence.reference.tiles if evidence.reference else ()
    accepted = [past.profile.tiles for past in evidence.recorded.batches]
    return pair_up(evidence.batch.tiles, [reference] if reference else accepted)


def judged(evidence: Evidence, pairs: Sequence[Pair]) -> tuple[Finding, list[Odd]]:
    """Return a finding with the numbers for the ledger, and the offending tiles."""
    anchor = None
    steps = min(len(evidence.recorded.records), RECENT_BATCHES)
    if (oldest := evidence.recorded.oldest) and evidence.recorded.area and steps > 1:
        anchor = evidence.against(oldest.profile, oldest.batch.id, steps)
    damage: dict[Number, _ByTile] = {}

    def numbers(own: Evidence) -> Iterator[Number]:
        for (name, band), found in _damage(
            own, pairs if own is evidence else pairs_of(own)
        ).items():
            damage[number := _number(name, band, found)] = found
            yield number

    every = judge(evidence, numbers, anchor)
    odd = dict[str, Odd]()
    for each in (each for each in every if each.breached):
        for rank, (own, tile) in enumerate(damage[each.number]):
            if replace(each, value=each.number.as_metric(own.size, 0)).breached:
                says = own.says + each.since if rank else finding_of([each]).message
                odd.setdefault(tile, Odd(tile, _SHOWN[own.signal][0], says))
    return finding_of(every), [*odd.values()]


def _damage(evidence: Evidence, pairs: Sequence[Pair]) -> dict[tuple[str, int], _ByTile]:
    """Map (signal, band) to a list of (damage, tile name), worst first."""
    found = defaultdict[tuple[str, int], _ByTile](list)
    limits = evidence.thresholds
    of_tile, own_only = "max_nodata_excess" in limits, "max_nodata_ratio" in limits
    bands = range(max((len(pair.bands) for pair in pairs), default=0))
    for band in bands:
        for change in MosaicBand(pairs, band).changes:
            lost = tile_damage.data_lost(change, of_tile=of_tile, own_only=own_only)
            where = f"in band {band + 1} " if (len(change.pair.now.bands) > 1) else ""
            for own in lost, *tile_damage.of_band(change):
                own = own._replace(says=where + own.says, size=min(own.size, LARGEST_LOGARITHM))
                found[own.signal, min(band, _OWN_HISTORIES)].append((own, change.pair.now.name))
    return {
        (name, band): sorted(found[name, band], key=lambda each: -each[0].size)
        for name in OF_TILES
        for band in bands[: _OWN_HISTORIES + 1]
    }


def _number(name: str, band: int, found: _ByTile) -> Number:
    large = [own.swing for own, _ in found if own.size > OF_TILES[name].amount.default]
    return Number(
        name,
        found[0][0].size if found else 0,
        lambda _: Explanation(found[0][0].says),
        part=str(band + 1),
        swing=min(large, default=0),
        shown=lambda size, _: _SHOWN[name][1](size),
    )
