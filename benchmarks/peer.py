"""What each peer runs: the count of invalid geometries, and the bounds. `peer.py NAME FILE`.

Given an earlier edition too, DuckDB also joins the two, and counts the rows that differ in any column.
For points in a CSV, which cannot be invalid: the repeats, the nulls and the bounds.
`coverage` is GeoPandas, which also asks whether the polygons are a valid coverage.
`sjoin` is GeoPandas, which only counts the addresses that lie in no parcel.
`gdal` only reads the file into Arrow, and counts its rows.
"""

import sys
from importlib.util import find_spec
from pathlib import Path

name, path, *earlier = sys.argv[1:]

if name == "duckdb" and path.endswith(".csv"):
    import duckdb

    query = f"""SELECT count(*) - count(lon), count(*) - count(DISTINCT (lon, lat)),
        count(*) - count(DISTINCT id), count(street), count(number),
        min(lon), min(lat), max(lon), max(lat) FROM '{path}'"""
    invalid = duckdb.sql(query).fetchone()[0]
elif name == "duckdb":
    import duckdb

    package = Path(find_spec("duckdb_extension_spatial").origin).parent
    duckdb.sql(f"LOAD '{next(package.rglob('spatial.duckdb_extension'))}'")
    table = f"'{path}'" if path.endswith(".parquet") else f"ST_Read('{path}')"
    query = f"SELECT count(*) FILTER (NOT ST_IsValid(geom)), ST_Extent_Agg(geom) FROM {table}"
    invalid = duckdb.sql(query).fetchone()[0]
    for before in earlier:
        columns = ("geom", "street", "number", "zone", "area", "built")
        differs = " OR ".join(f"a.{name} IS DISTINCT FROM b.{name}" for name in columns)
        joined = f"{table} AS a FULL JOIN '{before}' AS b USING (id)"
        assert duckdb.sql(f"SELECT count(*) FILTER ({differs}) FROM {joined}").fetchone()[0]
elif name == "gdal":
    import pyogrio

    invalid = pyogrio.read_arrow(path)[1].num_rows
elif name == "sjoin":
    import geopandas

    parcels, addresses = (
        geopandas.read_file(path, layer=layer, use_arrow=True) for layer in ("parcels", "addresses")
    )
    invalid = addresses.sjoin(parcels, "left", "within")["index_right"].isna().sum()
else:
    import geopandas

    frame = geopandas.read_file(path, columns=[], use_arrow=True)
    invalid = (~frame.is_valid).sum() + (not frame.is_valid_coverage())

print(f"{invalid:,} of")
