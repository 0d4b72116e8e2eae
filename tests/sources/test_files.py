import json
import os
import re
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spatial_health import ConfigError, CouldNotCheck, check
from spatial_health.sources import reading as limits
from spatial_health.sources.vector import parquet
from tests.support import files
from tests.support.geometries import BOWTIE, parcels, points

FORMATS = [
    ".gpkg",
    ".shp",
    ".fgb",
    ".gdb",
    ".geojson",
    ".geojsonl",
    ".parquet",
    ".kml",
    ".gml",
    ".tab",
    ".mif",
]


def zipped(archive, *paths, folder=""):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as target:
        for path in paths:
            target.write(path, folder + path.name)
    return archive


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_is_read_in_chunks_to_the_same_counts(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "MAX_CHUNK_ROWS", 7)
    files.write(tmp_path / f"a{suffix}", [*parcels(48), BOWTIE, BOWTIE])
    path = tmp_path / f"Flurstücke [neu]!;?{suffix}"
    for part in list(tmp_path.iterdir()):
        part.rename(path.with_suffix(part.suffix))
    report = check(path)
    assert (report.verdict, report.features, report.profile.faults) == (
        "skip",
        50,
        {"self-intersection": 2},
    )
    assert report.check("crs").verdict == "pass"
    assert (
        check(path, reference=files.write(tmp_path / "r.gpkg", parcels(48))).check("extent").verdict
        == "pass"
    )


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".gdb", ".geojson", ".parquet"])
def test_missing_geometries_within_the_limit_are_not_damage(tmp_path, suffix):
    report = check(files.write(tmp_path / f"a{suffix}", [None, *parcels(300)]))
    assert (report.verdict, report.profile.faults) == ("pass", {"missing": 1})


@pytest.mark.parametrize("keep", [0.999, 0.7, 0.3, 0.01, 0])
@pytest.mark.parametrize(
    "part",
    [
        "a.gpkg",
        "a.shp",
        "a.shx",
        "a.dbf",
        "a.fgb",
        "a.geojson",
        "a.geojsonl",
        "a.parquet",
        "a.kml",
        "a.gml",
        "a.mif",
        "a.map",
        "a.dat",
        "a.id",
        "a.gdb/a00000009.gdbtable",
    ],
)
def test_a_truncated_file_never_passes(tmp_path, part, keep):
    name = re.sub("(map|dat|id)$", "tab", re.sub("shx|dbf", "shp", part.partition("/")[0]))
    path = files.write(tmp_path / name, parcels(1000))
    os.truncate(tmp_path / part, int((tmp_path / part).stat().st_size * keep))
    try:
        report = check(path, on_breach={"validity": "warn"})
    except CouldNotCheck as error:
        outcome = str(error)
    else:
        assert report.verdict != "pass"
        outcome = report.why
    # A sequence that is cut down to nothing is an empty batch.
    empty = (part, keep) == ("a.geojsonl", 0)
    assert re.search(
        "the batch is empty" if empty else "does not open|truncated or corrupt", outcome
    )


def test_a_shapefile_needs_all_its_parts(tmp_path):
    path = files.write(tmp_path / "a.shp", parcels(3))
    path.with_suffix(".dbf").unlink()
    assert "no .dbf" in check(path).check("validity").message
    path.with_suffix(".shx").unlink()
    with pytest.raises(CouldNotCheck, match=r"\.shx file is missing"):
        check(path)


@pytest.mark.parametrize("filler", [b"\xff", b"\0"])
def test_one_corrupt_shapefile_record_holds_the_batch(tmp_path, filler):
    path = files.write(tmp_path / "a.shp", parcels(1000))
    with path.open("r+b") as file:
        file.seek(100 + 136 * 500)
        file.write(filler * 136)
    assert "1 unreadable of its 1,000 records" in check(path).check("validity").message


def test_a_corrupt_geopackage_page_holds_the_batch(tmp_path):
    path = files.write(tmp_path / "a.gpkg", parcels(5000), SPATIAL_INDEX="NO")
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 8192 * 4096)
        file.write(bytes(4096))
    assert "truncated or corrupt" in check(path).check("validity").message


@pytest.mark.parametrize(
    ("prj", "verdict"), [("", "pass"), (None, "pass"), ("PROJCS[oops", "fail")]
)
def test_assume_srid_fills_in_for_a_missing_or_blank_prj(tmp_path, prj, verdict):
    path = files.write(tmp_path / "a.shp", parcels(3))
    path.with_suffix(".prj").unlink()
    if prj is not None:
        path.with_suffix(".prj").write_text(prj)
    assert check(path).verdict == "fail"
    assert check(path, assume_srid=25832).verdict == verdict


