"""Is a raster or point-cloud tile unlike the others or its earlier edition, on top of another, or missing?"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from pydantic import Field

from spatial_health.checks.base import Check, Finding, Thresholds
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.signals import advice, learned
from spatial_health.checks.tiles import mark_tiles, tile_offender
from spatial_health.common.wording import first_few, plural
from spatial_health.compare.mosaic import Mosaic, inner_points
from spatial_health.compare.tile_values import odd_nodata, odd_values
from spatial_health.geo import geodesy
from spatial_health.geo.crs import same, transformer
from spatial_health.model.report import Cause, CauseKind, Measurement
from spatial_health.model.rows import MAX_OFFENDERS
from spatial_health.model.tiles import UNDECLARED, Tile

_METRIC = "gis.spatial.tile_fault_count"
_STORAGE_TRAITS = ("data type", "nodata value")


class Limits(Thresholds):
    max_value_excess: float = Field(
        2.0, ge=0, description="tiles: how far values may pass the others' range, in spans of it"
    )
    max_nodata_excess: float = Field(
        0.5, ge=0, description="tiles: share of nodata allowed above that of all others"
    )
    max_tile_scale_factor: float | None = learned(
        "tiles: how many times larger or smaller the values, or their spread, may get", _METRIC
    )
    max_tile_rearranged_factor: float | None = learned(
        "tiles: how many times better a tile may fit the earlier one once that is mirrored or swapped",
        _METRIC,
    )
    max_tile_one_value_ratio: float | None = learned(
        "tiles: share of the varied values that may turn into one value, such as 0", _METRIC
    )
    max_tile_class_new_ratio: float | None = learned(
        "tiles: share of a raster that may have classes between its earlier ones", _METRIC
    )
    max_tile_class_lost_ratio: float | None = learned(
        "tiles: share of a class that may be lost", _METRIC
    )


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    tiles, snapshot = evidence.batch.tiles, evidence.load == "snapshot"
    if not tiles:
        return Finding.not_evaluated("only for tiles")
    reference = evidence.reference.tiles if evidence.reference and snapshot else ()
    accepted = [tile for past in evidence.recorded.batches for tile in past.profile.tiles]
    earlier = [tile for tile in reference or accepted if tile.kind == tiles[0].kind]
    from spatial_health.checks import tile_changes  # loads numpy, which a table need not

    changes = tile_changes.judged(evidence)
    if len(tiles) + len(earlier) < 2 and not changes.pairs:
        return Finding.not_evaluated("there is no other tile to compare with")

    by_name = {tile.name: tile for tile in tiles}
    paired = {pair.now.name for pair in changes.pairs}
    repacked = {pair.now.name for pair in changes.pairs if pair.repacked}
    odd = [
        *_odd_traits(tiles, earlier, repacked),
        *changes.odd,
        *(found for found in _odd_contents(evidence, earlier, limits) if found[0] not in paired),
    ]
    on_top = _on_top(tiles, reference)
    missing = _missing(tiles, reference) if snapshot else []
    found: dict[CauseKind, list[str]] = {
        "odd_tile": [f"{name} has {detail}" for name, _, detail in odd],
        "tile_repeated": [f"{name} lies on top of {other}" for name, other in on_top],
        "tile_missing": missing,
    }
    reasons = {name: "on top of another tile" for name, _ in on_top} | {
        name: f"another {what}" for name, what, _ in reversed(odd)
    }
    faults = [fault for listed in found.values() for fault in listed]
    summary = first_few(faults, 3, "; ") or f"no odd one among {plural(len(tiles), 'tile')}"
    origin = "the reference" if reference else "the accepted tiles" if earlier else "each other"
    if paired or earlier:
        origin += f"; {len(paired):,} of {len(tiles):,} with an earlier tile at the same place"
    causes = [
        Cause(kind=kind, message=f"{listed[0]}. {advice(kind)}")
        for kind, listed in found.items()
        if listed
    ]
    return replace(
        changes.remembered,
        message=f"{summary} (compared with {origin})",
        measurements=[Measurement(metric=_METRIC, value=len(faults), maximum=0, additive=True)],
        counts=Counter(reasons.values()),
        offenders=[
            tile_offender(by_name[name], why)
            for name, why in sorted(reasons.items())[:MAX_OFFENDERS]
        ],
        causes=causes,
        marker=mark_tiles(reasons),
        next_step=advice(causes[0].kind) if causes else None,
    )


def _alike(one: str | float, other: str | float) -> bool:
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    return math.isclose(one, other, rel_tol=0.01)


def _odd_traits(
    tiles: Sequence[Tile], earlier: Sequence[Tile], repacked: Collection[str]
) -> Iterator[tuple[str, str, str]]:
    """What was accepted before is usual; without that, what most tiles have.

    A tile with a new scale or offset may be stored in another way: its real values are judged.
    """
    for trait in dict.fromkeys(name for tile in tiles for name in tile.traits):
        # A pixel's size is in the units of its CRS.
        peers = [t for t in earlier if trait != "pixel size" or same(t.crs, tiles[0].crs)]
        known = Counter(tile.traits[trait] for tile in peers if trait in tile.traits)
        own = Counter(tile.traits[trait] for tile in tiles if trait in tile.traits)
        usual = [value for value, _ in known.most_common() or own.most_common(1)]
        odd = {value for value in own if not any(_alike(value, other) for other in usual)}
        if len(own) == 1 and [UNDECLARED] in ([*own], usual):
            continue  # all tiles have begun or ceased to declare it, which changes no value
        for tile in (tile for tile in tiles if tile.traits.get(trait) in odd):
            if trait in _STORAGE_TRAITS and tile.name in repacked:
                continue
            found, expected = (
                v if isinstance(v, str) else f"{v:.6g}" for v in (tile.traits[trait], usual[0])
            )
            yield tile.name, trait, f"the {trait} {found}, not {expected}"


def _odd_contents(
    evidence: Evidence, earlier: Sequence[Tile], limits: Limits
) -> Iterator[tuple[str, str, str]]:
    compared = evidence.batch.tiles, earlier
    found = {"range of values": odd_values(*compared, limits.max_value_excess)}
    if "max_nodata_ratio" not in evidence.thresholds:
        found["share of nodata"] = odd_nodata(*compared, limits.max_nodata_excess)
    for what, odd in found.items():
        first_said = {tile.name: detail for tile, detail in reversed([*odd])}
        yield from ((name, what, detail) for name, detail in sorted(first_said.items()))


def _mosaic(tiles: Sequence[Tile]) -> Mosaic:
    return Mosaic([tile for tile in tiles if tile.crs.definition and same(tile.crs, tiles[0].crs)])


def _on_top(tiles: Sequence[Tile], reference: Sequence[Tile]) -> list[tuple[str, str]]:
    """Where half of the tiles or more lie on others, they are a series in time or by band."""
    found = list(_mosaic(tiles).on_top())
    if not reference:
        return found if 2 * len(found) < len(tiles) else []
    usual = len(list(_mosaic(reference).on_top())) * max(1, len(tiles) / len(reference))
    return found if len(found) > usual else []


def _missing(tiles: Sequence[Tile], reference: Sequence[Tile]) -> list[str]:
    mosaic, crs = _mosaic(tiles), tiles[0].crs
    if not (crs.definition and mosaic.boxes):
        return []
    if not reference:
        places = (geodesy.lon_lat(crs, hole) for hole in sorted(mosaic.holes()))
        return [
            f"there is no tile at {geodesy.place_name(*place)}, but one on each side"
            for place in places
            if place
        ]
    missing = []
    for tile in reference:
        if tile.bounds and tile.crs.definition and (project := transformer(tile.crs, crs)):
            places = (project.transform(*place) for place in inner_points(tile.bounds))
            if not all(math.isfinite(x + y) and mosaic.at((x, y)) for x, y in places):
                missing.append(f"no tile covers the reference's {tile.name}")
    return missing


CHECK = Check("consistency", [], Limits, evaluate)
