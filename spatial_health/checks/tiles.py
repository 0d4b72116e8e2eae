"""Reports tiles (raster or point-cloud files) as the offenders of a finding."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from spatial_health.checks.base import Finding, Mark, chained
from spatial_health.geo.rows import Rows
from spatial_health.model.rows import MAX_OFFENDERS, Offender
from spatial_health.model.tiles import Tile

RANGE, NODATA = "range of values", "share of nodata"


class Odd(NamedTuple):
    name: str
    what: str
    """The property that differs, such as "pixel size". The reason shown is "another <what>"."""
    says: str


def with_offenders(finding: Finding, tiles: Sequence[Tile], reasons: Mapping[str, str]) -> Finding:
    """Add tiles to the offenders of `finding`. `reasons` maps a tile's name to its reason."""

    def mark(rows: Rows) -> Iterator[Mark]:  # each chunk is one tile's footprint
        if reason := reasons.get(rows.chunk.row(0).id or ""):
            yield Mark(rows.indices, reason)

    offenders = [
        Offender(id=tile.name, reason=reasons[tile.name], location=tile.bounds and tile.bounds[:2])
        for tile in [tile for tile in tiles if tile.name in reasons][:MAX_OFFENDERS]
    ]
    return replace(
        finding,
        counts=Counter(reasons.values()) + Counter(finding.counts),
        offenders=[*offenders, *finding.offenders][:MAX_OFFENDERS],
        marker=chained(mark, finding.marker),
    )
