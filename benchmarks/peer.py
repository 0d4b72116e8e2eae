"""What each peer runs: the count of invalid geometries, and the bounds. `peer.py NAME FILE`.

For points in a CSV, which cannot be invalid: the repeats, the nulls and the bounds.
`coverage` is GeoPandas, which also asks whether the polygons are a valid coverage.
`sjoin` is GeoPandas, which only counts the addresses that lie in no parcel.
"""

import sys
from importlib.util import find_spec
from pathlib import Path

name, path = sys.argv[1:]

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
elif name == "sedonadb":
    import sedonadb

    session = sedonadb.connect()
    session.read_parquet(path).to_view("t")
    query = "SELECT count(*) FILTER (WHERE NOT ST_IsValid(geom)), ST_Envelope_Agg(geom) FROM t"
    invalid = session.sql(query).to_arrow_table()[0][0].as_py()
elif name == "sjoin":
    import geopandas

    parcels, addresses = (
        geopandas.read_file(path, layer=layer, use_arrow=True) for layer in ("parcels", "addresses")
    )
    invalid = addresses.sjoin(parcels, "left", "within")["index_right"].isna().sum()
elif name == "coverage":
    import geopandas

    frame = geopandas.read_file(path, columns=[], use_arrow=True)
    invalid = (~frame.is_valid).sum() + (not frame.is_valid_coverage())
else:
    import geopandas

    frame = geopandas.read_file(path, columns=[], use_arrow=True)
    invalid, _ = (~frame.is_valid).sum(), frame.total_bounds

print(f"{invalid:,} of")
