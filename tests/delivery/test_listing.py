"""The layers are listed before the scan, and that costs no extra pass over a file."""

import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

from spatial_health import check
from spatial_health.sources import archive
from spatial_health.sources.vector import geojson, gml, workbook
from tests.support import files
from tests.support.geometries import parcels


def counted(monkeypatch, module, name):
    monkeypatch.setattr(module, name, calls := Mock(wraps=getattr(module, name)))
    return calls


def test_a_zipped_gml_file_is_unpacked_and_surveyed_once(monkeypatch):
    Path("in").mkdir()
    files.write(Path("in/a.gml"), parcels(3))
    surveys, unzips = counted(monkeypatch, gml, "survey"), counted(monkeypatch, archive, "_unzip")
    assert check(shutil.make_archive("a", "zip", "in")).features == 3
    assert (surveys.call_count, unzips.call_count) == (1, 1)


def test_a_workbook_is_converted_once(monkeypatch):
    pd.DataFrame({"lon": [9.1], "lat": [51.2]}).to_excel("a.xlsx", index=False)
    conversions = counted(monkeypatch, workbook, "_as_csv")
    assert (check("a.xlsx").features, conversions.call_count) == (1, 1)


@pytest.mark.parametrize("name", ["a.geojson", "a.json"])
def test_geojson_is_not_listed(monkeypatch, name):
    files.write(Path("a.geojson"), parcels(3))
    Path("a.geojson").rename(name)
    reads = counted(monkeypatch, geojson, "read")
    assert (check(name).features, reads.call_count) == (3, 1)


@pytest.mark.parametrize("name", ["a.topojson", "a.json"])
def test_topojson_with_several_objects_is_a_delivery(name):
    own = {"type": "GeometryCollection", "geometries": [{"type": "Point", "coordinates": [9, 51]}]}
    topology = {"arcs": [], "objects": {"wells": own, "masts": own}, "type": "Topology"}
    Path(name).write_text(json.dumps(topology))
    assert [*check(name).layers] == ["wells", "masts"]
