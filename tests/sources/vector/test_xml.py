"""KML, GML and GPX."""

import zipfile
from pathlib import Path

import pytest

from spatial_health import ConfigError, check
from tests.support import files
from tests.support.geometries import parcels


def saved(name, text, **options):
    Path(name).write_text(text)
    return check(name, **options)


def offenders(report):
    return [(row.id, row.reason) for row in report.profile.offenders]


def kml(*geometries):
    folders = (
        f'<Folder><name>f{n}</name><Placemark id="p{n}">{geometry}</Placemark></Folder>'
        for n, geometry in enumerate(geometries, 1)
    )
    spaces = 'xmlns="http://earth.google.com/kml/2.1" xmlns:gx="http://www.google.com/kml/ext/2.2"'
    return f"<kml {spaces}><Document>{''.join(folders)}</Document></kml>"


def shape(tag, coordinates):
    return f"<{tag}><coordinates>{coordinates}</coordinates></{tag}>"


def polygon(shell, *holes):
    inner = "".join(shape("LinearRing", hole) for hole in holes)
    return f"<Polygon><outerBoundaryIs>{shape('LinearRing', shell)}</outerBoundaryIs><innerBoundaryIs>{inner}</innerBoundaryIs></Polygon>"


POINT, SHELL = shape("Point", "9,51"), "0,0 9,0 9,9 0,0"


@pytest.mark.parametrize(
    "geometry",
    [
        shape("Point", "\n 1, 2, 300\n"),
        shape("LinearRing", "1,2 3,2 3,4 1,2"),
        f"<MultiGeometry>{shape('Point', '1,2')}{shape('LineString', '3,4 5,6')}</MultiGeometry>",
        "<gx:Track><gx:coord>1 2 0</gx:coord><gx:coord>3 4 0</gx:coord></gx:Track>",
        "<Model><Location><longitude>1</longitude><latitude>2</latitude></Location></Model>",
    ],
)
def test_the_geometries_of_kml(geometry):
    report = saved("a.kml", kml(geometry, POINT), srid=4326).to_dict()
    assert (report["verdict"], report["features"], report["bounds"]) == ("pass", 2, [1, 2, 9, 51])


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ("", "missing"),
        (shape("Point", "abc,51"), "unparseable"),
        (shape("Point", "9 51"), "unparseable"),
        (shape("Point", "9,5,51,4"), "unparseable"),
        (shape("Point", "9,51 10,52"), "unparseable"),
        (shape("LineString", "1,2 3 5,6"), "unparseable"),
        (polygon("0,0 9,0 9,9 0,9"), "unclosed ring"),
        (polygon(SHELL, "20,1 21,1 21,2 20,1", "7,1 8,1 8,2 7,1"), "hole lies outside shell"),
    ],
)
def test_a_bad_placemark_is_counted(bad, reason):
    report = saved("a.kml", kml(POINT, bad, POINT))
    assert (report.features, offenders(report)) == (3, [("p2", reason)])


def test_kml_may_use_prefixes_that_it_does_not_declare():
    track = "<gx:Track><gx:coord>1 2 0</gx:coord><gx:coord>3 4 0</gx:coord></gx:Track>"
    placemarks = f"<Placemark><atom:author/>{POINT}</Placemark><Placemark>{track}</Placemark>"
    text = f'<kml><Document xsi:schemaLocation="a b">{placemarks}</Document></kml>'
    report = saved("a.kml", text).to_dict()
    assert (report["verdict"], report["features"], report["bounds"]) == ("pass", 2, [1, 2, 9, 51])


def test_a_folder_of_kml_can_be_picked():
    assert saved("a.kml", kml(POINT, ""), layer="f1").verdict == "pass"
    with pytest.raises(ConfigError, match="no layer 'f3'"):
        check("a.kml", layer="f3")


def test_a_kmz_may_link_its_own_files():
    with zipfile.ZipFile("a.kmz", "w") as archive:
        link = "<NetworkLink><Link><href>layers/a%20b.kml</href></Link></NetworkLink>"
        archive.writestr("doc.kml", f"<kml>{link}</kml>")
        archive.writestr("layers/a b.kml", kml(POINT, POINT))
        archive.writestr("files/house.dae", "a model")
    assert (check("a.kmz").verdict, check("a.kmz").features) == ("pass", 2)


def gml(*geometries, stated=""):
    members = (
        f'<wfs:member><site gml:id="s{n}"><name>x</name><where>{geometry}</where></site></wfs:member>'
        for n, geometry in enumerate(geometries, 1)
    )
    spaces = 'xmlns:wfs="http://www.opengis.net/wfs/2.0" xmlns:gml="http://www.opengis.net/gml/3.2"'
    return f"<wfs:FeatureCollection {spaces} {stated}>{''.join(members)}</wfs:FeatureCollection>"


