"""Every file of a delivery is read, or is known not to be data."""

import base64
import gzip
import json
import os
import shutil
import string
import struct
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
import pytest
import shapely
from deltalake import DeltaTable, write_deltalake

from spatial_health import ConfigError, CouldNotCheck, check
from spatial_health.sources.formats import sidecars_read
from tests.support import files
from tests.support.geometries import BOWTIE, parcels

POINTS = "lon,lat\n9,51\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("2.json", '{"error": {"code": 500}}'),
        ("2.json", '{"message": "Too many requests"}'),
        ("2.csv", "<html>502</html>"),
        ("2.xml", "<Error><Code>AccessDenied</Code></Error>"),
        ("2.txt", "9.5 51.5 100\n"),
        ("2.dxf", "0\nSECTION"),
        ("2.7z", "7z"),
        ("2.dbf", ""),
        ("_2.dwg", ""),
        ("part-2", ""),
    ],
)
def test_a_file_that_is_not_read_stops_the_check(name, text):
    first = files.write(Path("in/1.geojson"), parcels(2))
    Path("in", name).write_text(text)
    for source in ("in", [first, f"in/{name}"]):
        with pytest.raises(ConfigError, match=name):
            check(source)


def test_a_download_in_progress_may_be_retried():
    files.write(Path("in/1.gpkg"), parcels(2))
    Path("in/2.gpkg.part").touch()
    with pytest.raises(CouldNotCheck, match="still being written"):
        check("in")


def test_sidecars_and_documents_are_passed_over():
    files.write(Path("in/a.shp"), parcels(2))
    documents = {
        "LICENSE": "MIT",
        "README.txt": "id,lon,lat\nare the columns",
        "codes.csv": "code,meaning\n1,road\n",
        "fields.txt": "name\ngeometry\narea\n",
        "iso.xml": "<MD_Metadata/>",
    }
    quiet = {"a.shp.xml": "<metadata/>", "a.qml": "", "a.sbn": "", "_SUCCESS": "", "~$a.xlsx": ""}
    for name, text in (documents | quiet).items():
        Path("in", name).write_text(text)
    report = check("in")
    assert (report.verdict, report.features) == ("pass", 2)
    assert report.warnings == ["not read as spatial data: " + ", ".join(documents)]


def test_gzipped_files_and_tables_saved_as_txt_are_part_of_the_batch():
    Path("a.csv").write_text(POINTS)
    Path("b.txt").write_text(POINTS.replace(",", "\t"))
    Path("c.csv.gz").write_bytes(gzip.compress(f"{POINTS}x,51\n".encode()))
    report = check(".")
    assert (report.features, report.profile.offenders[0].file) == (4, "c.csv.gz")


@pytest.mark.parametrize("suffix", [".geojson", ".geojsonl", ".kml", ".gml"])
def test_a_gzipped_file_is_judged_only_whole(suffix):
    packed = Path(f"b{suffix}.gz")
    packed.write_bytes(gzip.compress(files.write(Path(f"a{suffix}"), parcels(9)).read_bytes()))
    assert (check(packed).verdict, check(packed).features) == ("pass", 9)
    os.truncate(packed, packed.stat().st_size - 4)
    with pytest.raises(CouldNotCheck, match="does not open"):
        check(packed)


@pytest.mark.parametrize("gz", [".gz", ".GZ"])
def test_a_gzipped_file_is_a_layer_of_its_own_name_in_any_case(gz):
    Path("in").mkdir()
    Path(f"in/PARCELS.CSV{gz}").write_bytes(gzip.compress(f"{POINTS}8,50\n".encode()))
    Path("in/ROADS.CSV").write_text(POINTS)
    assert check("in", layer="PARCELS").features == 2
    delivery = check("in", layers={"PARCELS": {}, "ROADS": {}})
    assert {name: own.features for name, own in delivery.layers.items()} == {
        "PARCELS": 2,
        "ROADS": 1,
    }
    assert "PARCELS.PRJ" in sidecars_read(f"PARCELS.CSV{gz}")


def rows(geometries):
    wkb = shapely.to_wkb(files.frame(geometries).geometry.values)
    days = [number % 2 for number in range(len(wkb))]
    return pa.table({"id": range(len(wkb)), "day": days, "geometry": pa.array(wkb, pa.binary())})


