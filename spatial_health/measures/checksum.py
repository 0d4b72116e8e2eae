"""A hash of the data, by which the ledger knows it again. It ignores the order of the rows."""

import zlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pydantic import Field

from spatial_health.measures.base import Column, Group, Measure, Query, Request, Table
from spatial_health.model.base import State
from spatial_health.model.tiles import Tile

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows

_HASHES = {
    **dict.fromkeys(("int2", "int4", "int8"), "hashint8({})"),
    # The hash of 0 is 0, which stands for a null here.
    **dict.fromkeys(("float4", "float8"), "(hashfloat8({0}) # ({0} = 0)::int)"),
    # Nor does this one look at the sign.
    "numeric": "(hash_numeric({0}) # ({0} < 0 OR {0} = 'NaN')::int)",
    **dict.fromkeys(("timestamp", "timestamptz", "date"), "timestamp_hash({})"),
}


def _attribute_facts(table: Table) -> dict[str, str]:
    """`attributes` is a number that stands for all of a row's."""

    def term(column: Column) -> str:
        value = _HASHES.get(column.type, 'hashtext({}::text COLLATE "C")').format(column.stable)
        return f"coalesce({value}, 0) * {zlib.crc32(column.name.encode()) % 2**20 | 1}::bigint"

    terms = [term(column) for column in table.columns if not column.generated]
    return {"attributes": " + ".join(terms) or "0::bigint"}


class Checksums(State):
    geometry: int = 0
    content: int = 0
    """Of each geometry together with its CRS and attributes; of a tile, with its georeferencing."""
    portable: tuple[Callable[[], str], ...] = Field(default=(), exclude=True)
    """Gives the fingerprint of each layer. That takes a while, and few runs need it."""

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

        shapes = rows.chunk.checksums.astype(np.uint64)
        crs = hashing.of_name(rows.chunk.crs.definition or rows.chunk.crs.label) << np.uint64(32)
        content = (hashing.mixed(rows.attribute_hashes + shapes + crs) >> np.uint64(32)).sum()
        return Checksums(geometry=int(shapes.sum()), content=int(content))

    def of_tile(self, tile: Tile, request: Request) -> Checksums:
        # Releases are stored under this hash, so it leaves out what follows from the stored values.
        facts = tile.model_dump_json(exclude={"name", "bands"}).encode()
        if any(band.is_packed for band in tile.bands):
            facts += repr([band.packing for band in tile.bands]).encode()
        return Checksums(geometry=tile.checksum, content=zlib.crc32(facts))

    def query(self, table: Table) -> Query:
        return Query(
            facts={"geometry_hash": "geometry_hash(:geometry)", **_attribute_facts(table)},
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
