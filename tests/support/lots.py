"""A small layer of irregular lots, and the formats that it may come in."""

from pathlib import Path

import geopandas
import numpy as np
import shapely

ROWS = 120


def lots(seed=0, rows=ROWS, first=0):
    """Another `seed` and `first` give other rows in the same town."""
    chance = np.random.default_rng(seed)
    centres = np.array([500_000, 5_700_000]) + chance.uniform(0, 3000, (rows, 1, 2))
    corners = np.array([[0, 0], [20, 0], [20, 20], [0, 20]]) + chance.uniform(0, 8, (rows, 4, 2))
    columns = {
        "pin": [f"P{first + n:05}" for n in range(rows)],
        "price": chance.uniform(50, 90, rows).round(2),
        "zone": chance.choice([*"abc"], rows),
    }
    return geopandas.GeoDataFrame(columns, geometry=shapely.polygons(centres + corners), crs=25832)


def shifted(layer, east, north=0):
    return layer.set_geometry(layer.translate(east, north))


def wrecked(layer, east=50_000, north=0):
    """With 83% of the rows gone, and the rest far off."""
    return shifted(layer.iloc[::6], east, north)


def save(layer, name):
    path = Path(name)
    path.unlink(missing_ok=True)
    if path.suffix == ".parquet":
        layer.to_parquet(path, index=False)
    elif path.suffix == ".csv":
        shapes = f"SRID={layer.crs.to_epsg()};" + layer.geometry.to_wkt(rounding_precision=8)
        layer.drop(columns="geometry").assign(wkt=shapes).to_csv(path, index=False)
    else:
        layer.to_file(path, index=False)
    return path


def load(db, table, layer, more_columns=""):
    """Replaces the table. `more_columns` are SQL, each after a comma."""
    types = {"f": "float8", "i": "bigint", "M": "timestamptz"}
    names = [name for name in layer.columns if name != "geometry"]
    own = "".join(
        f', "{name}" {types.get(layer[name].dtype.kind, "text")}'
        for name in names
        if f" {name} " not in more_columns
    )
    db.execute(
        f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} (geom geometry{own}{more_columns})"
    )
    shapes = shapely.set_srid(np.asarray(layer.geometry), layer.crs.to_epsg())
    listed = "".join(f', "{name}"' for name in names)
    with db.connection.cursor().copy(f"COPY {table} (geom{listed}) FROM STDIN") as copy:
        for shape, values in zip(shapes, layer[names].astype(object).to_numpy(), strict=True):
            copy.write_row([shapely.to_wkb(shape, hex=True, include_srid=True), *values])
    return table
