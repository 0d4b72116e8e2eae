"""A delivery cannot make the gate read elsewhere, crash, or run out of memory."""

import gzip
import json
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from spatial_health import ConfigError, SpatialHealthError, check
from spatial_health.sources import archive as archives
from spatial_health.sources import reading as limits
from spatial_health.sources.vector import csv_rows
from tests.support import files
from tests.support.clouds import http_server
from tests.support.geometries import parcels, points
from tests.support.rasters import write_raster

# Run as a child, to measure its memory and to survive its crash.
METER = "import sys, resource; from spatial_health.cli import run; code = run(sys.argv[1:]); print(code, open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def measured(*arguments):
    """The exit code, the peak megabytes and all the output of a check."""
    done = subprocess.run(
        [sys.executable, "-c", METER, "check", *map(str, arguments)],
        text=True,
        capture_output=True,
        timeout=30,
    )
    assert done.returncode == 0, done.stderr
    code, kilobytes = map(int, done.stdout.split()[-2:])
    return code, kilobytes / 1024, done.stdout + done.stderr


@pytest.fixture
def listener():
    """The URL of a server that must never be called."""
    calls = []
    with http_server(lambda *request: calls.append(request) or (404, b"")) as url:
        yield url
    assert calls == []


def vrt(source):
    return f'<OGRVRTDataSource><OGRVRTLayer name="secret"><SrcDataSource>{source}</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>'


@pytest.mark.parametrize("prefix", ["", "fgb\x03fgb\x01", "!table\n"])
@pytest.mark.parametrize(
    "name",
    [
        "a.gpkg",
        "a.shp",
        "a.fgb",
        "a.geojson",
        "a.csv",
        "a.parquet",
        "a.gdb",
        "a.tif",
        "a.kml",
        "a.gml",
        "a.gpx",
        "a.xlsx",
        "a.tab",
        "a.mif",
        "a.topojson",
        "a.vrt",
        "a.gdb/a.vrt",
    ],
)
def test_a_vrt_under_any_name_is_not_followed(listener, name, prefix):
    secret = files.write(Path("elsewhere/secret.gpkg").absolute(), parcels(3))
    Path(name).parent.mkdir(exist_ok=True)
    Path("a.shx").touch()
    for source in (secret, f"/vsicurl/{listener}/secret.gpkg"):
        Path(name).write_text(prefix + vrt(source))
        with zipfile.ZipFile("a.zip", "w") as archive:
            archive.write(name)
        for path in (name.partition("/")[0], "a.zip"):
            with pytest.raises(SpatialHealthError):
                check(path)


@pytest.mark.parametrize("sidecar", [".msk", ".ovr"])
def test_a_vrt_beside_a_raster_is_not_followed(listener, sidecar):
    band = (
        f"<SimpleSource><SourceFilename>/vsicurl/{listener}/a.tif</SourceFilename></SimpleSource>"
    )
    flags = '<Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>'
    Path(f"a.tif{sidecar}").write_text(
        f'<VRTDataset rasterXSize="300" rasterYSize="300">{flags}<VRTRasterBand dataType="Byte">{band}</VRTRasterBand></VRTDataset>'
    )
    assert (
        check(write_raster("b.tif").rename("a.tif")).verdict
        == {".msk": "skip", ".ovr": "pass"}[sidecar]
    )


def test_a_crs_is_never_fetched_or_read_from_a_path(listener):
    Path("systems").write_text("<1> +proj=utm +zone=32 +ellps=GRS80 <>\n")
    shapefile = files.write(Path("a.shp"), parcels(1))
    for definition in (
        f"{listener}/crs",
        f"+init={Path('systems').absolute()}:1",
        f"+proj=utm +zone=32 +nadgrids={listener}/a.tif",
    ):
        shapefile.with_suffix(".prj").write_text(definition)
        for member in (
            {"type": "link", "properties": {"href": definition}},
            {"type": "name", "properties": {"name": definition}},
        ):
            Path("a.geojson").write_text(
                json.dumps({"type": "Point", "coordinates": [5e5, 57e5], "crs": member})
            )
            assert check("a.geojson").verdict == check(shapefile).verdict == "fail"


KML_POINT = "<Placemark><name>{}</name><Point><coordinates>9,51</coordinates></Point></Placemark>"


@pytest.mark.parametrize("root", ["kml", "gpx", "FeatureCollection"])
def test_xml_entities_are_refused(listener, root):
    name = f"a.{root if len(root) == 3 else 'gml'}"
    Path("secret").write_text("secret")
    for entity in (f'SYSTEM "{listener}/x"', 'SYSTEM "secret"', '"lol"'):
        Path(name).write_text(f"<!DOCTYPE {root} [<!ENTITY x {entity}>]><{root}>&x;</{root}>")
        with pytest.raises(ConfigError, match="XML entities"):
            check(name)


