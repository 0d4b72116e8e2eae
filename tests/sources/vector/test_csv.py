"""CSV as people save it."""

from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spatial_health import ConfigError, check
from spatial_health.sources.reading import Reading, ReadOptions
from spatial_health.sources.vector import csv_rows, delimited

CLEAN = "id,name,lon,lat\n1,Fourvière,4.8225,45.7622\n2,Gerland,-4.8317,45.7\n"
BOUNDS = [-4.8317, 45.7, 4.8225, 45.7622]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8", **options):
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        return check("a.csv", **options)

    return save


VARIANTS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'id,lon,lat\n1,"4,8225","45,7622"\n2,"-4,8317","45,7"\n',
    "tabs": CLEAN.replace(",", "\t"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "header case": CLEAN.replace("lon,lat", " LONGITUDE , Latitude"),
    "header words": CLEAN.replace("lon,lat", "Site Lon (deg),Site Lat (deg)"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n   \n"),
    "title": "Stations, by district\nexported today,,,\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comment": CLEAN + "# checked\n",
    "spaces": CLEAN.replace(",", ", "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "no final newline": CLEAN.strip(),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "line break in a cell": CLEAN.replace("Gerland", '"Ger\nland, ""sud"""'),
    "a column called shape": "geometry,lat,lon\nround,45.7622,4.8225\nflat,45.7,-4.8317\n",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_result(saved, variant):
    report = saved(VARIANTS[variant]).to_dict()
    assert [report[key] for key in ("verdict", "features", "bounds", "crs")] == [
        "pass",
        2,
        BOUNDS,
        "EPSG:4326",
    ]


def test_accents_in_a_legacy_encoding_do_not_matter(saved):
    assert saved(CLEAN.replace("name", "libellé"), "cp1252").to_dict()["bounds"] == BOUNDS


@pytest.mark.parametrize(
    "text",
    [
        "x;y\n534.333;5.735.592,5\n",
        'x,y\n"534,333","5,735,592.5"\n',
        "x;y\n534\u00a0333;5\u00a0735\u00a0592,5\n",
        "Easting;Northing\n534'333;5'735'592.5\n",
    ],
)
def test_thousands_marks(saved, text):
    assert saved(text, srid=3857).to_dict()["bounds"][:2] == [534333, 5735592.5]


def test_a_comma_that_may_be_either_mark_is_not_guessed(saved):
    with pytest.raises(ConfigError, match="'534,333' may mark decimals or thousands"):
        saved('x,y\n"534,333","181,250"\n', srid=27700)
    assert saved("lon;lat\n4,822;45,762\n").to_dict()["bounds"][:2] == [4.822, 45.762]


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (",", "missing"),
        ("4.8,", "unparseable"),
        ("4.8", "unparseable"),
        ("n/a,45.7", "unparseable"),
        ("4.8x,45.7", "unparseable"),
        ("4.8.1,45.7", "unparseable"),
        ("4_8,45.7", "unparseable"),
        ("4,8,45,7", "unparseable"),
        ("inf,45.7", "non-finite coordinate"),
    ],
)
def test_a_coordinate_that_cannot_be_read_is_a_bad_row(saved, cells, reason):
    report = saved(f"{CLEAN}3,Vaise,{cells}\n")
    assert [(row.id, row.reason) for row in report.profile.offenders] == [("3", reason)]
    assert report.to_dict()["bounds"] == BOUNDS


def test_rows_without_an_id_are_named_by_line(saved):
    assert saved("Title\nlon,lat\n4,45\n\n,\n5,46\n").profile.offenders[0].id == "line 5"


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        ('3,"Vaise,4,45\n' + "4,x,4,45\n" * 9, "quote that never closes"),
        ("3,Vaise,4.8", "middle of line 4"),
    ],
)
def test_a_broken_file_is_held_whatever_the_limit(saved, tail, message):
    validity = saved(CLEAN + tail, thresholds={"max_invalid_ratio": 1}).check("validity")
    assert (validity.verdict, message in validity.message) == ("skip", True)


@pytest.mark.parametrize(
    "text",
    [
        'id,WKT\n1,"LINESTRING (1 2, 3 4)"\n',
        "wkt\nlinestring(1 2,3 4)\n",
        "Routes\nid;tracé\n1;LINESTRING (1 2, 3 4)\n",
        'x,y,geom\n9,9,"SRID=4326;LINESTRING Z (1 2 0,3 4 0)"\n',
    ],
)
def test_a_wkt_column_is_found_by_name_or_content(saved, text):
    assert saved(text, assume_srid=4326).to_dict()["bounds"] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "text",
    [
        "POINT(1,5 2,5)",
        "POINT(1 2) x",
        "POINT(1 2",
        "POINT(a b)",
        "POINT(9_0 5_1)",
        "POINT(0x10 1)",
        "POINT(\u0661 2)",
        "POINT(1 2)\0x",
        "LINESTRING(1 2,3 4 5)",
        "POINT Z (1 2)",
        "MULTIPOINT(POINT(1 2))",
        "CIRCLE(1 2)",
    ],
)
def test_broken_wkt_is_unparseable(saved, text):
    assert saved(f"id;wkt\n1;{text}\n").profile.faults == {"unparseable": 1}


