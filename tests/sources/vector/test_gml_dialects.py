"""GML as other programs write it. Where GDAL reads a file, it says what is right."""

import shutil
from pathlib import Path

import pyogrio
import pytest
import shapely

from spatial_health import ConfigError, CouldNotCheck, check, verify
from spatial_health.geo import crs as crs_tools
from spatial_health.sources import no_progress
from spatial_health.sources.file_source import FileSource
from spatial_health.sources.reading import ReadOptions
from spatial_health.sources.vector import gdal, gml
from tests.support import outside
from tests.support.ledger import with_former_hashes

GML = 'xmlns:gml="http://www.opengis.net/gml"'
FME = 'xmlns:fme="http://www.safe.com/gml/fme"'
URN = 'srsName="urn:ogc:def:crs:EPSG::4326"'
SQUARE, CROSSED = "51 9 51 10 52 10 52 9 51 9", "51 9 52 10 51 10 52 9 51 9"


def collection(*features, root="FeatureCollection", stated="", before=""):
    members = "".join(
        f'<gml:featureMember><well gml:id="w{n}">{feature}</well></gml:featureMember>'
        for n, feature in enumerate(features, 1)
    )
    return f'<?xml version="1.0"?><{root} {GML} {stated}>{before}{members}</{root}>'


def point(numbers="51 9", crs=URN):
    return f"<gml:Point {crs}><gml:pos>{numbers}</gml:pos></gml:Point>"


def shell(numbers=SQUARE):
    return f"<gml:exterior><gml:LinearRing><gml:posList>{numbers}</gml:posList></gml:LinearRing></gml:exterior>"


def area(numbers=SQUARE):
    return f"<gml:Polygon {URN}>{shell(numbers)}</gml:Polygon>"


def saved(text, name="a.gml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def rows(path, layer=None):
    """Each row's geometry, and its CRS."""
    source = FileSource([str(path)], ReadOptions(layer=layer), no_progress)
    return [(shapely.from_wkb(wkb), chunk.crs) for chunk in source.chunks() for wkb in chunk.wkb]


def assert_read_as_gdal_does(path):
    with gdal.quiet():
        layers = [name for name, _ in pyogrio.list_layers(path)]
        assert layers
        for layer in layers:
            meta, table = pyogrio.read_arrow(path, layer=layer)
            expected = shapely.from_wkb(table[meta["geometry_name"] or "wkb_geometry"].to_pylist())
            geometries, systems = zip(*rows(path, layer), strict=True)
            assert all(expected)
            assert list(geometries) == list(expected)
            declared = crs_tools.from_definition(meta["crs"])
            assert all(crs_tools.same(crs, declared) for crs in systems)


@pytest.mark.parametrize("stated", ["", FME])
@pytest.mark.parametrize(
    "name",
    [
        "EPSG:4326",
        "EPSG:4258",
        "EPSG:25832",
        "EPSG:31467",
        "CRS:84",
        "osgb:BNG",
        "urn:ogc:def:crs:EPSG::4326",
        "urn:ogc:def:crs:EPSG::2180",
        "urn:ogc:def:crs:OGC:1.3:CRS84",
        "urn:ogc:def:crs:ESRI::104199",
        "urn:ogc:def:crs:IGNF::LAMB93",
        "http://www.opengis.net/def/crs/EPSG/0/4326",
        "http://www.opengis.net/gml/srs/epsg.xml#4326",
    ],
)
def test_the_crs_and_its_axis_order_are_those_of_gdal(name, stated):
    geometry = point(crs=f'srsName="{name}"')
    assert_read_as_gdal_does(saved(collection(f"<at>{geometry}</at>", stated=stated)))


def test_fme_writes_latitude_first():
    text = collection("<at>" + point(crs='srsName="EPSG:4326"') + "</at>", stated=FME)
    assert check(saved(text)).to_dict()["bounds"] == [9, 51, 9, 51]


@outside.required
@pytest.mark.parametrize("path", sorted(outside.DATA.glob("xml/*")), ids=lambda path: path.name)
def test_the_outside_samples_are_read_as_gdal_reads_them(path):
    assert_read_as_gdal_does(Path(shutil.copyfile(path, path.name)))


def test_citygml_is_in_three_dimensions():
    ring = "500000 5700000 7 500009 5700000 7 500009 5700009 7 500000 5700000 7"
    polygon = f'<gml:Polygon srsName="EPSG:25832">{shell(ring)}</gml:Polygon>'
    assert_read_as_gdal_does(saved(collection(f"<roof>{polygon}</roof>", root="CityModel")))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("<gml:pos>51 9</gml:pos>", "POINT (9 51)"),
        (point(crs=""), "POINT (9 51)"),
        ("<gml:posList>51 9 52 10</gml:posList>", "LINESTRING (9 51, 10 52)"),
        ("<gml:pos>51 9</gml:pos><gml:pos>52 10</gml:pos>", "LINESTRING (9 51, 10 52)"),
        (shell(), "POLYGON ((9 51, 10 51, 10 52, 9 52, 9 51))"),
        (
            f"<gml:patches><gml:PolygonPatch>{shell()}</gml:PolygonPatch></gml:patches>",
            "POLYGON ((9 51, 10 51, 10 52, 9 52, 9 51))",
        ),
        (
            "<gml:pointMember><Mast><gml:pos>51 9</gml:pos></Mast></gml:pointMember>",
            "MULTIPOINT ((9 51))",
        ),
    ],
)
def test_a_geometry_type_of_the_application_keeps_its_crs(content, expected):
    own = f'<at><Raised {URN}>{content}<height>3</height><note href="#n"/></Raised></at>'
    ((geometry, crs),) = rows(saved(collection(own)))
    assert (geometry.wkt, crs.srid) == (expected, 4326)


