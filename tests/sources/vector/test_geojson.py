import json
from pathlib import Path

import pytest

from spatial_health import ConfigError, CouldNotCheck, check
from spatial_health.sources.vector import jsonstream
from tests.support import files
from tests.support.geometries import BOWTIE

UTM = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::25832"}}
TRIANGLE = [[0, 0], [9, 0], [9, 9], [0, 0]]


def feature(kind="Point", coordinates=(4.8, 45.7), **members):
    geometry = {"type": kind, "coordinates": coordinates, **members}
    return {
        "type": "Feature",
        "properties": {"name": "Genève", "area": float("nan")},
        "geometry": geometry,
    }


def collection(*features, **members):
    return json.dumps(
        {"type": "FeatureCollection", "features": features, **members}, ensure_ascii=False
    )


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonstream, "_BLOCK", 7)  # so that every token is cut somewhere

    def save(text, encoding="utf-8", name="a.geojson", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return check(name, **options)

    return save


TWO = [feature(), feature(coordinates=[5, 46, 170])]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (collection(*TWO, timeStamp=123456789), "utf-8"),
        (collection(*TWO), "utf-8-sig"),
        (collection(*TWO), "cp1252"),
        (
            json.dumps({"features": TWO, "type": "FeatureCollection"}, indent="\t").replace(
                "\n", "\r\n"
            ),
            "utf-8",
        ),
        (json.dumps(TWO), "utf-8"),
        ("\n\n".join(map(json.dumps, TWO)), "utf-8"),
        ("".join(f"\x1e{json.dumps(one)}\n" for one in TWO), "utf-8"),
        ("\n".join(json.dumps(one["geometry"]) for one in TWO), "utf-8"),
    ],
    ids=["plain", "bom", "cp1252", "indented", "array", "lines", "rfc 8142", "bare geometries"],
)
def test_a_variant_gives_the_clean_result(saved, text, encoding):
    report = saved(text, encoding, srid=4326).to_dict()
    assert (report["verdict"], report["features"], report["bounds"]) == (
        "pass",
        2,
        [4.8, 45.7, 5, 46],
    )


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (feature(coordinates=["4,8", "45,7"]), "unparseable"),
        (feature(coordinates=[None, 45]), "unparseable"),
        (feature(coordinates=[True, False]), "unparseable"),
        (feature("LineString", [[1, 2, 3], [True, 2, 3]]), "unparseable"),
        (feature(coordinates=[4]), "unparseable"),
        (feature("Circle"), "unparseable"),
        (feature("Polygon", TRIANGLE), "unparseable"),
        (feature("Polygon", [TRIANGLE, [[5, 1], [6], [6, 2], [5, 1]]]), "unparseable"),
        (
            feature("MultiPolygon", [[TRIANGLE], [[[5, 5], [6, "x"], [6, 6], [5, 5]]]]),
            "unparseable",
        ),
        (feature("Polygon", [[[0, 0], [9, 0], [9, 9], [0, 9]]]), "unclosed ring"),
        (feature(coordinates=[]), "empty"),
        (feature(coordinates=[float("inf"), 45]), "non-finite coordinate"),
        ({"type": "Feature", "geometry": None}, "missing"),
        (None, "unparseable"),
    ],
)
def test_nothing_that_cannot_be_read_is_dropped(saved, bad, reason):
    report = saved(collection(bad, feature()))
    assert (report.features, report.profile.faults) == (2, {reason: 1})


def test_a_corrupt_line_in_a_sequence_holds_the_batch(saved):
    line = json.dumps(feature()) + "\n"
    validity = saved(line * 300 + line[:40] + "\n" + line * 300, name="a.geojsonl").check(
        "validity"
    )
    assert (validity.verdict, "line 30" in validity.message) == ("skip", True)


