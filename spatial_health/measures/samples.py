"""Two samples of about 2,000 rows, each of which picks the same rows in every edition.

A row is picked if a hash of it is among the lowest. `BY_PLACE` hashes the block of about 30 m that
the row lies in, so it keeps neighbours and copies together. `BY_ID` hashes the row's id, so it
follows a row that moves; without an id it hashes the row's place and attributes.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from spatial_health.common.names import find_column
from spatial_health.measures.base import Group, Measure, Query, Request, Table
from spatial_health.measures.packed import Packed, pack, summed, table_of, unpack
from spatial_health.measures.shared_facts import (
    BLOCK_HASH,
    SIZE_FACTS,
    WELL_FORMED,
    attribute_facts,
    block_hashes,
    crs_number,
)
from spatial_health.model.base import State
from spatial_health.model.tiles import Tile

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows

SAMPLE_ROWS = 2000
MOST_DECIMALS = 7
_MAX_ENTRIES = 2500
_HASHES = 1 << 32
_LAYOUT = [
    ("hash", "<u4"),
    ("crs", "<u4"),
    ("x", "<f8"),
    ("y", "<f8"),
    ("size", "<f4"),
    ("vertices", "<u4"),
    ("decimals", "i1"),
    ("attributes", "<u4"),
    ("rows", "<i8"),
]


def _cutoff(rows: int) -> float:
    return min(1, SAMPLE_ROWS / max(rows, 1)) * _HASHES


class Sample(State):
    rows: int = 0
    """How many it was drawn from."""
    id_column: str | None = None
    packed: Packed = b""

    @classmethod
    def of(cls, entries: Any, rows: int, id_column: str | None) -> "Sample":
        kept = summed(entries[entries["hash"] < _cutoff(rows)])[:_MAX_ENTRIES]
        return cls(rows=rows, id_column=id_column if rows else None, packed=pack(kept))

    @property
    def entries(self) -> Any:
        """By hash. `x` and `y` are the centre of a row's box, and `rows` counts exact copies."""
        return unpack(self.packed, _LAYOUT)

    @property
    def rate(self) -> float:
        """The share of all hashes for which it has every row. 1 if it is the whole batch."""
        entries = self.entries
        limit = entries["hash"][-1] if len(entries) == _MAX_ENTRIES else _cutoff(self.rows)
        return float(limit) / _HASHES

    def at_rate(self, rate: float) -> Any:
        entries = self.entries
        return entries[entries["hash"] < rate * _HASHES]

    def merge(self, other: "Sample") -> "Sample":
        import numpy as np

        entries = np.concatenate([self.entries, other.entries])
        return Sample.of(entries, self.rows + other.rows, self.id_column or other.id_column)


def _decimals(xmin: Any, ymin: Any) -> Any:
    """How many it takes to write both. Negative for whole tens, hundreds and thousands."""
    import numpy as np

    found = np.full(len(xmin), MOST_DECIMALS)
    for decimals in range(MOST_DECIMALS - 1, -4, -1):
        with np.errstate(all="ignore"):
            off = [np.abs(np.round(axis, decimals) - axis) for axis in (xmin, ymin)]
        found[np.maximum(*off) < 1e-10] = decimals
    return found


def _entries(
    hashes: Any,
    crs: Any,
    centres: Any,
    corners: Any,
    sizes: Any,
    vertices: Any,
    attributes: Any,
    rows: Any,
) -> Any:
    columns = [
        hashes,
        crs,
        *(centres.T + 0.0),
        sizes,
        vertices,
        _decimals(*corners.T),
        attributes,
        rows,
    ]
    return table_of(_LAYOUT, columns)