@pytest.mark.parametrize("srs_id", [0, -1])
def test_the_undefined_systems_of_geopackage_are_unknown(tmp_path, srs_id):
    path = files.write(tmp_path / "a.gpkg", points((4, 45)), crs=4326)
    with closing(sqlite3.connect(path)) as package, package:
        for table in ("gpkg_contents", "gpkg_geometry_columns"):
            package.execute(f"UPDATE {table} SET srs_id = {srs_id}")
    assert (check(path).verdict, check(path, assume_srid=4326).verdict) == ("fail", "pass")


def test_upper_case_extensions(tmp_path):
    files.write(tmp_path / "a.shp", parcels(3))
    for part in list(tmp_path.iterdir()):
        part.rename(part.with_name(part.name.upper()))
    assert check("A.SHP", srid=25832).verdict == "pass"


def test_several_layers_are_listed(tmp_path):
    path = files.write(tmp_path / "a.gpkg", parcels(3), layer="parcels")
    files.write(path, [BOWTIE], layer="roads + rails")
    assert list(check(path).layers) == ["parcels", "roads + rails"]
    with pytest.raises(ConfigError, match=r"--reference-layer: 'parcels', 'roads \+ rails'"):
        check(files.write(tmp_path / "b.gpkg", parcels(3)), reference=path)
    with pytest.raises(ConfigError, match="no layer 'rivers'; its layers are 'parcels'"):
        check(path, layer="rivers")
    assert check(path, layer="roads + rails").verdict == "skip"
    assert check(path, layer="parcels", reference=path).verdict == "pass"


def test_a_zip_is_read_like_the_files_in_it(tmp_path):
    files.write(tmp_path / "in/a.shp", parcels(3))
    assert (
        check(zipped(tmp_path / "a.shp.zip", *tmp_path.glob("in/*"), folder="export/")).features
        == 3
    )
    files.write(tmp_path / "in/b.shp", parcels(5))
    archive = zipped(tmp_path / "both.zip", *tmp_path.glob("in/*"))
    assert {name: own.features for name, own in check(archive).layers.items()} == {"a": 3, "b": 5}
    assert check(archive, layer="b").features == 5


@pytest.mark.parametrize("folder", ["", "a.gdb/"])
def test_a_zipped_geodatabase(tmp_path, folder):
    parts = files.write(tmp_path / "a.gdb", parcels(3)).iterdir()
    assert check(zipped(tmp_path / "a.gdb.zip", *parts, folder=folder)).features == 3


def test_a_folder_a_glob_or_a_list_is_one_batch(tmp_path):
    one = files.write(tmp_path / "in/a.shp", parcels(3))
    other = files.write(tmp_path / "in/day=2/b.gpkg", [*parcels(3, y=5_700_100), BOWTIE])
    (tmp_path / "in/_SUCCESS").touch()
    (tmp_path / "in/manifest.json").write_text('{"files": 2}')
    for source in ("in", "in/**/*", [one, other, other]):
        report = check(source)
        assert report.features == 7
        assert [(row.file, row.id) for row in report.profile.offenders] == [("day=2/b.gpkg", "4")]
    assert check("in").warnings == ["not read as spatial data: manifest.json"]


def test_a_file_in_another_crs_is_named(tmp_path):
    for name, crs in (("a", 25832), ("b", 25832), ("c", 25833)):
        files.write(tmp_path / f"in/{name}.gpkg", parcels(3), crs=crs)
    report = check("in")
    assert (report.verdict, report.check("crs").offenders[0].file) == ("fail", "c.gpkg")


def test_a_broken_member_is_never_left_out_of_a_folder(tmp_path):
    files.write(tmp_path / "in/a.shp", parcels(3))
    files.write(tmp_path / "in/b.shp", parcels(3)).unlink()
    assert "b.shx has no .shp" in check("in").check("validity").message
    files.write_csv(tmp_path / "in/c.csv", parcels(3))
    (tmp_path / "in/d.csv").write_text("<html>502 Bad Gateway</html>")
    with pytest.raises(ConfigError, match=r"d\.csv has no header"):
        check("in")


@pytest.mark.parametrize("name", ["nothing.gpkg", "*.shp", "empty"])
def test_what_is_not_there_could_not_be_checked(tmp_path, name):
    (tmp_path / "empty").mkdir()
    with pytest.raises(CouldNotCheck):
        check(name)


def test_a_damaged_reference_could_not_be_checked(tmp_path):
    reference = files.write(tmp_path / "r.shp", parcels(100))
    os.truncate(reference, reference.stat().st_size - 10)
    with pytest.raises(CouldNotCheck, match="the reference is truncated"):
        check(files.write(tmp_path / "a.gpkg", parcels(100)), reference=reference)


