"""No row and no file drops out of a check unnoticed, and no error quotes a row."""

import json
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from spatial_health import ConfigError, check
from spatial_health.geo.crs import from_srid
from tests.support.lots import lots, save

HEADER = "id,name,lon,lat\n"
BAD_ROW = "99,x,abc,999\n"


def rows(first=0, count=10):
    return "".join(
        f"{n},shop {n},9.{n + 11},51.{n * n % 17 + 11}\n" for n in range(first, first + count)
    )


def write(name, text, encoding="utf-8"):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding)
    return path


def workbook(name, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, text in sheets.items():
        sheet = book.create_sheet(title)
        for line in text.splitlines():
            sheet.append(line.split(","))
    book.save(name)
    return name


def test_notes_beside_a_layer_do_not_turn_it_into_a_plain_table():
    write("in/shops/a.csv", HEADER + rows() + BAD_ROW)
    write("in/shops/notes.txt", "Exported on Monday\n")
    write("in/roads.csv", HEADER + rows())
    assert check("in", layers={"shops": {}, "roads": {}}).check("validity").verdict == "skip"


@pytest.mark.parametrize("lost", ["id,name,Laenge,Breite\n" + rows(10), "id,name\n"])
def test_a_part_without_coordinates_is_refused(lost):
    write("a.csv", HEADER + rows() + BAD_ROW)
    write("b.csv", lost)
    with pytest.raises(ConfigError, match=r"b\.csv has no geometry, but a\.csv has"):
        check("*.csv", id_column="id")


def test_a_broken_part_is_no_document_if_the_data_has_such_names_too():
    write("in/liquor_license_north.csv", HEADER + rows())
    write("in/liquor_license_south.csv", "<html>502 Bad Gateway</html>")
    with pytest.raises(ConfigError, match="liquor_license_south"):
        check("in")


def test_a_stray_quote_does_not_swallow_rows():
    text = HEADER + rows().replace("shop 2", '"Old Mill').replace("shop 7", '"Kings Arms"')
    assert "has a stray quote in line 4" in check(write("a.csv", text)).why


def test_a_cell_may_have_several_lines_and_a_comment_a_comma():
    text = HEADER + rows().replace("shop 2", '"Old\n""Mill""" ') + "# exported on Monday, 1 March\n"
    report = check(write("a.csv", text))
    assert (report.verdict, report.features) == ("pass", 10)


def test_rows_above_the_header_are_no_titles():
    with pytest.raises(ConfigError, match="rows of data above its header"):
        check(write("a.csv", rows() + HEADER + rows(10)))


@pytest.mark.parametrize(
    "title",
    ["Exported,on,2026-01-04,10:30\n", "# bbox,10.0,50.0,11.0\n", "Centre,at,10.5,50.5\n\n"],
)
def test_a_title_may_have_numbers(title):
    assert check(write("a.csv", title + HEADER + rows())).features == 10


def test_a_short_row_that_starts_like_a_comment_is_a_row():
    text = "name,lon,lat,note\nMill,9.5,51.5,old\n# 14 Main St,910.5,550.5\n"
    assert check(write("a.csv", text)).features == 2


def test_a_look_up_sheet_and_a_schema_may_lie_beside_the_data():
    contacts = "id,name,city,phone,email\n1,Ann,Bonn,0228,ann@example.org"
    sites = "id,name,city,lon,lat\n1,Mill,Bonn,7.1,50.7"
    assert check(workbook("a.xlsx", Sites=sites, Contacts=contacts)).verdict == "pass"
    write("in/sites_schema_v2.csv", HEADER + rows())
    write("in/schema.csv", "column,type\nid,integer\n")
    assert check("in").verdict == "pass"


def test_the_second_of_two_rows_is_no_total():
    path = write("a.csv", "name,x,y\nMain St,500010,5700010\nSummer St,500060,5700300\n")
    assert check(path, srid=25832).verdict == "pass"


def test_a_prj_file_picks_the_projected_coordinates():
    write("a.prj", from_srid(25832).definition)
    path = write("a.csv", "x,y,lon,lat\n500010,5700010,9.1,51.4\n500060,5700300,9.2,51.5\n")
    assert check(path).verdict == "pass"


def test_a_sheet_that_lost_its_coordinates_is_refused_and_other_sheets_are_named():
    misspelt = HEADER.replace("lat", "lt") + rows(10)
    path = workbook("a.xlsx", North=HEADER + rows(), South=misspelt)
    with pytest.raises(ConfigError, match=r"sheet 'South' .* no geometry"):
        check(path)
    with pytest.raises(ConfigError, match="no header with a WKT column"):
        check(path, layer="South")
    report = check(workbook("b.xlsx", North=HEADER + rows(), Notes="exported on Monday"))
    assert "not read as spatial data: Notes in b.xlsx" in report.warnings


def test_a_glob_skips_the_lock_file_of_excel():
    workbook("a.xlsx", Shops=HEADER + rows())
    write("~$a.xlsx", "\3" + " " * 160)
    assert check("*.xlsx").features == 10


def test_the_sidecars_of_another_shapefile_show_that_it_is_missing():
    Path("in").mkdir()
    save(lots(), "in/roads.shp")
    save(lots(1), "in/roads.north.shp").unlink()
    assert "roads.north.shx has no .shp file" in check("in").why


def test_a_layer_may_be_named_gdb_and_its_fid_in_any_case():
    lots().to_file("a.gpkg", layer="wells")
    lots(1).to_file("a.gpkg", layer="GDB_Parcels")
    assert {*check("a.gpkg", id_column="FID").layers} == {"wells", "GDB_Parcels"}


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_zip_with_one_name_twice_is_refused():
    with zipfile.ZipFile("a.zip", "w") as zipped:
        zipped.writestr("part.csv", HEADER + BAD_ROW)
        zipped.writestr("part.csv", HEADER + rows())
    with pytest.raises(ConfigError, match=r"two files named part\.csv"):
        check("a.zip")


def test_the_members_of_flat_json_records_are_compared():
    def flat(name, zone):
        places = ({"type": "Point", "coordinates": [9 + n / 100, 51]} for n in range(50))
        return write(name, "\n".join(json.dumps({"zone": zone, "geometry": at}) for at in places))

    assert "zone" in check(flat("a.ndjson", None), reference=flat("b.ndjson", "north")).why


def test_id_column_means_the_property_and_not_the_features_own_id():
    feature = {"type": "Feature", "id": 2, "properties": {"id": 102}, "geometry": None}
    report = check(write("a.geojson", json.dumps(feature)), id_column="id")
    assert [row.id for row in report.check("validity").offenders] == ["102"]


def test_the_covering_of_geoparquet_is_no_attribute():
    lots().to_parquet("before.parquet", write_covering_bbox=True)
    assert check(save(lots(), "a.gpkg"), reference="before.parquet").verdict == "pass"


@pytest.mark.parametrize(
    "text", ["1,Ann,078-05-1120,9.5,51.5\n", HEADER + "1,Müller 1120,9.5,51.5\n"]
)
def test_an_error_quotes_no_row(text):
    with pytest.raises(ConfigError) as error:
        check(write("a.csv", text, "cp1252"), expect={"allowed": {"name": ["Ann"]}})
    assert "1120" not in str(error.value)


@pytest.mark.parametrize("password", ["Secret#99", "Secret/99", "Secret?99"])
def test_a_password_that_is_not_escaped_is_not_shown(password):
    with pytest.raises(ConfigError, match="percent-encode") as error:
        check(f"http://localhost:{password}@127.0.0.1:9/a.csv")
    assert "Secret" not in str(error.value)


@pytest.mark.parametrize("options", [{}, {"id_column": "id"}])
@pytest.mark.parametrize("name", ["license_types.csv", "codes.csv"])
def test_a_look_up_table_may_lie_beside_the_data(name, options):
    write("in/liquor_license.csv", HEADER + rows())
    write(f"in/{name}", "id,meaning\n1,bar\n2,shop\n")
    report = check("in", **options)
    assert (report.verdict, report.features) == ("pass", 10)
    assert f"not read as spatial data: {name}" in report.warnings


@pytest.mark.parametrize(
    "text",
    [
        "error,message\n503,try later\n",
        "id,name\n1,Mill\n2,Inn\n",
        "Nr,Ort,Rechts,Hoch\n1,Mill,500010,5700010\n2,Inn,500020,5700020\n",
        "Nr,Laenge,Breite\n1,9.5,51.5\n2,9.6,51.6\n",
    ],
)
def test_a_broken_part_is_no_look_up_table(text):
    write("in/liquor_license.csv", HEADER + rows())
    write("in/license_types.csv", text)
    with pytest.raises(ConfigError, match=r"license_types\.csv has no geometry"):
        check("in")


def parquet(name, table):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    table.to_parquet(name, index=False)


@pytest.mark.parametrize("options", [{}, {"id_column": "pin"}, {"geometry_column": "geometry"}])
def test_a_parquet_look_up_table_may_lie_beside_the_data(options):
    parquet("in/lots.parquet", lots())
    parquet("in/codes.parquet", pd.DataFrame({"zone": [*"abc"], "meaning": [*"xyz"]}))
    report = check("in", **options)
    assert (report.verdict, report.features) == ("pass", len(lots()))
    assert "not read as spatial data: codes.parquet" in report.warnings


@pytest.mark.parametrize("folder", ["in", "in/year=2026/month=1/day=2/hour=3"])
@pytest.mark.parametrize(
    "broken",
    [
        lambda part: part[["pin", "price", "zone"]],
        lambda part: part[["pin", "price", "zone"]][:0],
        lambda part: part[["pin", "zone"]],
        lambda part: pd.DataFrame({"nr": part.pin, "shape": part.geometry.to_wkb()}),
        lambda part: pd.DataFrame({"nr": part.pin, "shape": part.geometry.to_wkt()}),
        lambda part: pd.DataFrame({"e": part.centroid.x, "n": part.centroid.y}),
    ],
)
def test_a_parquet_part_that_lost_its_geometry_is_no_look_up_table(broken, folder):
    parquet(f"{folder}/1.parquet", lots())
    parquet(f"{folder}/2.parquet", broken(lots(1)))
    with pytest.raises(ConfigError, match=r"2\.parquet has no geometry"):
        check("in")


def test_an_error_quotes_no_row_that_looks_like_a_header():
    with pytest.raises(ConfigError, match="no header") as error:
        check(write("a.csv", "Ann,Smith\nBob,Jones\n"))
    assert "Smith" not in str(error.value)
