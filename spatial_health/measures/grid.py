"""How many rows have their centre in each cell of a grid. It sees every row, however few."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from spatial_health.geo.crs import horizontal
from spatial_health.measures.base import Group, Measure, Query, Request, Table
from spatial_health.measures.packed import Packed, pack, summed, table_of, unpack
from spatial_health.measures.shared_facts import (
    BLOCK_DEGREES,
    BLOCK_UNITS,
    by_unit,
    crs_number,
    like_degrees,
)
from spatial_health.model.base import State
from spatial_health.model.places import Crs
from spatial_health.model.tiles import Tile

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows

MAX_CELLS = 4096
# The finest cells are about 1 km wide. Each level doubles that.
_BLOCKS_ACROSS = 32
_LAYOUT = [("crs", "<u4"), ("column", "<i4"), ("row", "<i4"), ("rows", "<i8")]
_OFFSET = 1 << 21  # more than any column or row number, to pack both into one key


def cell_size(crs: Crs, level: int) -> float:
    return (
        (BLOCK_DEGREES if horizontal(crs).is_geographic else BLOCK_UNITS)
        * _BLOCKS_ACROSS
        * 2.0**level
    )


class Grid(State):
    """The finest level at which no more than `MAX_CELLS` cells are occupied."""

    level: int = 0
    packed: Packed = b""

    @classmethod
    def of(cls, cells: Any, level: int = 0, most: int = MAX_CELLS) -> "Grid":
        more = next((n for n in range(32 - level) if _occupied(cells, n) <= most), 32 - level)
        return cls(level=level + more, packed=pack(summed(_coarser(cells, more))))

    @property
    def cells(self) -> Any:
        return unpack(self.packed, _LAYOUT)

    def merge(self, other: "Grid") -> "Grid":
        import numpy as np

        level = max(self.level, other.level)
        parts = [_coarser(grid.cells, level - grid.level) for grid in (self, other)]
        return Grid.of(np.concatenate(parts), level)


def _occupied(cells: Any, levels: int) -> int:
    """How many there would be at a coarser level. One sort of numbers is far quicker than `summed`."""
    import numpy as np

    column, row = (cells[name].astype(np.int64) >> levels for name in ("column", "row"))
    keys = np.sort((cells["crs"].astype(np.int64) << 44) + column * 2 * _OFFSET + row)
    return int(np.count_nonzero(np.diff(keys))) + 1


def _coarser(cells: Any, levels: int) -> Any:
    columns = [cells["crs"], cells["column"] >> levels, cells["row"] >> levels, cells["rows"]]
    return table_of(_LAYOUT, columns)


def _cells(crs: Crs, keys: Any, rows: Any, level: int) -> Any:
    """From keys of the form (column, row, whether the coordinates are as small as degrees)."""
    small, row, column = keys % 2 == 1, keys // 2 % (2 * _OFFSET), keys // (4 * _OFFSET)
    column, row = column - (_OFFSET >> level), row - (_OFFSET >> level)
    if horizontal(crs).is_geographic:
        column, row, rows = column[small], row[small], rows[small]
    else:  # these lie at the projection's origin
        column[small], row[small] = column[small] >> 31, row[small] >> 31
    return table_of(_LAYOUT, [[crs_number(crs)] * len(rows), column, row, rows])


class _Grid(Measure[Grid]):
    name, state = "grid", Grid

    def of_rows(self, rows: "Rows", request: Request) -> Grid:
        import numpy as np

        grids = []
        for crs, indices in rows.by_crs.items():
            centres = rows.centres[indices[~np.isnan(rows.centres[indices, 0])]]
            small = like_degrees(centres)
            size = np.where(small, BLOCK_DEGREES, BLOCK_UNITS) * _BLOCKS_ACROSS
            column, row = np.floor(centres.T / size).astype(np.int64) + _OFFSET
            keys, counts = np.unique((column * 2 * _OFFSET + row) * 2 + small, return_counts=True)
            grids += [Grid.of(_cells(crs, keys, counts, 0))] if crs.definition else []
        return grids[0] if len(grids) == 1 else self.merged(grids)

    def of_tile(self, tile: Tile, request: Request) -> Grid:
        return self.of_footprint(tile, request)

    def query(self, table: Table) -> Query:
        def key(block: float) -> str:
            scale, small = f"{1 / (block * _BLOCKS_ACROSS)}::float8", block == BLOCK_DEGREES
            start = (_OFFSET * 2 * _OFFSET + _OFFSET) * 2 + small
            return (
                f"floor(x * {scale}) * {4 * _OFFSET}::float8 + floor(y * {scale}) * 2::float8 "
                f"+ {start}::float8"
            )

        cell = f"CASE WHEN x IS NOT NULL THEN {by_unit(key)} END"
        # A level has at least a quarter of the cells of the one below, so this is never too coarse.
        summary = f"""
            SELECT srid, level, array_agg(key) AS keys, array_agg(features) AS features
            FROM (
                SELECT srid, level, sum(features) AS features,
                    ((cell::bigint / {4 * _OFFSET} >> level) * {2 * _OFFSET}
                    + (cell::bigint / 2 % {2 * _OFFSET} >> level)) * 2 + cell::bigint % 2 AS key
                FROM groups, (
                    SELECT floor(log(4, greatest(count(DISTINCT cell) / {MAX_CELLS + 1}, 1)))::int AS level
                    FROM groups
                ) AS coarsening
                WHERE cell IS NOT NULL
                GROUP BY srid, level, key
            ) AS cells
            GROUP BY srid, level"""
        return Query(keys={"srid": "srid", "cell": cell}, summary=summary)

    def of_groups(self, groups: Sequence[Group], table: Table) -> Grid:
        import numpy as np

        return self.merged(
            Grid.of(
                _cells(crs, np.array(g["keys"]), np.array(g["features"]), g["level"]), g["level"]
            )
            for g in groups
            if (crs := table.crs_of(g["srid"])).definition
        )


GRID = _Grid()
