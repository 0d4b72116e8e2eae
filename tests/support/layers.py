"""Rows with attributes, stored once as a table and once in each kind of file."""

import csv
from itertools import count
from pathlib import Path

import geopandas
import pyarrow as pa
import shapely

_numbers = count()
_SQL_TYPES = {
    "int64": "bigint",
    "double": "float8",
    "string": "text",
    "bool": "boolean",
    "date32[day]": "date",
    "null": "text",
}


class Store:
    """`kind` is `table`, or a file's extension."""

    def __init__(self, kind, database):
        self.kind, self.database = kind, database

    def put(self, shapes, srid=25832, **columns):
        """Gives the table's name or the file's path. Rows are numbered from 1 in `id`."""
        name, shapes = f"layer{next(_numbers)}", list(shapes)
        table = pa.table({"id": range(1, len(shapes) + 1)} | columns)
        if self.kind == "table":
            types = ", ".join(
                f'"{field.name}" {_SQL_TYPES[str(field.type)]}' for field in table.schema
            )
            self.database.execute(
                f"CREATE TABLE {name} ({types}, geom geometry); CREATE INDEX ON {name} USING gist (geom)"
            )
            ewkb = shapely.to_wkb(shapely.set_srid(shapes, srid), hex=True, include_srid=True)
            with self.database.connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row, geometry in zip(table.to_pylist(), ewkb, strict=True):
                    copy.write_row([*row.values(), geometry])
            return name
        path = Path(f"{name}.{self.kind}")
        if self.kind == "csv":
            with path.open("w", newline="") as file:
                rows = (
                    [*row.values(), shape and f"SRID={srid};{shape.wkt}"]
                    for row, shape in zip(table.to_pylist(), shapes, strict=True)
                )
                csv.writer(file).writerows([[*table.column_names, "wkt"], *rows])
            return path
        frame = geopandas.GeoDataFrame(table.to_pandas(), geometry=shapes, crs=srid)
        frame.to_parquet(path) if self.kind == "parquet" else frame.to_file(path, use_arrow=True)
        return path

    def check(self, batch, reference=None, within=None, **options):
        names = (
            ("table", "reference_table", "within_table")
            if self.kind == "table"
            else ("path", "reference", "within")
        )
        if within:
            options["expect"] = options.get("expect", {}) | {names[2]: within}
        named = {names[0]: batch, names[1]: reference}
        return self.database.check(**{"id_column": "id", "diagnose": False} | named | options)


def write_layer(path, shapes, **columns):
    """As GeoParquet, in EPSG:25832."""
    geopandas.GeoDataFrame(columns, geometry=list(shapes), crs=25832).to_parquet(path)
    return path


def offending_ids(report, check):
    return sorted(int(row.id) for row in report.check(check).offenders)