@pytest.mark.parametrize("name", ["urn:x-county:crs:grid", "COUNTY", "EPSG:999999"])
def test_assume_srid_says_what_an_unknown_name_means(name):
    path = saved(collection("<at>" + point("500000 5700000", f'srsName="{name}"') + "</at>"))
    assert check(path).check("crs").verdict == "fail"
    report = check(path, assume_srid=25832, srid=25832).to_dict()
    assert (report["verdict"], report["bounds"][:2]) == ("pass", [500000, 5700000])


def test_assume_srid_leaves_a_known_name_alone():
    path = saved(collection(f"<at>{point()}</at>"))
    assert check(path, assume_srid=25832, srid=25832).check("crs").verdict == "fail"


def test_a_choice_of_geometry_properties_is_one_column():
    one = f"<gml:polygonProperty>{area()}</gml:polygonProperty>"
    many = f"<gml:multiPolygonProperty><gml:MultiPolygon><gml:polygonMember>{area()}</gml:polygonMember></gml:MultiPolygon></gml:multiPolygonProperty>"
    report = check(saved(collection(one, many, one)))
    assert (report.verdict, report.features) == ("pass", 3)
    bad = check(saved(collection(one, many.replace(SQUARE, CROSSED), "")))
    assert bad.profile.faults == {"self-intersection": 1, "missing": 1}


def test_a_second_geometry_does_not_stand_in_for_a_missing_first():
    label = f"<label>{point()}</label>"
    path = saved(collection(label, f"<outline>{area()}</outline>{label}"))
    assert [(row.id, row.reason) for row in check(path).profile.offenders] == [("w1", "missing")]
    assert check(path, geometry_column="label").verdict == "pass"


def test_the_areas_of_a_property_are_judged_and_not_its_label_point():
    report = check(saved(collection(f"<at>{point('0 0')}{area()}{area(CROSSED)}</at>")))
    assert report.profile.faults == {"self-intersection": 1}
    assert report.to_dict()["bounds"] == [9, 51, 10, 52]


