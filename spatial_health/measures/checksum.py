"""A hash of the data, by which the ledger knows it again. It ignores the order of the rows."""

import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from spatial_health.measures.base import Group, Measure, Query, Request, Table
from spatial_health.model.base import State
from spatial_health.model.tiles import Tile

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows


class Checksums(State):
    geometry: int = 0

    def merge(self, other: "Checksums") -> "Checksums":
        return Checksums(geometry=self.geometry + other.geometry)


class _Checksum(Measure[Checksums]):
    """Each engine has its own hash, so a table's checksum is not that of the same rows in a file."""

    name, state = "checksum", Checksums

    def of_rows(self, rows: "Rows", request: Request) -> Checksums:
        return Checksums(geometry=sum(map(zlib.crc32, filter(None, rows.chunk.wkb))))

    def of_tile(self, tile: Tile, request: Request) -> Checksums:
        return Checksums(geometry=tile.checksum)

    def query(self, table: Table) -> Query:
        return Query(
            facts={"geometry_hash": "geometry_hash(:geometry)"}, sums={"geometry": "geometry_hash"}
        )

    def of_groups(self, groups: Sequence[Group], table: Table) -> Checksums:
        return self.merged(Checksums(geometry=group["geometry"] or 0) for group in groups)


CHECKSUM = _Checksum()
