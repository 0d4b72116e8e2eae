"""Values that only one format can have come out as they went in."""

import json
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pyarrow as pa
import pyogrio
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from spatial_health import ConfigError, check
from spatial_health.sources.vector import records
from tests.support import files
from tests.support.geometries import points
from tests.writing import stored


def clean(batch, output="clean.gpkg", **options):
    report = check(batch, clean_rows=output, **options)
    assert report.verdict == "pass", report.why
    return stored.read_back(output)


def test_a_zone_is_written_as_a_time_with_its_offset():
    noon = pa.array([datetime(2024, 1, 2, 10, tzinfo=UTC)], pa.timestamp("ns", "Europe/Athens"))
    assert clean(stored.parquet({"at": noon}))["at"] == ["2024-01-02T12:00:00.000+02:00"]
    assert pyogrio.read_info("clean.gpkg")["ogr_types"] == ["OFTDateTime"]


def test_a_flatgeobufs_times_are_judged_in_utc():
    batch = stored.through_gdal("a.fgb")({"at": [datetime.fromisoformat("2024-01-02T01:00+02:00")]})
    expect = {"between": {"at": [date(2024, 1, 1), date(2024, 1, 1)]}}
    (found,) = clean(batch, "clean.parquet", expect=expect)["at"]
    assert found.isoformat() == "2024-01-02T01:00:00+02:00"


@pytest.mark.parametrize("suffix", [".shp", ".fgb", ".gpkg", ".tab"])
def test_a_real_column_under_one_of_gdals_names(suffix):
    values = {"OGC_FID": [70, 7]} | ({"wkb_geometry": ["a", "b"]} if suffix == ".fgb" else {})
    frame = files.frame(points((9, 51), (9, 51)), 4326).assign(**values)
    frame.to_file("a" + suffix)
    found = clean("a" + suffix, expect={"between": {"OGC_FID": [7, 70]}})
    assert {name: sorted(found[name]) for name in values} == {
        n: sorted(v) for n, v in values.items()
    }


def test_a_time_of_day():
    header = 'Version 900\nDelimiter ","\nCoordSys Earth Projection 1, 104\nColumns 2\n'
    (batch := Path("a.mif")).write_text(f"{header}opens Time\nname Char(9)\nData\nPoint 9 51\n")
    Path("a.mid").write_text('123000000,"a"\n')
    assert (clean(batch, "clean.parquet")["opens"], clean(batch)["name"]) == ([time(12, 30)], ["a"])


def test_a_features_id_is_kept_beside_a_property_of_that_name(monkeypatch):
    monkeypatch.setattr(records, "MAX_CHUNK_ROWS", 1)

    def ids(*pairs, **others):
        point = {"type": "Point", "coordinates": [9, 51]}
        features = [
            {"id": own, "geometry": point, "properties": {"id": named} | others}
            for own, named in pairs
        ]
        Path("a.geojson").write_text(json.dumps({"features": features}))
        return {
            name: values
            for name, values in clean("a.geojson").items()
            if "id" in name and name != "fid"
        }

    assert ids((1, 1), (2, 2)) == {"id": [1, 2]}
    assert ids((1, 1), (2, 9)) == {"id": [1, 9], "feature_id": [1, 2]}
    assert ids(("a.1", 5), feature_id="x") == {
        "id": [5],
        "feature_id": ["x"],
        "feature_id_": ["a.1"],
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lon,lat,a,b\n9,51, x ,  \n", {"a": [" x "], "b": ["  "]}),
        ('lon,lat,a,b\n9,51,  x,"y, z"\n', {"a": ["  x"], "b": ["y, z"]}),
        ('lon,lat,a,b\n9,51,x, "y, z"\n', {"a": ["x"], "b": ["y, z"]}),
        ('lon, lat, a, b\n9, 51, x , " y"\n', {"a": ["x "], "b": [" y"]}),
        (",lon,lat,a,\n0,9,51,x,\n", {"field_1": ["0"], "a": ["x"]}),
    ],
)
def test_a_cells_spaces_are_its_own_unless_the_header_has_them_too(text, expected):
    Path("a.csv").write_text(text)
    found = clean("a.csv", "clean.parquet", expect={"allowed": {"a": ["x"]}})
    assert {name: found[name] for name in found.keys() - {"lon", "lat", "geometry"}} == expected


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_a_workbooks_cells(epoch):
    cells = [
        (date(2024, 1, 15), "DD.MM.YYYY", "2024-01-15"),
        (datetime.fromisoformat("2024-01-15 12:30"), "d/m/yy", "2024-01-15 12:30:00"),
        (time(12, 30), "h:mm", "12:30:00"),
        (timedelta(hours=36, minutes=5), "[h]:mm", "36:05:00"),
        (True, "General", "TRUE"),
        (501, "00000", "00501"),
        (123456, "00000", "123456"),
        (5011234, r"00000\-0000", "00501-1234"),
        (7, '"A"000', "A007"),
        (0.125, "0%", "0.125"),
        (1234.5678, "#,##0.00", "1234.5678"),
        (1.5, "00000", "1.5"),
        ("a_x000D_\nb", "@", "a\r\nb"),
    ]
    book = openpyxl.Workbook()
    book.epoch = epoch
    book.active.append(["lon", "lat", "value"])
    for value, number_format, _ in cells:
        book.active.append([9, 51, value])
        book.active.cell(book.active.max_row, 3).number_format = number_format
    book.save("a.xlsx")
    assert clean("a.xlsx", encoding="cp1252")["value"] == [text for _, _, text in cells]


def test_a_strict_workbook():
    with ZipFile(stored.workbook({"name": ["a"]})) as usual, ZipFile("b.xlsx", "w") as strict:
        for name in usual.namelist():
            namespace = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
            strict.writestr(name, re.sub(namespace, rb"purl.oclc.org/ooxml/\1", usual.read(name)))
    assert clean("b.xlsx")["name"] == ["a"]


def test_values_of_one_name_in_xml():
    path = Path(stored.gml({"use": ["park"]}))
    path.write_text(path.read_text().replace("<use>", "<use>\n  farm\n</use><use>"))
    found = clean(path)
    assert (found["use"], found["use_1"]) == (["park"], ["farm"])


def test_what_changes_its_type_is_named():
    batch = stored.parquet(
        {"short": [Decimal("0.10")], "long": [Decimal("1." + "1" * 20)], "n": [float("nan")]}
    )
    assert check(batch, clean_rows="clean.gpkg").warnings == [
        "in clean.gpkg, these columns are text, since no one type fits them: 'long'",
        "in clean.gpkg, these columns have null for NaN: 'n'",
    ]
    assert stored.read_back("clean.gpkg")["short"] == [0.1]


def test_files_whose_types_differ():
    Path("in").mkdir()
    Path(stored.parquet({"n": [2**53 + 1], "x": [1]})).rename("in/a.parquet")
    Path(stored.parquet({"n": [0.5], "x": [0.5], "only": [True]})).rename("in/b.parquet")
    found = clean("in", "clean.parquet")
    assert (found["n"], found["x"]) == ([str(2**53 + 1), "0.5"], [1, 0.5])
    assert found["only"] == [None, True]


def test_half_of_a_character_is_refused():
    Path("a.geojsonl").write_text(
        r'{"geometry": {"type": "Point", "coordinates": [9, 51]}, "properties": {"a": "x\ud800"}}'
    )
    assert check("a.geojsonl").verdict == "pass"
    with pytest.raises(ConfigError, match=r"unpaired surrogate\) in 'x\\ud800'"):
        clean("a.geojsonl")
