"""Text comes out right, or the run stops and asks for its encoding. Text that is only counted never stops it."""

import json
from pathlib import Path

import geopandas
import pyproj
import pytest

from spatial_health import ConfigError, check
from tests.support import files
from tests.support.geometries import points

NAMES = ["Müller", "Möller", "5 €"]


def write(suffix, encoding, column="name", cpg=None, stem="a"):
    path = Path(stem + suffix)
    frame = files.frame(points((9, 51), (9, 51), (9, 52)), 4326).drop(columns="name")
    frame[column] = NAMES
    if suffix == ".shp":
        frame.to_file(path, encoding=encoding)
        path.with_suffix(".cpg").write_text(cpg) if cpg else path.with_suffix(".cpg").unlink()
    elif suffix == ".csv":
        frame.to_wkt().to_csv(path, index=False, encoding=encoding)
        path.with_suffix(".prj").write_text(frame.crs.to_wkt())
    else:
        path.write_text(json.dumps(frame.to_geo_dict(drop_id=True), ensure_ascii=False), encoding)
    return path


def clean(path, column="name", **options):
    assert check(path, clean_rows="clean.gpkg", **options).verdict == "pass"
    return list(geopandas.read_file("clean.gpkg")[column])


every_format = pytest.mark.parametrize("suffix", [".csv", ".shp", ".geojson"])


@every_format
def test_text_that_is_only_counted_stays_distinct(suffix):
    report = check(write(suffix, "cp1252"), expect={"unique": "name"}, id_column="name")
    assert (report.verdict, report.metrics) == (
        "pass",
        check(write(suffix, "utf-8"), expect={"unique": "name"}, id_column="name").metrics,
    )
    assert f"a{suffix} has text that is not UTF-8 in 'name'" in report.warnings[0]


@every_format
@pytest.mark.parametrize(
    "needs",
    [
        {"clean_rows": "clean.parquet"},
        {"expect": {"allowed": {"NAME": NAMES}}},
        {"rules": [{"name": "r", "sql": "name = 'Müller' OR name <> 'Müller'"}]},
        {"rules": [{"name": "r", "function": lambda rows: [n in NAMES for n in rows["name"]]}]},
        {"offenders": "offenders.gpkg", "id_column": "name"},
    ],
)
def test_text_that_is_needed_asks_for_its_encoding(suffix, needs):
    path = write(suffix, "cp1252")
    with pytest.raises(ConfigError, match=r"'M\\xfcl' in column 'name'.* option encoding"):
        check(path, **needs)
    assert check(path, encoding="Windows-1252", **needs).verdict == "pass"


@every_format
def test_so_does_the_name_of_a_column(suffix):
    path = write(suffix, "cp1252", "Straße", cpg="UTF-8")
    assert check(path).verdict == "pass"
    for needs in ({"expect": {"columns": ["Straße"]}}, {"id_column": "Straße"}):
        with pytest.raises(ConfigError, match="option encoding"):
            check(path, **needs)
        assert clean(path, "Straße", encoding="cp1252", **needs) == NAMES


@pytest.mark.parametrize("suffix", [".csv", ".geojson"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("stated", [None, "cp1252"])
def test_unicode_needs_no_option_and_outranks_it(suffix, encoding, stated):
    assert clean(write(suffix, encoding), encoding=stated) == NAMES


@pytest.mark.parametrize(
    ("encoding", "cpg"), [("cp1252", "1252"), ("utf-8", "UTF-8"), ("utf-8", None)]
)
def test_nor_does_a_shapefile_that_declares_its_own_or_is_utf_8(encoding, cpg):
    assert clean(write(".shp", encoding, "Straße", cpg), "Straße", id_column="Straße") == NAMES


def test_a_dbf_that_calls_itself_ansi_has_a_euro_sign():
    path = write(".shp", "cp1252")
    with path.with_suffix(".dbf").open("r+b") as file:
        file.seek(29)
        file.write(b"\x57")
    assert clean(path) == NAMES


@pytest.mark.parametrize(
    ("suffix", "encoding", "option"),
    [(".csv", "cp1252", None), (".csv", "utf-8", "utf-8"), (".geojson", "utf-8", None)],
)
def test_the_reference_has_the_batchs_encoding_unless_it_has_its_own(suffix, encoding, option):
    reference = write(suffix, encoding, "Straße", stem="reference")
    options = {"encoding": "cp1252", "reference_encoding": option}
    report = check(write(".csv", "cp1252", "Straße"), reference=reference, **options)
    assert report.check("attributes").verdict == "pass"


@pytest.mark.parametrize("name", ["nonsense", "hex", "idna"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(ConfigError, match="is not known"):
        check("a.csv", encoding=name)


@pytest.mark.parametrize(
    "prj",
    [
        pyproj.CRS(25832).to_wkt("WKT1_ESRI").replace("ETRS_1989_UTM", "Süd").encode("cp1252"),
        b"Projection UTM\nZone 32\nDatum WGS84\nUnits METERS\nParameters\n",
        b"EPSG:25832",
        pyproj.CRS(25832).to_wkt().encode("utf-8-sig"),
    ],
    ids=["not UTF-8", "ArcInfo", "a code", "WKT 2"],
)
def test_a_prj_in_any_form_is_read(prj):
    path = files.write(Path("a.shp"), points((500_000, 5_700_000)))
    path.with_suffix(".prj").write_bytes(prj)
    assert check(path).verdict == "pass"