def test_where_the_crs_comes_from(saved):
    plain = "X,Y\n4.8,45.7\n"
    assert saved(plain).verdict == "fail"
    assert saved(plain, srid=4326).verdict == saved(plain, assume_srid=4326).verdict == "pass"
    assert saved(plain, assume_srid=4258, srid=4326).verdict == "fail"
    assert saved(CLEAN, srid=4258).to_dict()["crs"] == "EPSG:4258"


def test_the_crs_picks_between_degrees_and_eastings(saved):
    both = "x,y,lon,lat\n500000,5700000,9,51.45\n"
    assert saved(both).to_dict()["bounds"][0] == 9
    assert saved(both, srid=25832).to_dict()["bounds"][0] == 500000


def test_two_places_in_a_row_must_be_chosen_between(saved):
    trips = "from_lon,from_lat,to_lon,to_lat\n1,2,3,4\n"
    with pytest.raises(ConfigError, match="'from_lon' and 'from_lat'; 'to_lon' and 'to_lat'"):
        saved(trips)
    assert saved(trips, x_column="to_lon", y_column="to_lat").to_dict()["bounds"] == [3, 4, 3, 4]


def test_a_reference_need_not_share_the_column_names_of_its_batch(saved, tmp_path):
    (tmp_path / "reference.csv").write_text("lon,lat\n3,4\n")
    assert (
        saved(
            "e,n\n3,4\n", x_column="e", y_column="n", srid=4326, reference="reference.csv"
        ).verdict
        == "pass"
    )


def test_a_header_alone_is_an_empty_batch(saved):
    assert saved("id,lon,lat\n").check("volume").verdict == "fail"


def test_a_file_without_a_header_loses_no_row_to_it(saved):
    with pytest.raises(ConfigError, match="no header"):
        saved("1,POINT(1 2)\n2,POINT(3 4)\n")


@pytest.mark.parametrize("typo", ["7.123.456", '"7,123,456"', "7..1"])
@pytest.mark.parametrize(("header", "srid"), [("lon,lat", 4326), ("x,y", 4326), ("x,y", 3857)])
def test_one_mistyped_cell_is_one_bad_row(saved, header, srid, typo):
    north = 51 if srid == 4326 else 451
    report = saved(f"{header}\n{typo},{north}.2\n" + f"7.102,{north}.100\n" * 30, srid=srid)
    assert report.profile.faults == {"unparseable": 1}
    assert report.to_dict()["bounds"] == [7.102, north + 0.1] * 2


def test_one_mistyped_cell_does_not_decide_what_a_comma_is(saved):
    with pytest.raises(ConfigError, match="may mark decimals or thousands"):
        saved('x,y\n"534,33","181,250"\n' + '"534,333","181,250"\n' * 30, srid=27700)


def test_a_row_of_totals_is_not_taken_for_a_place(saved):
    rows = "name,x,y\na,500000,5700000\nb,500010,5700010\n"
    assert "totals in line 4" in saved(rows + "Total,1000010,11400010\n", srid=25832).why
    assert saved(rows + "Total,500020,5700020\n", srid=25832).verdict == "pass"


CELLS = [
    "",
    " ",
    "a",
    "#a",
    '"a,b"',
    ' "a,b"',
    '"a\nb"',
    '5" pipe',
    '"a""b"',
    '"a"b',
    "é",
    "4.5",
    '"',
]
LINES = st.lists(st.sampled_from(CELLS), min_size=1, max_size=4).map(",".join)
ROWS = st.one_of(st.sampled_from(CELLS).map("{},4.5,45".format), LINES)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(ROWS, max_size=8), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 60))
def test_the_quick_parser_and_the_size_of_blocks_change_nothing(tmp_path, lines, end, size):
    (path := tmp_path / "a.csv").write_bytes(end.join(["name,lon,lat", *lines, ""]).encode())

    def read():
        reading = Reading(path, "a.csv", ReadOptions(attributes=True))
        rows = [
            (chunk.row(i).id, wkb, chunk.attributes["name"][i].as_py())
            for chunk in delimited.read(reading)
            for i, wkb in enumerate(chunk.wkb)
        ]
        return rows, reading.damage

    with patch.object(csv_rows.CsvRows, "_regular", return_value=None):
        expected = read()
    with patch.object(csv_rows, "_BLOCK_CHARACTERS", size):
        assert read() == expected
