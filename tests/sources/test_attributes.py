"""Every reader gives attributes, and none fails on them."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from spatial_health.sources import no_progress
from spatial_health.sources.file_source import FileSource
from spatial_health.sources.reading import ReadOptions
from tests.support import files
from tests.support.geometries import parcels, points


def attributes(path, **options):
    source = FileSource([str(path)], ReadOptions(**options), no_progress)
    (chunk,) = source.chunks(attributes=True)
    chunk.attributes.validate(full=True)
    return chunk.attributes.to_pydict()


@pytest.mark.parametrize(
    "suffix", [".gpkg", ".shp", ".geojson", ".parquet", ".gml", ".csv", ".xlsx"]
)
def test_values_and_nulls(suffix):
    frame = files.frame(points((9, 51), (9, 52)), crs=4326).assign(cmt=["Süd", None])
    path = Path("a" + suffix)
    if suffix in (".csv", ".xlsx"):
        frame.to_wkt().to_csv(path) if suffix == ".csv" else frame.to_wkt().to_excel(path)
    elif suffix == ".parquet":
        frame.to_parquet(path)
    else:
        frame.to_file(path)
    assert attributes(path, id_column="cmt")["cmt"] == ["Süd", None]


def test_values_and_nulls_of_kml_and_gpx():
    fields = (
        '<Data name="a"><value>Süd</value></Data><SchemaData><SimpleData name="b"/></SchemaData>'
    )
    placemark = f"<Placemark><name>x</name><ExtendedData>{fields}</ExtendedData></Placemark>"
    Path("a.kml").write_text(f"<kml>{placemark}</kml>")
    Path("a.gpx").write_text(
        "<gpx><wpt><name>x</name><extensions><a>Süd</a><b/></extensions></wpt></gpx>"
    )
    assert attributes("a.kml") == attributes("a.gpx") == {"name": ["x"], "a": ["Süd"], "b": [None]}


@pytest.mark.parametrize("cpg", [None, "", "UTF-8", "GBK", "nonsense"])
def test_a_dbf_in_any_encoding(cpg):
    frame = files.frame(parcels(1)).assign(name="北京", 名称=1)
    frame.to_file("a.shp", encoding="GBK")
    Path("a.cpg").unlink()
    if cpg is not None:
        Path("a.cpg").write_text(cpg)
    found = attributes("a.shp")
    assert (len(found), [1] in found.values()) == (2, True)
    assert (found == {"name": ["北京"], "名称": [1]}) == (cpg == "GBK")


def test_stored_text_that_is_not_utf_8_and_view_types():
    odd = pa.array([b"S\xfcd"]).view(pa.string())
    point = pa.array([shapely.Point(9, 51).wkb], pa.binary_view())
    pq.write_table(
        pa.table({"a": odd, "b": pa.array(["x"], pa.string_view()), "geometry": point}), "a.parquet"
    )
    assert attributes("a.parquet", encoding="cp1252") == {"a": ["Süd"], "b": ["x"]}


def test_json_values_of_mixed_or_nested_types_become_text():
    properties = [{"a": 1, "b": {}, "c": 2**70}, {"a": "x", "b": [1], "d": float("nan")}]
    features = [{"type": "Feature", "properties": own, "geometry": None} for own in properties]
    Path("a.json").write_text(json.dumps({"features": features}))
    assert attributes("a.json") == {
        "a": ["1", "x"],
        "b": ["{}", "[1]"],
        "c": [str(2**70), None],
        "d": [None, None],
    }


def test_a_repeated_name_is_numbered():
    Path("a.csv").write_text("a,a,lon,lat\n1, ,9,51\n")
    assert attributes("a.csv") == {"a": ["1"], "a_2": [None]}


@pytest.mark.parametrize("suffix", [".kml", ".gml"])
def test_repair_keeps_the_attributes_of_xml(cli, suffix):
    shape = "POLYGON((9 51, 9.1 51, 9.1 51.1, 9 51.1, 9 51.2, 9 51.1, 9 51))"
    assert cli("repair", files.write(Path("a" + suffix), [shape], 4326)).code == 0
    assert ["Grünstraße 0"] in attributes("a_repaired.gpkg").values()


@pytest.mark.parametrize("kind", ["esri", "topojson"])
def test_repair_keeps_the_attributes_of_other_json(cli, kind):
    ring, values = [[0, 0], [0, 9], [9, 9], [9, 0]], {"name": "Süd"}
    unit = {"type": "Polygon", "arcs": [[0]], "properties": values}
    documents = {
        "esri": {"features": [{"attributes": values, "geometry": {"rings": [ring]}}]},
        "topojson": {"type": "Topology", "arcs": [ring], "objects": {"a": unit}},
    }
    Path("a.json").write_text(json.dumps(documents[kind]))
    assert cli("repair", "a.json", "--apply", "--assume-srid", 4326).code == 0
    assert attributes("a_repaired.gpkg") == {"name": ["Süd"]}
