"""Invented polygons of 5 to 25 vertices, one in a thousand of them invalid, as files and as tables."""

import json
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pyogrio
import pyproj
import shapely

SRID, STEP, EDITIONS = 25832, 100_000, 12
SCHEMA = pa.schema({"id": pa.int64(), "geom": pa.binary()})


def batches(count, shape="compact"):
    """Compact blobs, hollow C shapes, blobs with a hole, which no shortcut proves valid, or
    detailed ones of 200 vertices."""
    hollow = shape == "hollow"
    for start in range(0, count, STEP):
        ids, random = np.arange(start, start + STEP), np.random.default_rng(start)
        corners = 2 * random.integers(3, 13, STEP) if hollow else random.integers(4, 25, STEP)
        if shape == "detailed":
            corners[:] = 200
        row, of = np.repeat(np.arange(STEP), corners), np.repeat(corners, corners)
        turn = np.arange(len(row)) - np.repeat(np.cumsum(corners) - corners, corners)
        bad = ids[row] % 1000 == 0
        turn = np.where(bad & (turn == 1), 2, np.where(bad & (turn == 2), 1, turn))
        angles, radii = 2 * np.pi * turn / of, np.where(bad, 10, random.uniform(8, 12, len(row)))
        if hollow:  # out along one arc, and back along a smaller one
            back = turn >= of / 2
            along = 1.5 + (2 * np.pi - 3) * np.where(back, of - 1 - turn, turn) / (of / 2 - 1)
            angles, radii = np.where(bad, angles, along), np.where(back & ~bad, radii / 3, radii)
        centres = np.column_stack([450_000 + ids % 3000 * 30, 5_650_000 + ids // 3000 * 30])
        points = centres[row] + (radii * [np.cos(angles), np.sin(angles)]).T
        holes = None
        if shape == "holed":
            holes = shapely.linearrings(centres[:, None] + [[0, 0], [1, 0], [0, 1]])[:, None]
        wkb = shapely.to_wkb(shapely.polygons(shapely.linearrings(points, indices=row), holes))
        yield pa.record_batch([ids, pa.array(wkb, pa.binary())], SCHEMA)


def geopackage(path, count, shape="compact"):
    stream = pa.RecordBatchReader.from_batches(SCHEMA, batches(count, shape))
    options = {"geometry_name": "geom", "geometry_type": "Polygon", "SPATIAL_INDEX": "NO"}
    pyogrio.write_arrow(stream, path, crs=f"EPSG:{SRID}", **options)
    return path


def county(path, count):
    """Parcels, and an address in each, in another order. One address in 10,000 lies beside its parcel."""

    def with_pins(batch):
        pins = np.char.add("P", np.char.zfill(batch["id"].to_numpy().astype(str), 8))
        return pa.record_batch({"pin": pins, "geom": batch["geom"]})

    ids = np.random.default_rng(0).permutation(count)
    ids += ids % 1000 == 0  # programs differ on what lies inside an invalid parcel
    places = np.column_stack([450_000 + ids % 3000 * 30, 5_650_000 + ids // 3000 * 30])
    places = places + np.random.default_rng(1).uniform(-1, 1, (count, 2))
    places[ids % 10_000 == 7] += 15
    points = pa.record_batch([ids, pa.array(shapely.to_wkb(shapely.points(places)))], SCHEMA)
    layers = {"parcels": ("Polygon", batches(count)), "addresses": ("Point", [points])}
    for name, (kind, parts) in layers.items():
        table = pa.Table.from_batches(map(with_pins, parts))
        options = {"geometry_name": "geom", "geometry_type": kind, "SPATIAL_INDEX": "NO"}
        pyogrio.write_arrow(table, path, layer=name, crs=f"EPSG:{SRID}", **options)
    return path


def voronoi(count):
    """A clean coverage, in no spatial order."""
    side = 30 * count**0.5
    square = shapely.box(450_000, 5_650_000, 450_000 + side, 5_650_000 + side)
    sites = np.random.default_rng(0).uniform(0, side, (count, 2)) + square.bounds[:2]
    cells = shapely.get_parts(
        shapely.voronoi_polygons(shapely.multipoints(sites), extend_to=square)
    )
    at_edge = ~shapely.contains_properly(square, shapely.envelope(cells))
    cells[at_edge] = shapely.intersection(cells[at_edge], square)
    return np.random.default_rng(0).permutation(shapely.to_wkb(cells))


def stored(name, wkb, folder, database):
    """As a GeoPackage, and as a table with a spatial index."""
    table = pa.table([np.arange(len(wkb)), pa.array(wkb, pa.binary())], schema=SCHEMA)
    options = {"geometry_name": "geom", "geometry_type": "Polygon", "SPATIAL_INDEX": "NO"}
    pyogrio.write_arrow(table, path := folder / f"{name}.gpkg", crs=f"EPSG:{SRID}", **options)
    _copy(database, table.to_batches(STEP))
    database.execute(
        f"CREATE UNLOGGED TABLE {name} AS SELECT id, ST_GeomFromWKB(geom, {SRID}) AS geom FROM wkb;"
        f"CREATE INDEX ON {name} USING gist (geom)"
    )
    database.execute(f"VACUUM ANALYZE {name}")
    return path


def _copy(database, record_batches, types=None):
    types = types or {"id": "bigint", "geom": "bytea"}
    database.execute(
        "CREATE EXTENSION IF NOT EXISTS postgis; DROP TABLE IF EXISTS wkb;"
        f"CREATE TEMPORARY TABLE wkb ({', '.join(map(' '.join, types.items()))})"
    )
    with database.connection.cursor().copy("COPY wkb FROM STDIN (FORMAT binary)") as copy:
        copy.set_types([*types.values()])
        for batch in record_batches:
            for row in zip(*batch.to_pydict().values(), strict=True):
                copy.write_row(row)


def _parquet(path, parts):
    column = {
        "encoding": "WKB",
        "geometry_types": ["Polygon"],
        "crs": pyproj.CRS(SRID).to_json_dict(),
    }
    geo = {"version": "1.1.0", "primary_column": "geom", "columns": {"geom": column}}
    first = next(parts)
    with pq.ParquetWriter(path, first.schema.with_metadata({"geo": json.dumps(geo)})) as writer:
        for batch in chain([first], parts):
            writer.write_batch(batch)
    return path


def edition(path, count, number, times=1, shape="compact", nudge=0, revalued=False):
    """With `times` five more columns. Of 1,000 rows, each edition loses, gains and moves one,
    and edits ten. `nudge` moves every row by so many metres, and `revalued` changes its area."""

    def wide(batch):
        ids, wkb = batch["id"].to_numpy(), batch["geom"].to_numpy(zero_copy_only=False)
        lot = np.random.default_rng(ids[0]).integers(0, 1000, len(ids))
        lot[ids % 1000 == 0] = 999
        moved = (lot >= 20) & (lot < 20 + number)
        wkb[moved] = shapely.to_wkb(
            shapely.transform(shapely.from_wkb(wkb[moved]), lambda xy: xy + 1)
        )
        if nudge:
            wkb = shapely.to_wkb(shapely.transform(shapely.from_wkb(wkb), lambda xy: xy + nudge))
        columns = {
            "street": np.char.add("Street ", (ids % 5000).astype(str)),
            "number": ids % 200 + ((lot >= 100) & (lot < 100 + 10 * number)),
            "zone": np.char.add("R", (ids % 7).astype(str)),
            "area": np.random.default_rng(ids[0] + revalued).uniform(200, 400, len(ids)),
            "built": (ids % 9000).astype("datetime64[D]"),
        }
        columns |= {
            f"{name}_{n}": np.roll(own, n) for name, own in columns.items() for n in range(1, times)
        }
        kept = (lot >= number) & ~((lot >= 500 + number) & (lot < 500 + EDITIONS))
        return pa.record_batch({"id": ids, "geom": pa.array(wkb), **columns}).filter(kept)

    return _parquet(path, map(wide, batches(count, shape)))


def changes(path, source, count):
    """Of an edition's rows, a tenth of `count` are deleted, a tenth come again under new ids and
    elsewhere, and the others get another number."""
    table = pq.read_table(source)
    rows = np.random.default_rng(0).choice(
        np.flatnonzero(table["id"].to_numpy() % 1000), count, False
    )
    table, lot = table.take(rows), np.arange(count) % 10
    shapes = shapely.from_wkb(table["geom"].to_numpy())
    shapes[lot == 1] = shapely.transform(shapes[lot == 1], lambda xy: xy + 7)
    columns = {
        "id": table["id"].to_numpy() + 10**7 * (lot == 1),
        "geom": pa.array(shapely.to_wkb(shapes)),
        "number": np.random.default_rng(1).integers(0, 200, count),
        "op": np.where(lot == 0, "D", "U"),
    }
    columns = {name: table[name].combine_chunks() for name in table.schema.names} | columns
    return _parquet(path, iter([pa.record_batch(columns)]))


def damaged(path, source):
    """An edition without one district in a hundred, and with `area` in other units."""
    table = pq.read_table(source)
    ids = table["id"].to_numpy()
    table = table.set_column(5, "area", pa.array(table["area"].to_numpy() * 10.764))
    return _parquet(
        path, iter(table.filter((ids % 3000 >= 300) | (ids > 100_000)).to_batches(STEP))
    )


def as_text(path, source, rows):
    """An edition's first rows in the format of the path's extension."""
    table = pq.read_table(source).slice(0, rows).replace_schema_metadata()
    options = {"geometry_name": "geom", "geometry_type": "Polygon", "crs": f"EPSG:{SRID}"}
    pyogrio.write_arrow(table.rename_columns({"id": "pin"}), path, **options)
    return path


def points_csv(path, count):
    """Addresses in degrees. One in a thousand has no coordinates."""
    ids, random = np.arange(count), np.random.default_rng(0)
    lon, lat = (
        pa.array(random.uniform(*span, count).round(6), mask=ids % 1000 == 0)
        for span in ((6, 15), (47, 55))
    )
    streets = np.char.add("Street ", (ids % 5000).astype(str))
    table = pa.table({"id": ids, "street": streets, "number": ids % 200, "lon": lon, "lat": lat})
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path


def as_table(database, path):
    """An edition, in a table with a spatial index."""
    name, rows = f"edition_{path.stem}", pq.read_table(path).to_batches(STEP)
    types = {"id": "bigint", "geom": "bytea", "street": "text", "number": "bigint"}
    _copy(database, rows, types | {"zone": "text", "area": "float8", "built": "date"})
    database.execute(
        f"CREATE UNLOGGED TABLE {name} AS SELECT id, ST_GeomFromWKB(geom, {SRID}) AS geom, "
        f"street, number, zone, area, built FROM wkb; CREATE INDEX ON {name} USING gist (geom)"
    )
    database.execute(f"VACUUM ANALYZE {name}")
    return name


def tables(database, millions):
    """`one` is one batch of a million. `many` has copies of it, in batches of 10,000."""
    _copy(database, batches(1_000_000))
    queries = {
        "one": f"SELECT id, 'b1' AS ingestion_batch_id, ST_GeomFromWKB(geom, {SRID}) AS geom FROM wkb",
        "small": "SELECT id, 'b' || id / 10000 AS ingestion_batch_id, geom FROM one WHERE id < 100000",
        "many": f"SELECT n, 'b' || n / 10000, geom FROM generate_series(0, {millions - 1}) AS copy, one, "
        "LATERAL (SELECT copy * 1000000 + id AS n) AS numbered",
    }
    for name, query in queries.items():
        database.execute(f"CREATE UNLOGGED TABLE {name} (id, ingestion_batch_id, geom) AS {query}")
        database.execute(
            f"CREATE INDEX ON {name} (ingestion_batch_id); CREATE INDEX ON {name} USING gist (geom)"
        )
        database.execute(f"VACUUM ANALYZE {name}")
