"""A repaired file's attributes come out as they went in, or the repair refuses and says why."""

import json
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from spatial_health.sources.vector import records
from tests.support import files
from tests.support.geometries import SLIGHT_BOWTIE

SHAPE = shapely.from_wkt(SLIGHT_BOWTIE.partition(";")[2])


def stored(path="a_repaired.gpkg"):
    """By column, as SQLite has them: GDAL's reading could hide what its writing did."""
    with closing(sqlite3.connect(path)) as file:
        rows = file.execute("SELECT * FROM a")
        names = [column[0] for column in rows.description]
        return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def geojson(*members, name="a.geojson", encoding="utf-8"):
    features = [{"type": "Feature", "geometry": SHAPE.__geo_interface__} | m for m in members]
    document = {"type": "FeatureCollection", "features": features}
    values = features if name.endswith("l") else [document]
    Path(name).write_text("\n".join(json.dumps(v, ensure_ascii=False) for v in values), encoding)
    return name


def parquet(**columns):
    path = files.write_wkb_parquet(Path("a.parquet"), [SHAPE.wkb], 25832)
    table = pq.read_table(path)
    for name, values in columns.items():
        table = table.append_column(name, pa.array(values))
    pq.write_table(table, path)
    return path


def csv(header, cells, encoding="utf-8"):
    Path("a.csv").write_text(f'wkt,{header}\n"{SHAPE.wkt}",{cells}\n', encoding)
    return "a.csv"


@pytest.mark.parametrize("name", ["a.geojson", "a.geojsonl"])
def test_geojson(cli, name, monkeypatch):
    monkeypatch.setattr(records, "MAX_CHUNK_ROWS", 1)
    kept = {
        "parcel": ["1234/05/06", "2024-01-02"],
        "seen": ["2024-01-02T03:04:05.678901+02:00", "2024-01-02T03:04:05Z"],
        "geom": [None, 2**62 + 1],
        "fid": [5, 5],
        "share": [1, 0.1],
    }
    mixed = {"code": [7, "7"], "tags": [{"a": [1]}, {"b": "é"}], "wide": [2**70, 1]}
    features = [
        {"id": own_id, "properties": {key: values[i] for key, values in (kept | mixed).items()}}
        for i, own_id in enumerate([90, 90])
    ]
    assert "'code', 'tags', 'wide'." in cli("repair", geojson(*features, name=name)).out
    copy = stored()
    assert {key: copy[key] for key in (*kept, "id")} == kept | {"id": [90, 90]}
    assert {key: [*map(json.loads, copy[key])] for key in mixed} == mixed


def test_features_without_attributes(cli):
    assert "Repaired 2 rows" in cli("repair", geojson({}, {"properties": None})).out
    assert stored()["fid"] == [1, 2]


def test_a_file_in_an_archive(cli):
    with ZipFile("a.zip", "w") as archive:
        archive.write(geojson({"id": 90}), "in/a.geojson")
    assert (cli("repair", "a.zip").code, stored()["id"]) == (0, [90])


def test_parquet(cli):
    moment = datetime(2024, 1, 2, 3, 4, 5, 678901, UTC)
    expected = {
        "fine": ([moment], "2024-01-02 03:04:05.678901Z"),
        "zoned": (
            pa.array([moment], pa.timestamp("us", "+02:00")),
            "2024-01-02 05:04:05.678901+0200",
        ),
        "coarse": ([moment.replace(microsecond=0)], "2024-01-02T03:04:05.000Z"),
        "wide": ([Decimal("12345678901234567890.123456789")], "12345678901234567890.123456789"),
        "unsigned": (pa.array([2**64 - 1], pa.uint64()), str(2**64 - 1)),
        "day": ([date(2024, 1, 2)], "2024-01-02"),
        "category": (pa.array(["R1"]).dictionary_encode(), "R1"),
        "nested": ([{"a": [1, 2]}], '{"a": [1, 2]}'),
        "bytes": ([b"\0\xff"], b"\0\xff"),
        "flag": ([True], 1),
        "nothing": ([None], None),
        "geom": ([0.1], 0.1),
    }
    done = cli("repair", parquet(**{name: given for name, (given, _) in expected.items()}))
    assert done.code == 0, done.err
    assert {name: stored()[name] for name in expected} == {n: [v] for n, (_, v) in expected.items()}


def test_csv(cli):
    cli("repair", csv("zip,parcel,wkb_geometry,street", '007,1234/05/06,x," Grünstraße "'))
    assert list(stored().values())[2:] == [["007"], ["1234/05/06"], ["x"], [" Grünstraße "]]


def test_a_geopackage_keeps_its_ids_and_time_zones(cli):
    times = ["2024-01-02T03:04:05.678+02:00", "2024-07-02T03:04:05.000-05:00"]
    source = geojson(*({"id": 7 * i + 7, "properties": {"seen": t}} for i, t in enumerate(times)))
    command = ["ogr2ogr", "-preserve_fid", "-lco", "FID=pin", "-nln", "a", "a.gpkg", source]
    subprocess.run(command, check=True)
    assert cli("repair", "a.gpkg").code == 0
    assert (stored()["pin"], stored()["seen"]) == ([7, 14], times)


@pytest.mark.parametrize(
    ("write", "why"),
    [
        (lambda: csv("street", "Grünstraße", "cp1252"), r"'r\xfcn' in column 'street'"),
        (lambda: csv("straße", "a", "cp1252"), "not UTF-8"),
        (lambda: geojson({"properties": {"a": "ü"}}, encoding="cp1252"), "not UTF-8"),
        (lambda: csv("Name,name", "a,b"), "both 'Name' and 'name'"),
        (lambda: parquet(Name=["a"], name=["b"]), "both 'Name' and 'name'"),
        (lambda: parquet(note=["a\0b"]), "would change the values of 'note'"),
    ],
)
def test_what_cannot_be_kept_is_refused(cli, write, why):
    done = cli("repair", write())
    assert (done.code, Path("a_repaired.gpkg").exists()) == (2, False)
    assert why in done.err
