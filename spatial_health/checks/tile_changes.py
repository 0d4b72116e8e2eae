"""The part of the `consistency` check that compares each tile with the earlier tile at its place.

Each number is the worst tile's value, so limits are learned from the worst tile of each batch.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from spatial_health.checks.base import Finding
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.findings import finding_of
from spatial_health.checks.history import RECENT_BATCHES
from spatial_health.checks.limits import LARGEST_LOGARITHM
from spatial_health.checks.numbers import Explanation, Number, judge
from spatial_health.checks.signals import OF_TILES
from spatial_health.checks.tiles import NODATA, RANGE, Odd
from spatial_health.checks.values_shown import examples
from spatial_health.compare import tile_damage
from spatial_health.compare.tile_damage import Damage
from spatial_health.compare.tile_pairs import PairedTiles, pair_up

_OWN_HISTORIES = 16
"""The first 16 bands each learn their own limits. All further bands share one history."""
_SHOWN: dict[str, tuple[str, Callable[[float], float]]] = {
    "tile_rearranged_factor": ("arrangement of values", math.exp),
    "tile_data_lost_ratio": (NODATA, float),
    "tile_one_value_ratio": (RANGE, float),
    "tile_damaged_ratio": ("set of values", float),
    "tile_rescaled_factor": (RANGE, math.exp),
    "tile_class_lost_ratio": ("set of classes", lambda size: 1 - math.exp(-size)),
    "tile_class_new_ratio": ("set of classes", float),
    "tile_shift_factor": (RANGE, lambda size: 2 * math.sinh(size)),
    "tile_spike_factor": (RANGE, lambda size: 2 * math.sinh(size)),
    "tile_spread_factor": (RANGE, math.exp),
}
"""Maps a signal to (its `Odd.what`, a function from its value to the threshold's units)."""
_STATED_BY = {
    **dict.fromkeys(("factor", "formula"), "max_tile_scale_factor"),
    **dict.fromkeys(("merged", "fewer", "zero"), "max_tile_one_value_ratio"),
    "permuted": "max_tile_rearranged_factor",
    "recoded": "max_tile_class_lost_ratio",
}
"""Maps a pattern to the threshold that decides on such a change instead, if the user has set it."""
_ByTile = list[tuple[Damage, str]]


def paired_tiles(evidence: Evidence) -> PairedTiles:
    earlier = [past.profile for past in evidence.recorded.batches]
    if evidence.reference and evidence.reference.tiles:
        earlier = [evidence.reference]
    pairs = pair_up(evidence.batch.tiles, [own.tiles for own in earlier])
    return PairedTiles(pairs, [evidence.batch, *earlier])


def judged(evidence: Evidence, tiles: PairedTiles) -> tuple[Finding, list[Odd]]:
    """Return a finding with the numbers for the ledger, and the offending tiles."""
    anchor = None
    steps = min(len(evidence.recorded.records), RECENT_BATCHES)
    if (oldest := evidence.recorded.oldest) and evidence.recorded.area and steps > 1:
        anchor = evidence.against(oldest.profile, oldest.batch.id, steps)
    damage: dict[Number, _ByTile] = {}

    def numbers(own: Evidence) -> Iterator[Number]:
        for key, found in _damage(own, tiles if own is evidence else paired_tiles(own)).items():
            damage[number := _number(*key, found)] = found
            yield number

    every = judge(evidence, numbers, anchor)
    odd = dict[str, Odd]()
    for each in (each for each in every if each.breached):
        for rank, (own, tile) in enumerate(damage[each.number]):
            if replace(each, value=each.number.as_metric(own.size, 0)).breached:
                says = own.says + each.since if rank else finding_of([each]).message
                odd.setdefault(tile, Odd(tile, _SHOWN[own.signal][0], says))
    return finding_of(every), [*odd.values()]


def _damage(evidence: Evidence, tiles: PairedTiles) -> dict[tuple[str, str], _ByTile]:
    """Map (signal, part) to a list of (damage, tile name), worst first."""
    limits = evidence.thresholds
    of_tile, own_only = "max_nodata_excess" in limits, "max_nodata_ratio" in limits
    bands = min(max((len(pair.bands) for pair in tiles.pairs), default=0), _OWN_HISTORIES + 1)
    found = defaultdict[tuple[str, str], _ByTile](list)
    found |= {(name, str(band + 1)): [] for name in OF_TILES for band in range(bands)}
    for change in tiles.changes():
        lost = tile_damage.data_lost(change, of_tile=of_tile, own_only=own_only)
        band = change.name_of(change.number)
        for own in lost, *tile_damage.of_band(change):
            if _STATED_BY.get(own.pattern) in limits and own.signal == tile_damage.DAMAGED:
                continue
            has_others = change.number or not (change.is_cloud or len(change.pair.bands) == 1)
            says = f"in {band} {own.says}" if has_others and not own.pattern else own.says
            part = f"{min(change.number, _OWN_HISTORIES) + 1}"
            part += f" {own.pattern}" * (own.signal == tile_damage.DAMAGED)
            own = own._replace(says=says, size=min(own.size, LARGEST_LOGARITHM))
            found[own.signal, part].append((own, change.pair.now.name))
    in_order = sorted(found, key=lambda key: [*OF_TILES].index(key[0]))
    return {key: sorted(found[key], key=lambda each: -each[0].size) for key in in_order}


def _number(name: str, part: str, found: _ByTile) -> Number:
    def explain(typical: float) -> Explanation:
        worst, tile = found[0]
        shown = examples(tile, *worst.examples) if worst.examples else ()
        return Explanation(worst.says, examples=shown)

    large = [own.swing for own, _ in found if own.size > OF_TILES[name].amount.default]
    return Number(
        name,
        found[0][0].size if found else 0,
        explain,
        part,
        swing=min(large, default=0),
        shown=lambda size, _: _SHOWN[name][1](size),
    )