class _Sampler(Measure[Sample]):
    state, reads_attributes = Sample, True

    @abstractmethod
    def _hashes(self, rows: "Rows", centres: Any, id_column: str | None) -> Any:
        """For each row. -1 for one that is never picked."""

    @abstractmethod
    def _hash_sql(self, table: Table) -> tuple[dict[str, str], str]:
        """The facts that it needs, and the hash."""

    def _id_column(self, wanted: str | None, columns: Sequence[str]) -> str | None:
        return None

    def of_rows(self, rows: "Rows", request: Request) -> Sample:
        import numpy as np

        from spatial_health.common import hashing

        columns = rows.attributes.schema.names if rows.attributes is not None else []
        id_column = self._id_column(request.id_column, columns)
        hashes = self._hashes(rows, np.nan_to_num(rows.centres), id_column)
        # The batch has at least the rows so far, so a higher hash could not stay in its sample.
        cutoff = _cutoff(len(rows) + (rows.chunk.row(0).position if len(rows) else 0))
        at = np.flatnonzero((hashes >= 0) & (hashes < cutoff) & ~np.isnan(rows.centres[:, 0]))
        systems = np.zeros(len(rows), dtype=np.uint32)
        for crs, indices in rows.by_crs.items():
            systems[indices] = crs_number(crs)
        attributes = 0 if id_column else hashing.of_integers(rows.attribute_hashes[at])
        entries = _entries(
            hashes[at],
            systems[at],
            rows.centres[at],
            rows.bounds[at, :2],
            rows.sizes[at],
            rows.vertices[at],
            attributes,
            1,
        )
        return Sample.of(entries, len(rows), id_column)

    def of_tile(self, tile: Tile, request: Request) -> Sample:
        return self.of_footprint(tile, request)

    def query(self, table: Table) -> Query:
        facts, signed = self._hash_sql(table)
        hashed = f"({signed} & {_HASHES - 1})"
        keyed = self._id_column(table.id_column, [column.name for column in table.columns])
        measured = f"{WELL_FORMED} AND size IS NOT NULL"
        entry = (
            f"ARRAY[{hashed}, srid, x, y, xmin, ymin, CASE WHEN {measured} THEN size ELSE 0 END, "
            f"CASE WHEN {measured} THEN vertices ELSE 0 END, "
            f"{0 if keyed else f'hashint8(attributes) & {_HASHES - 1}'}]::float8[]"
        )
        limit = SAMPLE_ROWS * _HASHES
        picked = f"{hashed} * rows_so_far::float8 < {limit}::float8 AND x IS NOT NULL"
        return Query(
            facts=SIZE_FACTS | attribute_facts(table) | facts,
            derived=BLOCK_HASH,
            keys={"entry": f"CASE WHEN {picked} THEN {entry} END"},
            summary=f"""
                SELECT total, (
                    SELECT json_agg(entry || features::float8) FROM (
                        SELECT * FROM groups WHERE entry[1] * total < {limit}
                        ORDER BY entry LIMIT {2 * _MAX_ENTRIES}
                    ) AS lowest
                ) AS entries
                FROM (SELECT sum(features)::bigint AS total FROM groups) AS counted""",
        )

    def of_groups(self, groups: Sequence[Group], table: Table) -> Sample:
        import numpy as np

        (group,) = groups
        if not group["total"]:
            return Sample()
        found = np.array(group["entries"] or [], dtype=float).reshape(-1, 10)
        hashes, srids, *_, sizes, vertices, attributes, rows = found.T
        systems = [crs_number(table.crs_of(int(srid))) for srid in np.unique(srids)]
        numbers = np.array(systems)[np.unique(srids, return_inverse=True)[1]]
        entries = _entries(
            hashes, numbers, found[:, 2:4], found[:, 4:6], sizes, vertices, attributes, rows
        )
        id_column = self._id_column(table.id_column, [column.name for column in table.columns])
        return Sample.of(entries, group["total"], id_column)


class _ByPlace(_Sampler):
    name = "sample_by_place"

    def _hashes(self, rows: "Rows", centres: Any, id_column: str | None) -> Any:
        return block_hashes(centres)

    def _hash_sql(self, table: Table) -> tuple[dict[str, str], str]:
        return {}, "block_hash"


class _ById(_Sampler):
    name = "sample_by_id"

    def _id_column(self, wanted: str | None, columns: Sequence[str]) -> str | None:
        return find_column(wanted, columns)

    def _hashes(self, rows: "Rows", centres: Any, id_column: str | None) -> Any:
        import numpy as np

        from spatial_health.common import hashing
        from spatial_health.measures.columns import filled

        if id_column is None:
            return hashing.of_integers(rows.attribute_hashes + block_hashes(centres).view(np.int32))
        ids = hashing.plain(rows.attributes.column(rows.attributes.schema.names.index(id_column)))
        return np.where(filled(ids), hashing.of_ids(ids).astype(np.int64), -1)

    def _hash_sql(self, table: Table) -> tuple[dict[str, str], str]:
        by_name = {column.name: column.sql for column in table.columns}
        if name := find_column(table.id_column, list(by_name)):
            return {
                "id_hash": f"""hashtext(nullif({by_name[name]}::text COLLATE "C", ''))"""
            }, "id_hash"
        return {}, "hashint8(attributes + block_hash)"


BY_PLACE, BY_ID = _ByPlace(), _ById()
