"""Writing test data in each file format."""

import csv
import json

import geopandas
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import shapely


def frame(geometries, crs=25832):
    """A GeoDataFrame of EWKT rows. Their own SRIDs are dropped."""
    parsed = shapely.from_wkt([text and text.rpartition(";")[2] for text in geometries])
    names = [f"Grünstraße {i}" for i in range(len(parsed))]
    return geopandas.GeoDataFrame({"name": names}, geometry=parsed, crs=crs)


def write(path, geometries, crs=25832, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        frame(geometries, crs).to_parquet(path, **options)
    else:
        driver = {".gdb": "OpenFileGDB", ".geojsonl": "GeoJSONSeq", ".kml": "KML"}.get(path.suffix)
        frame(geometries, crs).to_file(path, driver=driver, **options)
    return path


def write_csv(path, geometries, ids=None):
    ids = ids or range(1, len(geometries) + 1)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("id", "wkt"), *zip(ids, geometries, strict=True)])
    return path


def write_wkb_parquet(path, values, srid=None, **column):
    crs = srid and pyproj.CRS(srid).to_json_dict()
    geo = {"primary_column": "g", "columns": {"g": {"encoding": "WKB", "crs": crs, **column}}}
    table = pa.table({"id": range(1, len(values) + 1), "g": pa.array(values, pa.binary())})
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), path)
    return path