def unwrapped(*geometries, around="{}", stated=""):
    wells = "".join(
        f"<Well {stated.format(n)}><depth>3</depth>{geometry}</Well>"
        for n, geometry in enumerate(geometries, 1)
    )
    return f"<Register {GML}>{around.format(wells)}</Register>"


@pytest.mark.parametrize("name", ["a.gml", "a.xml"])
@pytest.mark.parametrize("around", ["{}", "<wells>{}</wells>"])
@pytest.mark.parametrize(
    ("stated", "place"),
    [("", "<at>{}</at>"), ('gml:id="w{}"', "{}"), ('fid="w{}"', "<at><Site><g>{}</g></Site></at>")],
)
def test_features_need_no_member_element(name, around, stated, place):
    geometries = ["", place.format(area()), place.format(area(CROSSED))]
    report = check(saved(unwrapped(*geometries, around=around, stated=stated), name))
    assert (report.features, report.profile.faults) == (3, {"missing": 1, "self-intersection": 1})


def test_gml_without_member_elements_is_part_of_its_folder():
    saved(collection(f"<at>{area()}</at>"), "in/a.gml")
    whole = unwrapped(f"<at>{area(CROSSED)}</at>")
    saved(whole, "in/b.xml")
    report = check("in")
    assert (report.verdict, report.features, report.profile.offenders[0].file) == (
        "skip",
        2,
        "b.xml",
    )
    saved(whole[: whole.index("<at>")], "in/b.xml")
    with pytest.raises(CouldNotCheck, match=r"b\.xml does not open"):
        check("in")


def test_a_layer_is_picked_in_each_of_several_xml_files():
    for name in ("in/1.xml", "in/2.xml"):
        saved(unwrapped(f"<at>{point()}</at>", around=f"{{}}<Pond><at>{area()}</at></Pond>"), name)
    assert check("in", layer="Pond").features == 2


@pytest.mark.parametrize("around", ["{}", "<wells>{}</wells>"])
def test_geometry_whose_features_cannot_be_told_apart_stops_the_check(around):
    saved(collection(f"<at>{point()}</at>"), "in/a.gml")
    saved(unwrapped(point(), point(), around=around), "in/b.xml")
    with pytest.raises(ConfigError, match=r"b\.xml has geometry that is in no single feature"):
        check("in")


def test_gml_that_is_about_the_data_is_no_data():
    asked = '<queryExtent><Rectangle srsName="osgb:BNG"><gml:coordinates>0,0 9,9</gml:coordinates></Rectangle></queryExtent>'
    saved(collection(f"<at>{point()}</at>", before=asked), "in/a.gml")
    outline = (
        f"<extent><EX_BoundingPolygon><polygon>{area()}</polygon></EX_BoundingPolygon></extent>"
    )
    saved(f"<MD_Metadata {GML}>{outline}</MD_Metadata>", "in/iso.xml")
    query = f"<Query><Filter><Within>{area()}</Within></Filter></Query>"
    saved(f"<GetFeature {GML}>{query}</GetFeature>", "in/request.xml")
    report = check("in")
    assert (report.verdict, report.features) == ("pass", 1)
    assert report.warnings == ["not read as spatial data: iso.xml, request.xml"]


def test_a_prefix_means_what_its_nearest_declaration_says():
    other = f'<at xmlns:gml="urn:other">{point()}</at>'
    renamed = f'<at xmlns:g="http://www.opengis.net/gml/3.2">{point().replace("gml:", "g:")}</at>'
    default = point().replace("gml:", "").replace(URN, URN + " " + GML.replace(":gml", "", 1))
    path = saved(collection(other, renamed, f"<at>{default}</at>", f"<at>{point()}</at>"))
    assert [geometry and geometry.wkt for geometry, _ in rows(path)] == [
        None,
        *["POINT (9 51)"] * 3,
    ]


def test_a_saved_wfs_error_gives_the_reason():
    text = '<ServiceExceptionReport><ServiceException code="Busy">\n Too many\n users</ServiceException></ServiceExceptionReport>'
    with pytest.raises(ConfigError, match=r"a\.gml is an error reply: Busy: Too many users$"):
        check(saved(text))