def test_a_network_link_is_not_followed_and_stops_the_check(listener):
    Path("elsewhere.kml").write_text(f"<kml>{KML_POINT}</kml>")
    for target in (f"{listener}/a.kml", "elsewhere.kml"):
        link = f"<NetworkLink><Link><href>{target}</href></Link></NetworkLink>"
        Path("a.kml").write_text(f"<kml><Document>{KML_POINT}{link}</Document></kml>")
        with pytest.raises(ConfigError, match="links to data outside the batch"):
            check("a.kml")
    assert check("*.kml").features == 2


def test_gml_follows_no_schema_crs_or_link_and_writes_nothing(listener):
    def feature(geometry):
        return f"<gml:featureMember><a><g>{geometry}</g></a></gml:featureMember>"

    Path("a.gml").write_text(
        f'<!DOCTYPE a SYSTEM "{listener}/a.dtd"><FeatureCollection xmlns:gml="http://www.opengis.net/gml" xmlns:x="http://www.w3.org/1999/xlink" '
        f'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation="a {listener}/?SERVICE=WFS&amp;REQUEST=DescribeFeatureType">'
        + feature(f'<gml:Point srsName="{listener}/crs"><gml:pos>9 51</gml:pos></gml:Point>')
        + feature(f'<gml:MultiPoint><gml:pointMember x:href="{listener}/p"/></gml:MultiPoint>')
        + "</FeatureCollection>"
    )
    report = check("a.gml")
    assert (report.verdict, report.profile.faults) == ("fail", {"unparseable": 1})
    assert [path.name for path in Path().iterdir()] == ["a.gml"]


def test_a_mapinfo_view_of_other_tables_is_refused():
    files.write(Path("elsewhere/b.tab"), parcels(1))
    Path("a.tab").write_text('!Table\n!Version 100\nOpen Table "elsewhere/b" Hide\n')
    with pytest.raises(ConfigError, match="view of other tables"):
        check("a.tab")


def test_topojson_cannot_multiply_its_arcs_without_end():
    rows = [{"type": "LineString", "arcs": [0] * 2000}]
    arcs = [[[i, 0] for i in range(1000)]]
    objects = {"a": {"type": "GeometryCollection", "geometries": rows}}
    Path("a.topojson").write_text(
        json.dumps({"type": "Topology", "arcs": arcs, "objects": objects})
    )
    with pytest.raises(ConfigError, match="past the limit"):
        check("a.topojson")


@pytest.mark.parametrize("name", ["a.csv.gz", "a.kmz", "a.xlsx"])
def test_every_kind_of_archive_has_the_limit_on_expansion(monkeypatch, name):
    monkeypatch.setattr(archives, "_ALWAYS_EXPANDED_BYTES", 1 << 20)
    if name.endswith(".gz"):
        Path(name).write_bytes(gzip.compress(bytes(20 << 20)))
    else:
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("doc.kml", bytes(20 << 20))
    with pytest.raises(ConfigError, match="expands over 500-fold"):
        check(name)


def test_an_archive_writes_nothing_outside_its_scratch_folder(tmp_path):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr(f"../../../../../../../..{tmp_path}/escaped.csv", "lon,lat\n4,45\n")
    assert (check("a.zip").features, (tmp_path / "escaped.csv").exists()) == (1, False)


DEPTH = 200_000
NESTED = {
    "collection.parquet": lambda: struct.pack("<BII", 1, 7, 1) * DEPTH,
    "multipolygon.parquet": lambda: struct.pack("<BII", 1, 6, 1) * DEPTH,
    "four billion points.parquet": lambda: struct.pack("<BII", 1, 2, 2**32 - 1),
    "collection.csv": lambda: "GEOMETRYCOLLECTION(" * DEPTH + "POINT(1 2)" + ")" * DEPTH,
    "multipolygon.csv": lambda: "MULTIPOLYGON(" * DEPTH + ")" * DEPTH,
    "multiline.csv": lambda: "MULTILINESTRING(" + "COMPOUNDCURVE(" * DEPTH + ")" * DEPTH,
    "collection.geojson": lambda: (
        '{"type":"GeometryCollection","geometries":[' * DEPTH + "]}" * DEPTH
    ),
}


@pytest.mark.parametrize("name", NESTED)
def test_nesting_past_the_limit_is_refused(name):
    path, value = Path(name), NESTED[name]()
    if path.suffix == ".geojson":
        path.write_text(value)
    else:
        (files.write_csv if path.suffix == ".csv" else files.write_wkb_parquet)(path, [value])
    code, megabytes, output = measured(path, "--assume-srid", 4326)
    assert (code, "unparseable" in output or "too deep" in output) in ((99, True), (2, True))
    assert megabytes < 400