def test_the_crs_is_found_before_or_after_the_features_or_on_a_geometry(saved):
    metres = feature(coordinates=[500000, 5700000])
    before = json.dumps({"crs": UTM, "features": [metres]})
    own = collection(feature(coordinates=[500000, 5700000], crs=UTM))
    for text in (before, collection(metres, crs=UTM), own):
        assert saved(text, srid=25832).verdict == "pass"
    assert saved(collection(metres)).verdict == "fail"


@pytest.mark.parametrize(
    "crs", [None, {"type": "link", "properties": {"href": "http://127.0.0.1:9/crs"}}]
)
def test_a_null_or_linked_crs_is_unknown(saved, crs):
    assert "unknown" in saved(collection(feature(), crs=crs)).check("crs").message


def test_what_is_not_geojson(saved):
    with pytest.raises(ConfigError, match="JSON, but not GeoJSON"):
        saved('{"error": "quota exceeded"}')
    with pytest.raises(ConfigError, match=r"line 1: expecting .* at character 1 "):
        saved("<html>502</html>")
    assert saved(collection()).check("volume").verdict == "fail"


@pytest.mark.parametrize("padding", [0, 20_000])
def test_a_crs_after_the_features_counts_however_far_from_the_end(saved, padding):
    metres = feature(coordinates=[500000, 5700000])
    text = collection(metres, crs=UTM, note="x" * padding, centre={"coordinates": [1, 2]})
    assert saved(text).to_dict()["crs"] == "EPSG:25832"


def test_each_collection_of_a_sequence_has_its_own_crs(saved):
    text = collection(feature(coordinates=[500000, 5700000]), crs=UTM) + collection(feature())
    assert {group.crs.srid for group in saved(text).profile.groups} == {25832, 4326}


@pytest.mark.parametrize(("good", "bad"), [("}}]}", "}},]}"), ("}]}", "}],}"), ("}]}", "}]} x")])
def test_what_is_not_json_is_held(saved, good, bad):
    assert "breaks off" in saved(collection(feature()).replace(good, bad)).why


def test_a_file_that_ends_too_soon_may_yet_be_completed(saved):
    with pytest.raises(CouldNotCheck, match="at the end"):
        saved('{"type": "FeatureCollection", "features": [')


def test_a_feature_may_have_foreign_members(saved):
    report = saved(collection(feature() | {"coordinates": "elsewhere", "geometries": 3}))
    assert (report.verdict, report.features) == ("pass", 1)


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ({"exceededTransferLimit": True}, {}),
        ({"properties": {"exceededTransferLimit": True}}, {"exceededTransferLimit": False}),
        ({"numberMatched": 3}, {"numberMatched": 3}),
        ({"totalFeatures": 3}, {}),
        ({"numberMatched": "unknown", "links": [{"rel": "next"}]}, {"links": [{"rel": "prev"}]}),
        ({"numberMatched": 3, "links": [{"rel": "next"}]},) * 2,
    ],
)
def test_a_partial_reply_is_held_and_all_its_pages_pass(saved, first, last):
    report = saved(collection(*TWO, **first), name="1.json")
    assert (report.verdict, "1.json says that" in report.why) == ("skip", True)
    saved(collection(feature(), **last), name="2.json")
    assert (check("*.json").verdict, check("*.json").features) == ("pass", 3)


def test_a_page_that_came_twice_counts_once(saved):
    for number in (1, 2):
        page = collection(feature() | {"id": 7}, numberMatched=2, timeStamp=number)
        saved(page, name=f"{number}.json")
    assert "says that 2 rows match, but the batch has 1 of them" in check("*.json").why


def test_a_reply_with_fewer_rows_than_it_says_it_returned(saved):
    assert "has 2 of the 5 rows" in saved(collection(*TWO, numberReturned=5)).why


def esri(*geometries, **members):
    features = [{"attributes": {"OBJECTID": n}, "geometry": g} for n, g in enumerate(geometries, 1)]
    return json.dumps({"features": features, "spatialReference": {"wkid": 4326}, **members})


def clockwise(x, y, size):
    return [[x, y], [x, y + size], [x + size, y + size], [x + size, y], [x, y]]


