"""How many features there are, and of which geometry types."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from spatial_health.measures.base import Group, Measure, Query, Request, Table
from spatial_health.model.profile import Counts
from spatial_health.model.tiles import Tile

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows


class _Counts(Measure[Counts]):
    name, state = "counts", Counts

    def of_rows(self, rows: "Rows", request: Request) -> Counts:
        import numpy as np

        from spatial_health.geo.wkb import TYPE_NAMES

        by_code = enumerate(np.bincount(rows.codes).tolist())
        types = {TYPE_NAMES[code]: count for code, count in by_code if code and count}
        return self.merged([Counts(features=len(rows), types=types)])

    def of_tile(self, tile: Tile, request: Request) -> Counts:
        return Counts(features=tile.features, types={tile.kind: 1})

    def query(self, table: Table) -> Query:
        return Query(keys={"type": "type"})

    def of_groups(self, groups: Sequence[Group], table: Table) -> Counts:
        types = {g["type"].removeprefix("ST_"): g["features"] for g in groups if g["type"]}
        return self.merged([Counts(features=sum(g["features"] for g in groups), types=types)])


COUNTS = _Counts()
