"""A checksum that lets the ledger recognise the same data, in any row order."""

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
    # The float 0 hashes to 0, as a null does here, so XOR in a flag to tell them apart.
    **dict.fromkeys(("float4", "float8"), "(hashfloat8({0}) # ({0} = 0)::int)"),
    # hash_numeric ignores the sign, so XOR that in.
    "numeric": "(hash_numeric({0}) # ({0} < 0 OR {0} = 'NaN')::int)",
    **dict.fromkeys(("timestamp", "timestamptz", "date"), "timestamp_hash({})"),
}
_SPHERICAL = 2**21
"""Added for each row if its edges are great circles: the same vertices are then another shape."""


def _weight(column: Column) -> str:
    return f"{zlib.crc32(column.name.encode()) % 2**20 | 1}::bigint"


def _attributes(table: Table) -> str:
    """SQL for a weighted sum of the hashes of a row's attribute values."""

    def term(column: Column) -> str:
        value = _HASHES.get(column.type, 'hashtext({}::text COLLATE "C")').format(column.stable)
        return f"coalesce({value}, 0) * {_weight(column)}"

    return " + ".join(term(own) for own in table.columns if not own.generated) or "0::bigint"


def _oddities(table: Table) -> str:
    """SQL that is 0 unless a row is a geography, has M without Z, or lacks a generated value.

    PostGIS hashes an M like a Z. Generated values are not hashed, since each load has new ones.
    """
    filled = (own for own in table.columns if own.has_generated_default)
    nulls = (f"({own.sql} IS NULL)::int * {_weight(own)}" for own in filled)
    measured = "CASE ST_Zmflag(:geometry) WHEN 1 THEN 1048576 ELSE 0 END"
    return " + ".join([measured, str(_SPHERICAL * table.spherical), *nulls])


class Checksums(State):
    geometry: int = 0
    content: int = 0
    """Hash of geometries, CRS and attributes. For a tile, the hash of its metadata."""
    added: int = Field(default=0, exclude=True)
    """The part of `content` that older runs did not hash, such as that of masks and palettes."""
    portable: tuple[Callable[[], str], ...] = Field(default=(), exclude=True)
    """One function per layer that computes its fingerprint. Lazy: it is slow and rarely needed."""

    def merge(self, other: "Checksums") -> "Checksums":
        return Checksums(
            geometry=self.geometry + other.geometry,
            content=self.content + other.content,
            added=self.added + other.added,
        )

    @property
    def former(self) -> int:
        """`content` as older runs recorded it. For most data the two are equal."""
        return self.content - self.added


class _Checksum(Measure[Checksums]):
    """Hashes differ by engine, so the same rows have different checksums in a table and a file."""

    name, state, reads_attributes = "checksum", Checksums, True

    def of_rows(self, rows: "Rows", request: Request) -> Checksums:
        import numpy as np

        from spatial_health.common import hashing
        from spatial_health.common.arrow import valid

        def total(hashes: hashing.Hashes) -> int:
            return int(hashing.high_half(hashing.mixed(hashes)).sum())

        shapes = rows.chunk.checksums.astype(np.uint64)
        crs = hashing.shifted_up(hashing.of_name(rows.chunk.crs.definition or rows.chunk.crs.label))
        hashes = rows.attribute_hashes + shapes + crs
        content = former = total(hashes)
        if unread := rows.chunk.formerly_unread:
            former = total(hashing.of_attributes(rows.attributes, len(rows), unread) + shapes + crs)
        content += len(rows) * _SPHERICAL * rows.chunk.spherical
        for name in rows.chunk.generated_columns if rows.attributes is not None else ():
            content += total(hashes[~valid(rows.attributes[name])] + hashing.of_name(name))
        return Checksums(geometry=int(shapes.sum()), content=content, added=content - former)

    def of_tile(self, tile: Tile, request: Request) -> Checksums:
        # Releases are keyed on this hash, so keep it stable: leave out derived band statistics.
        facts = tile.model_dump_json(exclude={"name", "bands"}).encode()
        if any(band.is_packed for band in tile.bands):
            facts += repr([band.packing for band in tile.bands]).encode()
        added = tile.display_checksum
        return Checksums(geometry=tile.checksum, content=zlib.crc32(facts) + added, added=added)

    def query(self, table: Table) -> Query:
        return Query(
            facts={
                "geometry_hash": "geometry_hash(:geometry)",
                "attributes": _attributes(table),
                "oddities": _oddities(table),
            },
            sums={
                "geometry": "geometry_hash",
                "content": "hashint8(attributes + coalesce(geometry_hash, 0) + oddities)",
                "former": "hashint8(attributes + coalesce(geometry_hash, 0))",
            },
        )

    def of_groups(self, groups: Sequence[Group], table: Table) -> Checksums:
        return self.merged(
            Checksums(
                geometry=g["geometry"] or 0, content=g["content"], added=g["content"] - g["former"]
            )
            for g in groups
            if g["features"]
        )


CHECKSUM = _Checksum()