NATIVE = [
    "POINT(1000 2000)",
    "POINT Z (1000 2000 3)",
    "LINESTRING(1000 1000,1000 1000)",
    "MULTIPOINT(1000 1000,3000 2000)",
    "MULTILINESTRING((1000 1000,1010 1010),(900 900,910 910))",
    BOWTIE,
    "MULTIPOLYGON(((200 200,290 200,290 290,200 200),(250 210,270 210,270 220,250 210)),((300 300,310 300,310 310,300 300)))",
]


@pytest.mark.parametrize("geometry", NATIVE, ids=lambda text: text[:18])
def test_geoarrow_in_files_and_in_memory_equals_wkb(tmp_path, geometry):
    rows = [geometry, None, geometry]
    frame = files.frame(rows)
    expected = check(files.write(tmp_path / "wkb.parquet", rows)).profile
    assert expected.faults["missing"] == 1
    sources = [
        files.write(tmp_path / "native.parquet", rows, geometry_encoding="geoarrow"),
        pa.table(frame.to_arrow()),
        pa.table(frame.to_arrow(geometry_encoding="geoarrow", interleaved=True)),
        pa.table(files.frame([geometry, *rows]).to_arrow(geometry_encoding="geoarrow")).slice(1),
    ]
    of_geometry = "counts", "faults", "places", "sizes", "grid"
    assert [check(s).profile.only(*of_geometry) for s in sources] == [
        expected.only(*of_geometry)
    ] * 4


def test_an_unclosed_geoarrow_ring_is_not_closed_quietly():
    ring = [{"x": x, "y": y} for x, y in ((0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0))]
    rings = pa.array([[ring]])
    field = pa.field("g", rings.type, metadata={"ARROW:extension:name": "geoarrow.polygon"})
    assert check(pa.table([rings], pa.schema([field]))).profile.faults == {"unclosed ring": 1}


def test_geoarrow_in_large_lists_as_polars_gives_it():
    line = pa.array([[[0.0, 0.0], [1.0, 2.0]]], pa.large_list(pa.list_(pa.float64(), 2)))
    field = pa.field("g", line.type, metadata={"ARROW:extension:name": "geoarrow.linestring"})
    assert check(pa.table([line], pa.schema([field]))).to_dict()["bounds"] == [0, 0, 1, 2]


def test_the_crs_of_geoparquet_may_be_absent_or_null(tmp_path):
    wkb = list(files.frame(points((4, 45))).geometry.to_wkb())
    path = files.write_wkb_parquet(tmp_path / "a.parquet", wkb, srid=None, bbox=[0, 0, 1, 1])
    assert check(path).verdict == "fail"
    geo = {"primary_column": "g", "columns": {"g": {"encoding": "WKB", "bbox": [0, 0, 1, 1]}}}
    pq.write_table(pq.read_table(path).replace_schema_metadata({"geo": json.dumps(geo)}), path)
    report = check(path, srid=4326)
    assert (report.verdict, report.to_dict()["bounds"]) == ("pass", [4, 45, 4, 45])


def test_bytes_that_are_not_wkb_are_unparseable(tmp_path):
    whole = files.frame(parcels(1)).geometry.to_wkb()[0]
    noise = np.random.default_rng(0).bytes
    values = [
        b"",
        b"\x01",
        whole[:-3],
        b"\x01\x07\0\0\0\x01\0\0\0" * 50_000,
        *(b"\x01\x06" + noise(40) for _ in range(20)),
    ]
    report = check(files.write_wkb_parquet(tmp_path / "a.parquet", [*values, whole], 25832))
    assert report.profile.faults == {"unparseable": 24}


def test_a_geodataframe_or_a_geoseries():
    frame = files.frame([*parcels(3), BOWTIE]).set_axis(list("abcd"))
    for source in (frame, frame.geometry):
        report = check(source, srid=25832)
        assert (report.verdict, report.profile.offenders[0].id) == ("skip", "d")
    assert check(frame.iloc[:0]).verdict == "fail"
    with pytest.raises(ConfigError, match="cannot check a dict"):
        check({})


def test_a_parquet_srid_may_be_an_esri_code():
    assert parquet._parquet_crs({"crs": "srid:102003"}, {}) == "ESRI:102003"


def test_a_file_of_the_wrong_kind_is_no_reason_to_retry(tmp_path):
    (tmp_path / "a.gpkg").write_text("<html>502 Bad Gateway</html>")
    with pytest.raises(ConfigError, match="it is not a GeoPackage"):
        check("a.gpkg")
