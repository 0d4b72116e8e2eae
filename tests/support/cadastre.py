"""Parcels with their addresses, and a loader that gives their tables a spatial index."""

import geopandas
import shapely

from tests.support.archive import USUAL
from tests.support.town import coverage

PINS = [f"p{n}" for n in range(30)]
PARCELS = geopandas.GeoDataFrame({"pin": PINS}, geometry=coverage(30), crs=25832)
ADDRESSES = geopandas.GeoDataFrame(
    {"OBJECTID": range(1, 21), "address_no": range(700, 900, 10), "pin": PINS[:10] * 2},
    geometry=shapely.points(
        shapely.get_coordinates(PARCELS.centroid[:10]).tolist() * 2
        + shapely.get_coordinates(USUAL.geometry[:20]) % 1
    ),
    crs=25832,
)


def load(db, table, layer):
    names = [name for name in layer.columns if name != "geometry"]
    columns = [f'"{n}" {"bigint" if layer[n].dtype == "int64" else "text"}' for n in names]
    db.execute(f"CREATE TABLE {table} ({', '.join(columns)}, geom geometry(Geometry, 25832))")
    db.execute(f"CREATE INDEX ON {table} USING gist (geom)")
    rows = [
        [*row[:-1], shapely.to_wkb(row[-1], hex=True)] for row in layer.astype(object).to_numpy()
    ]
    marks = "%s, " * len(names)
    db.connection.cursor().executemany(
        f"INSERT INTO {table} VALUES ({marks}ST_SetSRID(%s::geometry, 25832))", rows
    )
