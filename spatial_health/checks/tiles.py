"""Makes tiles, which are raster or point-cloud files, the offenders of a finding."""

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
    """The tile has "another" of this."""
    says: str


def with_offenders(finding: Finding, tiles: Sequence[Tile], reasons: Mapping[str, str]) -> Finding:
    """`reasons` is by the name of the tile."""

    def mark(rows: Rows) -> Iterator[Mark]:  # each tile's footprint is a chunk of its own
        if reason := reasons.get(rows.chunk.row(0).id or ""):
            yield Mark(rows.indices, reason)

    offenders = [
        Offender(id=tile.name, reason=reasons[tile.name], location=tile.bounds and tile.bounds[:2])
        for tile in [tile for tile in tiles if tile.name in reasons][:MAX_OFFENDERS]
    ]
    marker = chained(mark, finding.marker)
    return replace(finding, counts=Counter(reasons.values()), offenders=offenders, marker=marker)
