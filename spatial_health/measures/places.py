"""The CRSs that the rows declare, and their bounding box in each."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from spatial_health.geo import crs as crs_tools
from spatial_health.measures.base import Group, Measure, Query, Request, Table, id_of
from spatial_health.model.places import MAX_COORDINATE, Crs, CrsGroup, Extent, Framed, Places
from spatial_health.model.rows import Row
from spatial_health.model.tiles import Tile

if TYPE_CHECKING:
    from spatial_health.geo.arrays import Floats, Indices
    from spatial_health.geo.rows import Rows

# Scale x by 2^-18 and wrap negative x to 360: the box then gives min(x >= 0) and max(x < 0).
_SHIFTED_BOX = "Box3D(ST_ShiftLongitude(ST_Scale({}, 2 ^ -18, 1)))"
_OFF_EARTH = f"greatest(-xmin, xmax, -ymin, ymax) > {MAX_COORDINATE}"
_LOCATED = "place <> 'non_finite' AND (finding IS NULL OR finding NOT LIKE 'Invalid Coordinate%')"


class _Places(Measure[Places]):
    name, state = "places", Places

    def of_rows(self, rows: "Rows", request: Request) -> Places:
        groups = (_of_rows(rows, crs, own, request.frame) for crs, own in rows.by_crs.items())
        return self.merged([Places(groups=tuple(groups))])

    def of_tile(self, tile: Tile, request: Request) -> Places:
        return self.of_footprint(tile, request)

    def query(self, table: Table) -> Query:
        # A single planar part that spans x = 0 crosses it. A multipart may skip over it.
        in_pieces = "true" if table.spherical else "ST_NumGeometries(:geometry) > 1"
        facts = {
            "shifted": f"CASE WHEN :geometry && 'LINESTRING(0 -1e30, 0 1e30)'::geometry AND {in_pieces} "
            f"THEN {_SHIFTED_BOX.format('ST_Points(:geometry)')} END"
        }
        least, greatest = _extent_sql("", "xmin", "ymin", "xmax", "ymax")
        if table.frame_srid:
            facts |= _framed_facts(table)
            corners = (f"ST_{side}(framed_box)" for side in ("XMin", "YMin", "XMax", "YMax"))
            least_framed, greatest_framed = _extent_sql("framed_", *corners)
            least, greatest = least | least_framed, greatest | greatest_framed
        return Query(
            facts=facts,
            keys={"srid": "srid", "place": "place", "finding": "finding", "off_earth": _OFF_EARTH},
            minimums={"first_id": "row_id", **least},
            maximums=greatest,
            summary=f"SELECT srid, CASE WHEN {_LOCATED} THEN place END AS place, off_earth, "
            "sum(features) AS features, min(first_id) AS first_id, "
            + ", ".join(
                [*(f"min({n}) AS {n}" for n in least), *(f"max({n}) AS {n}" for n in greatest)]
            )
            + " FROM groups WHERE srid IS NOT NULL GROUP BY 1, 2, 3",
        )

    def of_groups(self, groups: Sequence[Group], table: Table) -> Places:
        return self.merged(Places(groups=(_of_group(group, table),)) for group in groups)


def _of_rows(rows: "Rows", crs: Crs, indices: "Indices", frame: Crs | None) -> CrsGroup:
    import numpy as np
    import shapely

    chunk = rows.chunk
    located = indices[rows.located[indices]]
    first = chunk.row(int(indices[0]))
    if not len(located):
        return CrsGroup(crs=crs, features=len(indices), first=first)
    sides = rows.bounds.T.take(located, axis=1)  # NumPy reduces long rows faster than short ones
    least = sides[:2].min(axis=1)
    most = sides[2:].max(axis=1)
    beyond = located[rows.beyond_degree_range(located)]
    far = off_earth(rows, beyond) if max(-least.min(), most.max()) > MAX_COORDINATE else beyond[:0]

    if least[0] < 0 <= most[0]:  # the extent spans x = 0: find the nearest x on each side
        straddles = (sides[0] < 0) & (sides[2] >= 0)
        straddlers = rows.geometries_at(located[straddles])
        unbroken = (shapely.get_num_geometries(straddlers) == 1) & (not chunk.spherical)
        of_pieces = shapely.get_coordinates(straddlers[~unbroken])[:, 0]
        extent = _extent(least, most, np.append(sides[::2, ~straddles], of_pieces))
        if unbroken.any():
            extent = extent.model_copy(update={"west_max": 0.0, "east_min": 0.0})
    else:
        extent = _extent(least, most, np.array([least[0], most[0]]))
    return CrsGroup(
        crs=crs,
        features=len(indices),
        in_degree_range=len(located) - len(beyond),
        beyond_degree_range=len(beyond),
        off_earth=len(far),
        extent=extent,
        framed=_framed(rows, located, crs, frame) if frame and needs_framing(crs, frame) else None,
        first=first,
        first_beyond=chunk.row(int(beyond[0])) if len(beyond) else None,
        first_off_earth=chunk.row(int(far[0])) if len(far) else None,
    )


def off_earth(rows: "Rows", located: "Indices") -> "Indices":
    """The rows with a coordinate too large for any CRS."""
    return located[rows.beyond(located, MAX_COORDINATE, MAX_COORDINATE)]


def needs_framing(crs: Crs, frame: Crs) -> bool:
    return bool(crs.definition) and not crs_tools.same(crs, frame)


def _framed(rows: "Rows", indices: "Indices", crs: Crs, frame: Crs) -> Framed | None:
    import numpy as np
    import shapely

    from spatial_health.geo.nearby import converted

    points = converted(shapely.get_coordinates(rows.geometries_at(indices)), crs, frame)
    if not np.isfinite(points).all():
        return None
    return Framed(crs=frame, extent=_extent(points.min(axis=0), points.max(axis=0), points[:, 0]))


def _extent(least: "Floats", most: "Floats", xs: "Floats") -> Extent:
    west, east = xs[xs < 0], xs[xs >= 0]
    return Extent(
        xmin=least[0],
        ymin=least[1],
        xmax=most[0],
        ymax=most[1],
        west_max=west.max() if len(west) else None,
        east_min=east.min() if len(east) else None,
    )


def _framed_facts(table: Table) -> dict[str, str]:
    label = f"coalesce(nullif(ST_SRID(:geometry), 0), {table.assume_srid})"
    finite = "ST_IsValid(ST_Points(:geometry), 0) AND ST_XMax(:geometry) <> 'NaN'"
    wanted = (
        f"{label} NOT IN (0, {table.frame_srid}) "
        f"AND CASE WHEN :plain THEN {finite} ELSE NOT :troublesome END"
    )
    vertices = f"ST_SetSRID(ST_Points(ST_CurveToLine(:geometry)), {label})"
    moved = f"ST_Transform({vertices}, {table.frame_srid})"
    return {
        "framed_box": f"CASE WHEN {wanted} THEN Box3D({moved}) END",
        "framed_shifted": f"CASE WHEN {wanted} THEN {_SHIFTED_BOX.format(moved)} END",
    }


def _extent_sql(prefix: str, *corners: str) -> tuple[dict[str, str], dict[str, str]]:
    """SQL for the fields of an `Extent`: (those aggregated by min, those aggregated by max)."""
    xmin, ymin, xmax, ymax = corners
    east = f"coalesce(ST_XMin({prefix}shifted) * 2 ^ 18, 0)"
    west = f"coalesce((ST_XMax({prefix}shifted) - 360) * 2 ^ 18, 0)"
    return {
        f"{prefix}xmin": xmin,
        f"{prefix}ymin": ymin,
        f"{prefix}east_min": f"CASE WHEN {xmin} >= 0 THEN {xmin} WHEN {xmax} >= 0 THEN {east} END",
    }, {
        f"{prefix}xmax": xmax,
        f"{prefix}ymax": ymax,
        f"{prefix}west_max": f"CASE WHEN {xmax} < 0 THEN {xmax} WHEN {xmin} < 0 THEN {west} END",
    }


def _of_group(group: Group, table: Table) -> CrsGroup:
    def extent(prefix: str) -> Extent | None:
        values = {name: group.get(prefix + name) for name in Extent.model_fields}
        return (
            Extent.model_validate(values) if group["place"] and values["xmin"] is not None else None
        )

    crs = table.crs_of(group["srid"])
    features = group["features"]
    first = Row(id=id_of(group["first_id"]))
    beyond = group["place"] == "beyond_degree_range"
    frame = table.frame
    framed = extent("framed_")
    far = beyond and group["off_earth"]
    return CrsGroup(
        crs=crs,
        features=features,
        in_degree_range=features if group["place"] == "in_degree_range" else 0,
        beyond_degree_range=features if beyond else 0,
        off_earth=features if far else 0,
        extent=extent(""),
        framed=Framed(crs=frame, extent=framed)
        if frame and framed and needs_framing(crs, frame)
        else None,
        first=first,
        first_beyond=first if beyond else None,
        first_off_earth=first if far else None,
    )


PLACES = _Places()
