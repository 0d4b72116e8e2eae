import json

import pytest

from spatial_health import ConfigError, CouldNotCheck, check
from spatial_health.sources.vector import jsonstream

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
        (collection(*TWO, totalFeatures=123456789), "utf-8"),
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
    with pytest.raises(CouldNotCheck, match=r"line 1.*<html>"):
        saved("<html>502</html>")
    assert saved(collection()).check("volume").verdict == "fail"
