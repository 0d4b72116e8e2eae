"""How much there is of the geometries: their vertices, length and area, in CRS units."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from spatial_health.measures.base import Group, Measure, Query, Request, Table
from spatial_health.measures.shared_facts import SIZE_FACTS, WELL_FORMED
from spatial_health.model.base import State

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows

_LARGEST = 1e30  # far above any real size, and far below what would overflow a sum


class Sizes(State):
    """Of points, lines and polygons that are well formed and lie on Earth."""

    vertices: int = 0
    length: float = 0
    area: float = 0
    largest_area: float = 0

    def merge(self, other: "Sizes") -> "Sizes":
        return Sizes(
            vertices=self.vertices + other.vertices,
            length=self.length + other.length,
            area=self.area + other.area,
            largest_area=max(self.largest_area, other.largest_area),
        )


class _Sizes(Measure[Sizes]):
    name, state = "sizes", Sizes

    def of_rows(self, rows: "Rows", request: Request) -> Sizes:
        import numpy as np

        placed = ~np.isnan(rows.centres[:, 0]) & (rows.sizes < _LARGEST)
        areas = rows.sizes[placed & (rows.codes % 3 == 0)]
        return Sizes(
            vertices=int(rows.vertices[placed].sum()),
            length=float(rows.sizes[placed & (rows.codes % 3 == 2)].sum()),
            area=float(areas.sum()),
            largest_area=float(areas.max(initial=0)),
        )

    def query(self, table: Table) -> Query:
        return Query(
            facts=SIZE_FACTS,
            keys={
                "type": "type",
                "counted": f"x IS NOT NULL AND {WELL_FORMED} AND size < {_LARGEST}::float8",
            },
            sums={"vertices": "vertices", "size": f"least(size, {_LARGEST}::float8)"},
            maximums={"largest": "size"},
            summary="SELECT * FROM groups WHERE counted",
        )

    def of_groups(self, groups: Sequence[Group], table: Table) -> Sizes:
        return self.merged(
            Sizes(vertices=g["vertices"], area=g["size"], largest_area=g["largest"])
            if g["type"].endswith("Polygon")
            else Sizes(vertices=g["vertices"], length=g["size"])
            for g in groups
        )


SIZES = _Sizes()
