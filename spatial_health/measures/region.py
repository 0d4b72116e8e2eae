"""The condition that a row lies outside a boundary."""

import threading
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from spatial_health.geo import geodesy
from spatial_health.geo.boundary import Boundary, not_well_inside
from spatial_health.geo.zone import Zone
from spatial_health.measures.base import Table
from spatial_health.measures.condition import Condition
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows

_threads = threading.local()


class Outside(Condition):
    """Flags geometries not wholly inside the boundary. Only the vertices are tested if one is
    invalid, curved, a collection or wider than half the world. Rows without coordinates are left to
    `validity`."""

    def __init__(self, boundary: Boundary, tolerance: float, batch: Profile) -> None:
        super().__init__(
            "region", reason="outside the region", sql=self._in_table, mask=self._outside
        )
        self._areas: dict[Crs, tuple[bytes, Zone]] = {}
        for group in batch.groups:
            if group.crs.definition and group.extent:
                area = boundary.area(group.crs, group.extent.bounds, tolerance)
                self._areas[group.crs] = area.wkb, not_well_inside(area, group.extent.bounds)

    def _in_table(self, table: Table) -> str:
        # A row whose CRS is unknown cannot be shown to lie inside.
        outside = "true"
        for crs, (wkb, zone) in self._areas.items():
            srids = [crs.srid or 0, *([0] if crs.srid == table.assume_srid else [])]
            judged = f"""CASE WHEN :plain THEN CASE
                WHEN ST_XMax(:geometry) - ST_XMin(:geometry) <= '{_widest(crs)}'::float8
                    AND ST_IsValid(:geometry, 0) THEN :geometry END END"""
            outside = f"""CASE WHEN ST_SRID(:geometry) NOT IN ({", ".join(map(str, srids))}) THEN {outside}
                WHEN NOT {zone.touches_sql("Box3D(:geometry)")} THEN false
                ELSE NOT ST_Covers(
                    '{wkb.hex()}'::geometry, ST_SetSRID(coalesce({judged}, ST_Points(:geometry)), 0)
                ) END"""
        size = "ST_XMax(:geometry) - ST_XMin(:geometry) + ST_YMax(:geometry) - ST_YMin(:geometry)"
        return f"CASE WHEN {size} < 'Infinity' THEN {outside} ELSE false END"

    def _outside(self, rows: "Rows") -> Any:
        outside = rows.located.copy()
        for crs, located in rows.located_by_crs().items():
            if crs not in self._areas:
                continue
            wkb, zone = self._areas[crs]
            outside[located] = zone.touches(rows.bounds[located])
            doubtful = located[outside[located]]
            shapes = rows.geometries_at(doubtful)
            west, _, east, _ = rows.bounds[doubtful].T
            by_vertices = np.isin(doubtful, list(rows.faults)) | rows.is_complex[doubtful]
            by_vertices |= east - west > _widest(crs)
            shapes[by_vertices] = shapely.extract_unique_points(shapes[by_vertices])
            outside[doubtful] = ~shapely.covers(_prepared(wkb), shapes)
        return outside


def _widest(crs: Crs) -> float:
    return (geodesy.period_of(crs) or np.inf) / 2


def _prepared(wkb: bytes) -> Any:
    """One prepared geometry per thread: GEOS builds its index lazily, which is not thread-safe."""
    if getattr(_threads, "wkb", None) is not wkb:
        _threads.wkb = wkb
        _threads.area = shapely.from_wkb(wkb)
        shapely.prepare(_threads.area)
    return _threads.area
