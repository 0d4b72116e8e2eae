"""Stores columns of values in each kind of source, by means that the product does not use."""

import csv
import json
import sqlite3
import warnings
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr
from zipfile import ZipFile

import geopandas
import openpyxl
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import shapely
from deltalake import write_deltalake
from psycopg import sql


def places(columns):
    return [(9 + row / 100, 51.0) for row in range(len(next(iter(columns.values()))))]


def rows(columns):
    values = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return zip(places(columns), values, strict=True)


def arrow(columns):
    shapes = pa.array(shapely.to_wkb(shapely.points(places(columns))))
    tag = {
        "ARROW:extension:name": "geoarrow.wkb",
        "ARROW:extension:metadata": '{"crs":"EPSG:4326"}',
    }
    return pa.table(columns).append_column(pa.field("shape", pa.binary(), metadata=tag), [shapes])


def parquet(columns):
    pq.write_table(arrow(columns), "a.parquet", row_group_size=2)
    return "a.parquet"


def delta(columns):
    write_deltalake("a", arrow(columns).rename_columns([*columns, "geometry"]))
    return "a"


def frame(columns):
    series = {name: pandas.Series(values, dtype=object) for name, values in columns.items()}
    shapes = geopandas.GeoSeries(shapely.points(places(columns)), crs=4326)
    return geopandas.GeoDataFrame(series | {"shape": shapes}, geometry="shape")


def through_gdal(path, **options):
    def write(columns):
        table = arrow({name: [*map(_iso, values)] for name, values in columns.items()})
        for index, (name, values) in enumerate(columns.items()):
            if any(isinstance(value, datetime) for value in values):
                field = pa.field(name, pa.string(), metadata={"GDAL:OGR:type": "DateTime"})
                table = table.set_column(index, field, table[name])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            pyogrio.write_arrow(
                table,
                path,
                geometry_name="shape",
                geometry_type="Point",
                crs="EPSG:4326",
                **options,
            )
        return path

    return write


def _iso(value):
    return value.isoformat() if isinstance(value, datetime) else value


def _features(columns):
    for place, values in rows(columns):
        point = {"type": "Point", "coordinates": place}
        yield {"type": "Feature", "geometry": point, "properties": values}


def _json(path, *documents):
    Path(path).write_text("\n".join(json.dumps(d, ensure_ascii=False) for d in documents), "utf-8")
    return path


def geojson(columns):
    return _json("a.geojson", {"type": "FeatureCollection", "features": [*_features(columns)]})


def geojson_lines(columns):
    return _json("a.geojsonl", *_features(columns))


def esri_json(columns):
    features = [{"geometry": {"x": x, "y": y}, "attributes": v} for (x, y), v in rows(columns)]
    return _json("a.json", {"spatialReference": {"wkid": 4326}, "features": features})


def topojson(columns):
    points = [f["geometry"] | {"properties": f["properties"]} for f in _features(columns)]
    layer = {"type": "GeometryCollection", "geometries": points}
    return _json("a.topojson", {"type": "Topology", "arcs": [], "objects": {"a": layer}})


def zipped(columns):
    with ZipFile("a.zip", "w") as archive:
        archive.write(geojson(columns))
    return "a.zip"


def _table(columns):
    return [["lon", "lat", *columns], *([*place, *v.values()] for place, v in rows(columns))]


def delimited(encoding, delimiter):
    def write(columns):
        with Path("a.csv").open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(_table(columns))
        return "a.csv"

    return write


def workbook(columns):
    book = openpyxl.Workbook()
    for row in _table(columns):
        book.active.append(row)
        for cell in book.active[book.active.max_row]:
            cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type  # no formula
    book.save("a.xlsx")
    return "a.xlsx"


def _elements(values):
    return "".join(f"<{n}>{escape(v)}</{n}>" for n, v in values.items() if v is not None)


def _xml(path, text):
    Path(path).write_text(text, "utf-8")
    return path


def kml(columns):
    def placemark(place, values):
        data = "".join(
            f"<Data name={quoteattr(name)}>{_elements({'value': value})}</Data>"
            for name, value in values.items()
        )
        point = "<Point><coordinates>{},{}</coordinates></Point>".format(*place)
        return f"<Placemark><ExtendedData>{data}</ExtendedData>{point}</Placemark>"

    return _xml("a.kml", f"<kml>{''.join(placemark(*row) for row in rows(columns))}</kml>")


def gml(columns):
    members = "".join(
        f'<gml:featureMember><a><shape><gml:Point srsName="EPSG:4326"><gml:pos>{x} {y}</gml:pos>'
        f"</gml:Point></shape>{_elements(values)}</a></gml:featureMember>"
        for (x, y), values in rows(columns)
    )
    namespace = 'xmlns:gml="http://www.opengis.net/gml"'
    return _xml("a.gml", f"<gml:FeatureCollection {namespace}>{members}</gml:FeatureCollection>")


def gpx(columns):
    points = "".join(
        f'<wpt lon="{x}" lat="{y}"><extensions>{_elements(values)}</extensions></wpt>'
        for (x, y), values in rows(columns)
    )
    return _xml("a.gpx", f"<gpx>{points}</gpx>")


_SQL_TYPES = {
    str: "text",
    int: "bigint",
    float: "float8",
    bool: "boolean",
    date: "date",
    bytes: "bytea",
    Decimal: "numeric",
    datetime: "timestamp",
}


def postgis(columns, database):
    def declared(name, values):
        first = next((value for value in values if value is not None), "")
        kind = _SQL_TYPES[type(first)] + "tz" * bool(getattr(first, "tzinfo", None))
        return f"{sql.Identifier(name).as_string()} {kind}"

    listed = ", ".join(declared(*column) for column in columns.items())
    database.execute(f"DROP TABLE IF EXISTS a; CREATE TABLE a ({listed}, shape geometry)")
    for (x, y), values in rows(columns):
        point = f"SRID=4326;POINT({x} {y})"
        database.execute(
            f"INSERT INTO a VALUES ({'%s, ' * len(values)} %s)", [*values.values(), point]
        )
    return "a"


def read_back(path):
    """By column. A GeoPackage as SQLite has it: GDAL's reading could hide what its writing did."""
    if path.endswith(".parquet"):
        return pq.read_table(path).to_pydict()
    with closing(sqlite3.connect(path)) as file:
        ((layer,),) = file.execute("SELECT table_name FROM gpkg_contents")
        found = file.execute(f'SELECT * FROM "{layer}"')
        names = [column[0] for column in found.description]
        return dict(zip(names, map(list, zip(*found, strict=True)), strict=True))