def test_nesting_up_to_the_limit_is_judged(judge):
    assert (
        judge(["SRID=4326;" + "GEOMETRYCOLLECTION(" * 32 + "POINT(1 2)" + ")" * 32]).verdict
        == "pass"
    )


def test_an_archive_that_expands_too_far_is_refused_unopened():
    with (
        zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("a.csv", "w") as member,
    ):
        for _ in range(300):
            member.write(bytes(1 << 20))
    code, megabytes, output = measured("a.zip")
    assert (code, "expands over 500-fold" in output, megabytes < 250) == (2, True, True)


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".parquet", ".geojson", ".csv"])
def test_a_geometry_past_the_size_limit_is_refused(monkeypatch, suffix):
    monkeypatch.setattr(csv_rows, "_BLOCK_CHARACTERS", 1 << 16)
    monkeypatch.setattr(limits, "MAX_GEOMETRY_BYTES", 1 << 20)
    rows = [*parcels(2), shapely.box(5e5, 57e5, 6e5, 58e5).segmentize(2.5).wkt]
    path = (files.write_csv if suffix == ".csv" else files.write)(Path(f"a{suffix}"), rows)
    with pytest.raises(SpatialHealthError, match="past the limit"):
        check(path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "start", "vertex"),
    [
        ("a.kml", "<kml><Placemark><LineString><coordinates>", "1.5,2.5 "),
        ("a.geojson", '{"type":"LineString","coordinates":[', "[1.5,2.5],"),
        ("a.csv", 'id,wkt\n1,"LINESTRING(', "1.5 2.5,"),
    ],
)
def test_refusing_an_endless_geometry_takes_bounded_memory(name, start, vertex):
    with Path(name).open("w") as file:
        file.writelines([start, *[vertex * 1_000_000] * 60])
    code, megabytes, output = measured(name)
    Path(name).unlink()
    assert (code, "over 256 MB" in output, megabytes < 800) == (2, True, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text", "vertex"),
    [
        ("a.geojson", '{"type":"LineString","coordinates":[%s[1,2]]}', "[1,2],"),
        ("a.csv", 'id,wkt\n1,"SRID=4326;LINESTRING(%s1 2)"\n', "1 2,"),
    ],
)
def test_a_short_text_of_very_many_vertices_is_refused_unparsed(name, text, vertex):
    Path(name).write_text(text % (vertex * 7_000_000))
    code, megabytes, output = measured(name)
    assert (code, "5,500,000 vertices" in output, megabytes < 700) == (2, True, True)


def test_a_large_geometry_that_is_repeated_is_not_all_unpacked_at_once():
    one = pa.array([shapely.Point(5e5, 57e5).buffer(1000, 4000).wkb])
    pq.write_table(
        pa.table({"geometry": pa.DictionaryArray.from_arrays(np.zeros(4000, "int32"), one)}),
        "a.parquet",
        store_schema=False,
    )
    code, megabytes, _ = measured("a.parquet", "--srid", 25832)
    assert (code, megabytes < 500) == (0, True)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["table", "a.gpkg", "a.parquet", "a.geojson", "a.csv"])
def test_a_single_geometry_of_five_million_vertices_is_judged(db, source):
    angles = np.linspace(0, 2 * np.pi, 5_000_000)
    ring = np.round(np.column_stack([5e5 + 1e5 * np.cos(angles), 57e5 + 1e5 * np.sin(angles)]), 3)
    ring[[1000, 1001]] = ring[[1001, 1000]] + [[5, 0], [5, 0]]
    polygon = shapely.set_srid(shapely.Polygon(ring), 25832)
    if source == "table":
        db.load("t", [shapely.to_wkb(polygon, hex=True, include_srid=True)])
    elif source == "a.csv":
        files.write_csv(Path(source), [polygon.wkt])
    else:
        frame = files.frame(points((0, 0))).set_geometry([polygon], crs=25832)
        frame.to_parquet(source) if source == "a.parquet" else frame.to_file(source)
    report = db.check(table="t") if source == "table" else check(source, srid=25832)
    assert (report.profile.faults, report.to_dict()["bounds"][0]) == ({"self-intersection": 1}, 4e5)


def test_odd_names_stay_text_in_suggested_sql(db):
    table, column = '"a\n""; DROP TABLE canary; --"', '"g\x1b[2J\'"'
    db.execute(
        f"CREATE TABLE canary (); CREATE TABLE {table} ({column} geometry); INSERT INTO {table} VALUES ('SRID=4326;POINT(45 120)')"
    )
    report = db.check(table=table)
    for statement in (report.causes[0].fix, report.check("index").next_step):
        assert statement.isprintable()
        db.execute(statement)
    assert [result.verdict for result in db.check(table=table).checks[:5]] == [
        "pass",
        "pass",
        None,
        "pass",
        "pass",
    ]
    assert db.value("SELECT to_regclass('canary')")
