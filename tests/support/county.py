"""An invented county: parcels, their addresses and buildings, roads between them, and a table of owners."""

import shutil
import warnings
from itertools import count
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pyogrio
import shapely

import spatial_health

SRID, SIDE, SIZE = 25832, 12, 50
RULES = {
    "addresses": {
        "id_column": "address_id",
        "expect": {
            "references": {"pin": "parcels.pin"},
            "within_layer": "parcels",
            "within_by": "pin",
        },
    },
    "buildings": {"id_column": "building", "expect": {"within_layer": "parcels"}},
    "roads": {"id_column": "road", "expect": {"disjoint_from": "buildings"}},
    "owners": {"id_column": "deed", "expect": {"references": {"pin": "parcels.pin"}}},
}
_numbers = count()


def layer(geometries, **columns):
    return geopandas.GeoDataFrame(columns, geometry=list(geometries), crs=SRID)


def county():
    numbers = np.arange(SIDE**2)
    x, y = 500_000.25 + SIZE * (numbers % SIDE), 5_700_000.25 + SIZE * (numbers // SIDE)
    pins = [f"P{n:03}" for n in numbers]
    chance = np.random.default_rng(0)
    streets = [shapely.LineString([(x[0], row), (x[-1] + SIZE, row)]) for row in y[::SIDE]]
    return {
        "parcels": layer(
            shapely.box(x, y, x + SIZE, y + SIZE),
            pin=pins,
            value=chance.integers(10**4, 10**6, len(x)),
        ),
        "addresses": layer(
            shapely.points(np.column_stack([x, y]) + chance.uniform(5, 45, (len(x), 2)).round(2)),
            address_id=[f"A{n}" for n in numbers],
            pin=pins,
        ),
        "buildings": layer(
            shapely.box(x + 10, y + 10, x + 30, y + 25), building=[f"B{n}" for n in numbers]
        ),
        "roads": layer(streets, road=[f"R{n}" for n in range(SIDE)]),
        "owners": pandas.DataFrame(
            {
                "deed": [f"D{n}" for n in range(200)],
                "pin": [pins[n % len(pins)] for n in range(200)],
                "owner": [f"Holding {n * 7919 % 1000}" for n in range(200)],
                "price": chance.integers(1000, 9000, 200),
            }
        ),
    }


def changed(layers, name, row, **values):
    """With other values, or another geometry, in one row."""
    own = layers[name].copy()
    for column, value in values.items():
        own.loc[row, column] = value
    return {**layers, name: own}


def shifted(layers, name, row, east=0, north=0):
    moved = shapely.transform(layers[name].geometry[row], lambda xy: xy + np.array([east, north]))
    return changed(layers, name, row, geometry=moved)


def write(path, layers):
    """A GeoPackage or a File Geodatabase, in place of any that is there."""
    path = Path(path)
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    in_gdb = path.suffix == ".gdb"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, rows in layers.items():
            more = {"geometry_type": "Point"} if "geometry" in rows and not len(rows) else {}
            if in_gdb:
                rows = rows.astype({c: "int32" for c in rows if rows[c].dtype == "int64"})
            pyogrio.write_dataframe(
                rows, path, layer=name, driver="OpenFileGDB" if in_gdb else "GPKG", **more
            )
    return path


def load(database, layers, schema=None, indexed=True):
    schema = schema or f"county_{next(_numbers)}"
    database.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}")
    types = {"i": "integer", "f": "float8"}
    for name, rows in layers.items():
        columns = {
            c: "geometry" if c == "geometry" else types.get(rows[c].dtype.kind, "text")
            for c in rows
        }
        database.execute(
            f"CREATE TABLE {schema}.{name} ({', '.join(f'{c} {t}' for c, t in columns.items())})"
        )
        values = pandas.DataFrame(rows).astype(object).where(rows.notna(), None)
        if "geometry" in rows:
            with_srid = shapely.set_srid(np.asarray(rows.geometry), rows.crs.to_epsg())
            values["geometry"] = pandas.Series(
                shapely.to_wkb(with_srid, hex=True, include_srid=True), rows.index, object
            )
            if indexed:
                database.execute(f"CREATE INDEX ON {schema}.{name} USING gist (geometry)")
        with database.connection.cursor().copy(f"COPY {schema}.{name} FROM STDIN") as copy:
            for row in values.itertuples(index=False):
                copy.write_row(row)
    return schema


class Store:
    """Puts deliveries in one kind of store, and checks them there."""

    def __init__(self, kind, database):
        self.kind, self.database, self._schema = kind, database, f"county_{next(_numbers)}"

    def options(self, delivered, reference=None):
        if self.kind != "schema":
            given = {"path": write(f"county.{self.kind}", delivered)}
            return given | (
                {"reference": write(f"before.{self.kind}", reference)} if reference else {}
            )
        given = {"dsn": self.database.dsn, "schema": load(self.database, delivered, self._schema)}
        return given | (
            {"reference_schema": load(self.database, reference, f"{self._schema}_before")}
            if reference
            else {}
        )

    def check(self, delivered, reference=None, **options):
        return spatial_health.check(**self.options(delivered, reference), **options)


def held_by(report):
    """By layer, the checks that hold it. The delivery's own are under an empty name."""
    found = {name: [c.name for c in own.checks if c.holds] for name, own in report.layers.items()}
    found[""] = ["layers"] * report.check("layers").holds
    return {name: checks for name, checks in found.items() if checks}


def offenders(report, check="links"):
    return {
        (name, row.id, row.reason)
        for name, own in report.layers.items()
        for row in own.check(check).offenders
    }