@pytest.mark.parametrize(
    ("geometry", "kind"),
    [
        ({"x": 1, "y": 2, "z": 3}, "Point"),
        ({"points": [[1, 2], [3, 4]]}, "MultiPoint"),
        ({"paths": [[[1, 2, None], [3, 4, None]]]}, "LineString"),
        ({"paths": [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]}, "MultiLineString"),
        ({"rings": [clockwise(1, 2, 9), clockwise(3, 3, 1)[::-1]]}, "Polygon"),
        (
            {"rings": [clockwise(1, 2, 9), clockwise(20, 20, 1), clockwise(3, 3, 1)[::-1]]},
            "MultiPolygon",
        ),
    ],
)
def test_esri_json(saved, geometry, kind):
    report = saved(esri(geometry), name="a.json", srid=4326)
    assert (report.verdict, report.profile.types) == ("pass", {kind: 1})
    assert report.to_dict()["bounds"][:2] == [1, 2]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (None, "missing"),
        ({"x": "NaN", "y": "NaN"}, "empty"),
        ({"x": "4,8", "y": 2}, "unparseable"),
        ({"rings": [clockwise(1, 2, 9), [[3, 3], [4]]]}, "unparseable"),
        ({"rings": [clockwise(1, 2, 9), clockwise(20, 20, 1)[:-1]]}, "unclosed ring"),
    ],
)
def test_a_bad_esri_feature_is_counted(saved, bad, reason):
    report = saved(esri({"x": 1, "y": 2}, bad), name="a.json")
    assert [(row.id, row.reason) for row in report.profile.offenders] == [("2", reason)]


def test_the_crs_of_esri_json(saved):
    text = esri({"x": 1e6, "y": 6e6}, spatialReference={"wkid": 102100})
    assert saved(text, srid=3857).verdict == "pass"
    assert saved(esri({"x": 1, "y": 2}, spatialReference=None)).verdict == "fail"


def topology(*rows, **members):
    arcs = [[[0, 0], [0, 2]], [[0, 2], [2, 0], [0, -2], [-2, 0]], [[0, 0], ["x", 1]]]
    transform = {"scale": [0.5, 0.25], "translate": [9, 51]}
    objects = {"units": {"type": "GeometryCollection", "geometries": rows}, **members}
    return json.dumps(
        {"type": "Topology", "transform": transform, "arcs": arcs, "objects": objects}
    )


UNIT = {"type": "Polygon", "arcs": [[-2, -1]]}


def test_topojson_is_put_together_from_its_arcs(saved):
    text = topology(UNIT, {"type": "Point", "coordinates": [4, 4]})
    report = saved(text, name="a.topojson").to_dict()
    assert (report["verdict"], report["bounds"]) == ("pass", [9, 51, 11, 52])
    several = saved(topology(UNIT, roads={"type": "GeometryCollection", "geometries": []}))
    assert {name: own.features for name, own in several.layers.items()} == {"units": 1, "roads": 0}


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ({"type": None}, "missing"),
        ({"type": "Polygon", "arcs": [[0, 7]]}, "unparseable"),
        ({"type": "LineString", "arcs": [2]}, "unparseable"),
        ({"type": "Polygon", "arcs": [[1]]}, "unclosed ring"),
    ],
)
def test_a_bad_topojson_geometry_is_counted(saved, bad, reason):
    report = saved(topology(UNIT, bad | {"id": "b"}))
    assert [(row.id, row.reason) for row in report.profile.offenders] == [("b", reason)]


def test_the_id_column_is_found_in_any_case_and_a_misspelt_one_is_an_error(cli):
    path = files.write(Path("a.geojson"), [BOWTIE])
    assert "Grünstraße 0  self-intersection" in cli("check", path, "--id-column", "NAME").out
    outcome = cli("check", path, "--id-column", "nme")
    assert (outcome.code, "did you mean 'name'" in outcome.err) == (2, True)
