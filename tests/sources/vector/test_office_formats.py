"""Excel workbooks and MapInfo files."""

import zipfile
from pathlib import Path

import openpyxl
import pytest

from spatial_health import ConfigError, check
from tests.support import files
from tests.support.geometries import parcels

ROWS = [["id", "lon", "lat"], [1, 4.822512345678, 45.762], [2, -4, "45,7"]]


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    return "a.xlsx"


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": ROWS},
        {"data": [[], ["Stations"], [], ROWS[0], ROWS[1], [], ROWS[2]]},
        {"data": [[None, *row] for row in ROWS]},
        {"notes": [["About"], ["Made today"]], "empty": [], "data": ROWS},
        {"data": [["wkt"], ["POINT(4.822512345678 45.762)"], ["POINT(-4 45.7)"]]},
    ],
)
def test_a_workbook_is_read_as_a_csv_is(sheets):
    report = check(workbook(**sheets), srid=4326).to_dict()
    assert (report["verdict"], report["features"]) == ("pass", 2)
    assert report["bounds"] == [-4, 45.7, 4.822512345678, 45.762]


@pytest.mark.parametrize(("cells", "reason"), [([], "missing"), (["#N/A", 4], "unparseable")])
def test_a_bad_row_of_a_sheet_is_counted(cells, reason):
    report = check(workbook(data=[*ROWS, [3, *cells]]))
    assert [(row.id, row.reason) for row in report.profile.offenders] == [("3", reason)]


def test_a_sheets_booleans_meet_an_expectation_of_booleans():
    path = workbook(data=[[*ROWS[0], "open"], [*ROWS[1], True], [*ROWS[2], False]])
    found = check(path, expect={"allowed": {"open": [True]}}).check("attributes")
    assert [row.id for row in found.offenders] == ["2"]


def test_sheets_with_geometry_are_layers():
    path = workbook(north=ROWS, south=ROWS[:2])
    assert list(check(path).layers) == ["north", "south"]
    assert check(path, layer="south").features == 1


def test_a_sheet_that_breaks_off_is_not_judged_by_its_first_rows():
    with zipfile.ZipFile(workbook(data=ROWS)) as whole, zipfile.ZipFile("b.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name).partition(b'<row r="3"')[0])
    with pytest.raises(ConfigError, match="corrupt in xl/worksheets"):
        check("b.xlsx")


def mif(*objects, rows=None):
    header = 'Version 300\nCharset "WindowsLatin1"\nDelimiter ","\nCoordSys Earth Projection 1, 104\nColumns 1\n  n Integer\nData\n\n'
    Path("a.mif").write_text(header + "\n".join(objects) + "\n")
    Path("a.mid").write_text("1\n" * (rows or len(objects)))
    return check("a.mif")


def test_the_objects_and_styles_of_a_mif():
    report = mif(
        'Point 1 2\n    Symbol (35,0,12,"Map Symbols",0,0)',
        "Pline Multiple 2\n 2\n1 2\n3 4\n 2\n5 6\n7 8\n    Pen (1,2,0)\n    Smooth",
        'Text\n    "Point 5"\n    1 2 3 4\n    Font ("Arial",0,0,0)\n    Justify Center',
        "Collection 2\nPline 2\n1 2\n3 4\nMultipoint 1\n5 6",
    )
    assert (report.verdict, report.features) == ("pass", 4)


def test_a_bad_object_of_a_mif_is_counted_or_holds_the_batch():
    report = mif("Point 1 2", "Point x 2", "None")
    assert report.profile.faults == {"unparseable": 1, "missing": 1}
    assert "has 1 of the 3 rows" in mif("Point 1 2", "Point 1", "Point 3 4").why
    assert "1 objects but 2 rows" in mif("Point 1 2", rows=2).why


def test_a_deleted_row_of_a_tab_is_no_damage():
    table = files.write(Path("a.tab"), parcels(3)).with_suffix(".dat")
    content = bytearray(table.read_bytes())
    content[int.from_bytes(content[8:10], "little")] = ord("*")
    table.write_bytes(content)
    index = table.with_suffix(".id")
    index.write_bytes(bytes(4) + index.read_bytes()[4:])
    assert (check("a.tab").verdict, check("a.tab").features) == ("pass", 2)