def linking_to(target):
    member = f'<gml:featureMember xlink:href="{target}"/>'
    return collection(f"<at>{point()}</at>", before=member)


def test_a_member_that_links_to_its_feature_must_find_it_in_the_batch():
    report = check(saved(linking_to("#w1")))
    assert (report.verdict, report.features) == ("pass", 1)
    assert "link to 1 missing feature" in check(saved(linking_to("#w2"))).why
    with pytest.raises(ConfigError, match="links to data outside the batch"):
        check(saved(linking_to("b.gml#w1"), "in/a.gml"))
    saved(collection(f"<at>{point('52 9')}</at>"), "in/b.gml")
    assert (check("in").verdict, check("in").features) == ("pass", 2)


def test_every_value_of_a_repeated_property_is_compared():
    def wells(name, first):
        uses = f"<use>{first}</use><use>park</use>"
        return saved(
            collection(*(f"<at>{point(f'51 9.{n}1')}</at>{uses}" for n in range(50))), name
        )

    reference = wells("before.gml", "farm")
    assert check(wells("a.gml", "farm"), reference=reference).verdict == "pass"
    report = check(wells("a.gml", ""), reference=reference)
    assert (report.verdict, "use_1" in report.why) == ("skip", True)


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        ('<depth uom="m">3</depth>', {"depth": "3", "depth_uom": "m"}),
        ('<gml:name codeSpace="x">A</gml:name>', {"name": "A", "name_codeSpace": "x"}),
        (
            '<use xlink:type="simple" xlink:href="u" xlink:title="T"/>',
            {"use": "u", "use_title": "T"},
        ),
        ('<use xmlns:x="n" x:href="u">t</use>', {"use": "t", "use_href": "u"}),
        (
            '<n xml:lang="de">a</n><n xml:lang="en">b</n>',
            {"n_1": "a", "n_1_lang": "de", "n": "b", "n_lang": "en"},
        ),
        (
            '<h><Span gml:id="s"><low uom="m">3</low><top uom="ft">9</top></Span></h>',
            {"h": "3 9", "h_uom": "m ft"},
        ),
        ('<d uom="m">3</d><d_uom>x</d_uom>', {"d": "3", "d_uom": "x", "d_uom_": "m"}),
        ('<end xsi:nil="true" nilReason="unknown"/>', {"end": None}),
    ],
)
def test_the_xml_attributes_of_a_property_are_columns(properties, expected):
    path = saved(collection(f"{properties}<at>{point()}</at>"))
    (chunk,) = FileSource([str(path)], ReadOptions(), no_progress).chunks(attributes=True)
    assert chunk.attributes.to_pylist() == [{"gml_id": "w1"} | expected]


def wells(unit):
    places = (point(f"51.{n} 9.{n * n % 97}") for n in range(100, 220))
    own = (f'<depth uom="{unit}">{n % 9}</depth><at>{at}</at>' for n, at in enumerate(places))
    return saved(collection(*own))


def test_another_unit_is_a_change():
    own = {"ledger": "runs.db", "load": "snapshot"}
    check(wells("m"), **own)
    assert not verify(wells("ft"), ledger="runs.db")
    assert "depth_uom has changed in 120 rows (100%)" in check(wells("ft"), **own).warnings


def test_a_ledger_from_before_xml_attributes_were_read_still_applies(monkeypatch):
    own = {"ledger": "runs.db", "load": "snapshot"}
    with monkeypatch.context() as earlier, with_former_hashes():
        earlier.setattr(gml, "_xml_attributes", lambda _: {})
        check(wells("m"), batch_id="1", **own)
    assert verify("a.gml", ledger="runs.db")
    report = check("a.gml", batch_id="2", **own)
    assert (report.verdict, report.warnings) == ("pass", ["1 new column: 'depth_uom'"])
