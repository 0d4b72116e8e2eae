"""The `consistency` check: finds raster or point-cloud tiles that are odd, stacked or missing."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from spatial_health.checks import tile_changes
from spatial_health.checks.base import Check, Finding, count_of
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.signals import advice
from spatial_health.checks.tile_traits import with_implied_traits
from spatial_health.checks.tiles import NODATA, RANGE, Odd, with_offenders
from spatial_health.common.wording import EXAMPLES, first_few, plural
from spatial_health.compare.constants import TOLERANCE
from spatial_health.compare.mosaic import Mosaic
from spatial_health.compare.tile_pairs import Pair
from spatial_health.compare.tile_values import from_to, odd_nodata, odd_values
from spatial_health.geo import geodesy
from spatial_health.geo.crs import same
from spatial_health.model.report import Cause, CauseKind
from spatial_health.model.tiles import UNDECLARED, Tile

_STORAGE_TRAITS = ("data type", "nodata value")


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    tiles = evidence.batch.tiles
    snapshot = evidence.load == "snapshot"
    if not tiles:
        return Finding.not_evaluated("only for tiles")
    reference = evidence.reference.tiles if evidence.reference and snapshot else ()
    accepted = [tile for past in evidence.recorded.batches for tile in past.profile.tiles]
    earlier = [tile for tile in reference or accepted if tile.kind == tiles[0].kind]
    paired_tiles = tile_changes.paired_tiles(evidence)
    pairs = paired_tiles.pairs
    if len(tiles) + len(earlier) < 2 and not pairs:
        return Finding.not_evaluated("there is no other tile to compare with")

    learned, changed = tile_changes.judged(evidence, paired_tiles)
    paired = {pair.now.name for pair in pairs}
    repacked = {p.now.name for p in pairs if any(a.packing != b.packing for a, b in p.bands)}
    unpacked = {odd.name: odd for pair in pairs for odd in _unpacked(pair)}
    odd = [
        *_odd_traits(tiles, earlier, repacked),
        *({own.name: own for own in changed} | unpacked).values(),
        *(own for own in _odd_contents(evidence, earlier, limits) if own.name not in paired),
    ]
    mosaic = Mosaic(tiles if tiles[0].crs.definition else (), tiles[0].crs)
    on_top = _on_top(mosaic, len(tiles), reference)
    found: dict[CauseKind, list[str]] = {
        "odd_tile": [f"{own.name} has {own.says}" for own in odd],
        "tile_repeated": [f"{tile.name} lies on top of {other.name}" for tile, other in on_top],
        "tile_missing": [*_missing(mosaic, reference)] if snapshot and mosaic.boxes else [],
    }
    faults = [fault for listed in found.values() for fault in listed]
    summary = first_few(faults, EXAMPLES, "; ") or f"no odd one among {plural(len(tiles), 'tile')}"
    origin = "the reference" if reference else "the accepted tiles" if earlier else "each other"
    if paired or earlier:
        origin += f"; {len(paired):,} of {len(tiles):,} with an earlier tile at the same place"
    causes = [Cause(kind=k, message=f"{own[0]}. {advice(k)}") for k, own in found.items() if own]
    finding = replace(
        learned,
        message=f"{summary} (compared with {origin})",
        measurements=[count_of("tile_fault", len(faults))],
        causes=causes,
        warnings=[*_not_compared(paired_tiles.without_cells)],
        next_step=advice(causes[0].kind) if causes else None,
    )
    reasons = {tile.name: "on top of another tile" for tile, _ in on_top}
    reasons |= {own.name: f"another {own.what}" for own in reversed(odd)}
    return with_offenders(finding, tiles, reasons)


def _not_compared(names: Collection[str]) -> Iterator[str]:
    if names:
        yield (
            f"only the range, classes and nodata of {first_few(sorted(names))} were compared, "
            "since the earlier values are private or were not kept"
        )


def _alike(one: str | float, other: str | float) -> bool:
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    return math.isclose(one, other, rel_tol=TOLERANCE)


def _odd_traits(
    tiles: Sequence[Tile], earlier: Sequence[Tile], repacked: Collection[str]
) -> Iterator[Odd]:
    """Find tiles whose metadata differs from the earlier tiles', or else from the most common.

    `repacked` tiles have a new scale or offset, so their data type and nodata value may change.
    """
    tiles, earlier = ([*map(with_implied_traits, some)] for some in (tiles, earlier))
    for trait in dict.fromkeys(name for tile in tiles for name in tile.traits):
        # Pixel sizes are in CRS units, so they are comparable only within one CRS.
        peers = [t for t in earlier if trait != "pixel size" or same(t.crs, tiles[0].crs)]
        known, own = (
            Counter(t.traits[trait] for t in ts if trait in t.traits) for ts in (peers, tiles)
        )
        usual = [value for value, _ in known.most_common() or own.most_common(1)]
        odd = {value for value in own if not any(_alike(value, other) for other in usual)}
        if len(own) == 1 and [UNDECLARED] in ([*own], usual):
            continue  # all tiles started or stopped declaring the trait, which changes no value
        for tile in (tile for tile in tiles if tile.traits.get(trait) in odd):
            now, then = (
                v if isinstance(v, str) else f"{v:g}" for v in (tile.traits[trait], usual[0])
            )
            if not (trait in _STORAGE_TRAITS and tile.name in repacked):
                yield Odd(tile.name, trait, f"the {trait} {now}, not {then}")


def _unpacked(pair: Pair) -> Iterator[Odd]:
    """Find bands that lost their scale or offset: reapplying it would restore their range."""
    for now, then in pair.bands:
        lost = {"scale": now.scale == 1 != then.scale, "offset": now.offset == 0 != then.offset}
        if any(lost.values()) and now.scale and now.value_range and then.value_range:
            stored = [(end - now.offset) / now.scale for end in now.value_range]
            undone = sorted(end * then.scale + then.offset for end in stored)
            if 2 * math.dist(undone, then.value_range) < math.dist(
                now.value_range, then.value_range
            ):
                what = " and ".join(f"{n} of {getattr(then, n):g}" for n in lost if lost[n])
                says = f"lost its {what}: it has values {from_to(now.value_range)}, and had them"
                yield Odd(pair.now.name, RANGE, f"{says} {from_to(then.value_range)}")


def _odd_contents(evidence: Evidence, earlier: Sequence[Tile], limits: Limits) -> Iterator[Odd]:
    compared = evidence.batch.tiles, earlier
    found = {RANGE: odd_values(*compared, limits.max_value_excess)}
    if "max_nodata_ratio" not in evidence.thresholds:
        found[NODATA] = odd_nodata(*compared, limits.max_nodata_excess)
    for what, odd in found.items():
        yield from sorted({tile.name: Odd(tile.name, what, says) for tile, says in odd}.values())


def _on_top(mosaic: Mosaic, count: int, reference: Sequence[Tile]) -> list[tuple[Tile, Tile]]:
    """Pairs of stacked tiles, unless stacking is normal here, as in a time series or band files."""
    found = [*mosaic.on_top()]
    if not reference:
        return found if 2 * len(found) < count else []
    usual = len([*Mosaic(reference, reference[0].crs).on_top()]) * max(1, count / len(reference))
    return found if len(found) > usual else []


def _missing(mosaic: Mosaic, reference: Sequence[Tile]) -> Iterator[str]:
    for hole in () if reference else sorted(mosaic.holes()):
        if place := geodesy.lon_lat(mosaic.crs, hole):
            yield f"there is no tile at {geodesy.place_name(*place)}, but one on each side"
    for tile in reference:
        if tile.bounds and tile.crs.definition and not mosaic.covers(tile.bounds, tile.crs):
            yield f"no tile covers the reference's {tile.name}"


CHECK = Check("consistency", [], Limits, evaluate)