def position(numbers, crs="urn:ogc:def:crs:EPSG::4326"):
    return f'<gml:Point srsName="{crs}"><gml:pos>{numbers}</gml:pos></gml:Point>'


@pytest.mark.parametrize(
    ("numbers", "crs", "srid", "place"),
    [
        ("51 9", "urn:ogc:def:crs:EPSG::4326", 4326, [9, 51]),
        ("51 9", "urn:x-ogc:def:crs:EPSG:6.9:4326", 4326, [9, 51]),
        ("51 9", "http://www.opengis.net/def/crs/EPSG/0/4258", 4258, [9, 51]),
        ("9 51", "EPSG:4326", 4326, [9, 51]),
        ("9 51", "http://www.opengis.net/gml/srs/epsg.xml#4326", 4326, [9, 51]),
        ("9 51", "urn:ogc:def:crs:OGC:1.3:CRS84", 4326, [9, 51]),
        ("5700000 3500000", "urn:ogc:def:crs:EPSG::31467", 31467, [3500000, 5700000]),
        ("500000 5700000", "urn:adv:crs:ETRS89_UTM32*DE_DHHN2016_NH", 25832, [500000, 5700000]),
    ],
)
def test_the_name_of_a_crs_gives_the_axis_order_of_gml(numbers, crs, srid, place):
    report = saved("a.gml", gml(position(numbers, crs)), srid=srid).to_dict()
    assert (report["verdict"], report["bounds"][:2]) == ("pass", place)


def test_each_gml_feature_has_its_own_crs():
    report = saved("a.gml", gml(position("51 9"), position("9 51", "EPSG:4326")))
    assert report.to_dict()["bounds"] == [9, 51, 9, 51]
    other = position("500000 5700000", "EPSG:25832")
    assert saved("a.gml", gml(position("51 9"), other)).verdict == "fail"


def line(numbers):
    return (
        f'<gml:LineString srsName="EPSG:4326"><gml:posList>{numbers}</gml:posList></gml:LineString>'
    )


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ("", "missing"),
        (position("x 9"), "unparseable"),
        (position("51,5 9,5"), "unparseable"),
        (position("51"), "unparseable"),
        (line("1 2 3 4 5"), "unparseable"),
        (
            '<gml:Polygon srsName="EPSG:4326"><gml:exterior><gml:LinearRing><gml:posList>0 0 1 0 1 1 0 1</gml:posList></gml:LinearRing></gml:exterior></gml:Polygon>',
            "unclosed ring",
        ),
    ],
)
def test_a_bad_gml_feature_is_counted_and_those_after_it_are_read(bad, reason):
    report = saved("a.gml", gml(position("51 9"), bad, position("52 10")))
    assert (report.features, offenders(report)) == (3, [("s2", reason)])
    assert report.to_dict()["bounds"][2:] == [10, 52]


@pytest.mark.parametrize("version", ["GML2", "GML3", "GML3.2"])
def test_gml_as_gdal_writes_it(version):
    files.write(Path("in/a.gml"), parcels(5), FORMAT=version)
    report = check("in", reference=files.write(Path("r.gpkg"), parcels(5)), srid=25832)
    assert (report.verdict, report.features, report.warnings) == ("pass", 5, [])


def test_the_pages_of_a_wfs():
    page = gml(position("51 9"), stated='numberMatched="2" numberReturned="1"')
    assert "2 rows match" in saved("1.xml", page).why
    saved("2.xml", page)
    assert "the batch has 1 of them" in check(".").why
    saved("2.xml", page.replace('"s1"', '"s2"'))
    assert check(".").verdict == "pass"
    Path("3.xml").write_text("<ExceptionReport/>")
    with pytest.raises(ConfigError, match=r"3\.xml is an error reply"):
        check(".")


def test_gpx_has_layers_and_its_bad_points_are_counted():
    waypoints = '<wpt lat="51" lon="9"/><wpt lat="x" lon="9"/><wpt lon="9"/>'
    assert saved("a.gpx", f"<gpx>{waypoints}</gpx>").profile.faults == {"unparseable": 2}
    track = '<trk><trkseg><trkpt lat="1" lon="2"/>{}<trkpt lat="3" lon="4"/></trkseg></trk>'
    tracks = track.format("") + track.format('<trkpt lon="3"/>')
    assert list(saved("a.gpx", f"<gpx>{waypoints}{tracks}</gpx>").layers) == ["waypoints", "tracks"]
    report = check("a.gpx", layer="tracks")
    assert offenders(report) == [("row 2", "unparseable")]
    assert report.to_dict()["bounds"] == [2, 1, 4, 3]
    assert check("a.gpx", layer="track_points").features == 5


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "UTF-16"])
def test_xml_is_read_in_the_encoding_that_it_declares(encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>' + kml("").replace("p1", "Süd")
    Path("a.kml").write_text(text, encoding)
    assert offenders(check("a.kml")) == [("Süd", "missing")]
