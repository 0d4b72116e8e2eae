"""A hash of the data, by which the ledger knows it again. It ignores the order of the rows."""

import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from spatial_health.measures.base import Group, Measure, Query, Request, Table
from spatial_health.measures.shared_facts import attribute_facts
from spatial_health.model.base import State
from spatial_health.model.tiles import Tile

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows


class Checksums(State):
    geometry: int = 0
    content: int = 0
    """Of each geometry together with its attributes; of a tile, with its georeferencing."""

    def merge(self, other: "Checksums") -> "Checksums":
        return Checksums(
            geometry=self.geometry + other.geometry, content=self.content + other.content
        )


class _Checksum(Measure[Checksums]):
    """Each engine has its own hash, so a table's checksum is not that of the same rows in a file."""

    name, state, reads_attributes = "checksum", Checksums, True

    def of_rows(self, rows: "Rows", request: Request) -> Checksums:
        import numpy as np

        from spatial_health.common import hashing

        shapes = np.array(
            [zlib.crc32(wkb or b"") for wkb in rows.chunk.wkb.tolist()], dtype=np.int64
        )
        content = hashing.of_integers(rows.attribute_hashes + shapes).sum(dtype=np.int64)
        return Checksums(geometry=int(shapes.sum()), content=int(content))

    def of_tile(self, tile: Tile, request: Request) -> Checksums:
        facts = tile.model_dump_json(exclude={"name"}).encode()
        return Checksums(geometry=tile.checksum, content=zlib.crc32(facts))

    def query(self, table: Table) -> Query:
        return Query(
            facts={"geometry_hash": "geometry_hash(:geometry)", **attribute_facts(table)},
            sums={
                "geometry": "geometry_hash",
                "content": "hashint8(attributes + coalesce(geometry_hash, 0))",
            },
        )

    def of_groups(self, groups: Sequence[Group], table: Table) -> Checksums:
        return self.merged(
            Checksums(geometry=g["geometry"] or 0, content=g["content"]) for g in groups
        )


CHECKSUM = _Checksum()