def test_a_delta_table_has_only_its_live_rows():
    write_deltalake("in/t", rows([BOWTIE] * 10), partition_by="day")
    write_deltalake("in/t", rows(parcels(7)), mode="overwrite")
    DeltaTable("in/t").delete("id = 0")
    for source in ("in/t", "in"):
        report = check(source, srid=25832)
        assert (report.verdict, report.features) == ("pass", 6)
    for part in ("in/t/day=0", "in/t/**/*.parquet"):
        with pytest.raises(ConfigError, match="name the table's own folder"):
            check(part, srid=25832)
    Path(DeltaTable("in/t").file_uris()[0]).unlink()
    with pytest.raises(CouldNotCheck):
        check("in/t", srid=25832)


def test_a_deletion_vector_hides_its_rows():
    write_deltalake(
        "t", rows([BOWTIE, *parcels(3)]), configuration={"delta.enableDeletionVectors": "true"}
    )
    bitmap = struct.pack("<IQIIIHHIH2x", 1681511377, 1, 0, 12346, 1, 0, 0, 16, 0)  # of row 0
    letters = string.digits + string.ascii_letters + ".-:+=^!/*?&<>()[]{}@%$#"
    z85 = "".join(letters[code - 33] for code in base64.a85encode(bitmap).replace(b"z", b"!!!!!"))
    vector = {"storageType": "i", "pathOrInlineDv": z85, "sizeInBytes": 34, "cardinality": 1}
    amend_first_file(deletionVector=vector)
    report = check("t", srid=25832)
    assert (report.verdict, report.features) == ("pass", 3)


def amend_first_file(**members):
    log = next(Path("t/_delta_log").glob("*.json"))
    actions = [json.loads(line) for line in log.read_text().splitlines()]
    next(action for action in actions if "add" in action)["add"].update(members)
    log.write_text("\n".join(map(json.dumps, actions)))


def test_a_delta_log_cannot_name_files_elsewhere():
    write_deltalake("t", rows(parcels(2)))
    elsewhere = Path(DeltaTable("t").file_uris()[0]).rename("elsewhere.parquet")
    amend_first_file(path=elsewhere.absolute().as_uri())
    with pytest.raises(ConfigError, match="outside its folder"):
        check("t", srid=25832)


@pytest.mark.parametrize(
    ("marker", "kind"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/a.commit", "Hudi")]
)
def test_other_table_formats_are_refused_by_name(marker, kind):
    files.write(Path("t/data/a.parquet"), parcels(2))
    Path("t", marker).parent.mkdir()
    Path("t", marker).write_text("{}")
    for source in (".", "t", "t/data/*.parquet"):
        with pytest.raises(ConfigError, match=kind):
            check(source)


def test_an_empty_partition_has_the_partition_columns_too():
    rows = files.frame(parcels(2))[["geometry"]]
    for number, part in enumerate((rows[:1], rows[1:], rows[:0])):
        (folder := Path(f"lots/id={number}")).mkdir(parents=True)
        part.to_parquet(folder / "part.parquet")
    report = check("lots")
    assert (report.verdict, report.features) == ("pass", 2)


def test_hive_partitions_are_columns():
    whole = files.frame(parcels(60)).assign(
        year=[2023, 2024] * 30, town=["Bad Ems", "A/B", None] * 20
    )
    whole.to_file("reference.gpkg")
    for (year, town), part in whole.groupby(["year", "town"], dropna=False):
        name = quote(town, safe="") if isinstance(town, str) else "__HIVE_DEFAULT_PARTITION__"
        (folder := Path(f"load=7/lots/year={year}/town={name}")).mkdir(parents=True)
        part.drop(columns=["year", "town"]).to_parquet(folder / "part.parquet")
    for source in ("load=7/lots", "load=7/lots/*/*/*.parquet"):
        report = check(source, reference="reference.gpkg")
        assert (report.verdict, report.warnings) == ("pass", [])
        assert report.to_dict()["changes"]["unchanged"] == 60
    shutil.rmtree("load=7/lots/year=2023")
    files.write(Path("load=7/wells.parquet"), parcels(2))
    rule = {"expect": {"allowed": {"year": [2023]}}}
    assert "year is not an allowed value: 30 rows" in check("load=7", layers={"lots": rule}).why
