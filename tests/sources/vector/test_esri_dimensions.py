"""ESRI JSON keeps Z and M, and takes neither for the other."""

import json
from pathlib import Path

import pyogrio
import pytest
import shapely

from spatial_health import check

SHELL, HOLE = [(0, 0), (0, 9), (9, 9), (0, 0)], [(1, 2), (5, 7), (1, 7), (1, 2)]
VALUES = {"": [], "Z": [5], "M": [7], "ZM": [5, 7]}


def read(geometry, **members):
    """`members` are the reply's, in their order."""
    reply = members | {"features": [{"attributes": {"n": 1}, "geometry": geometry}]}
    Path("a.json").write_text(json.dumps(reply))
    assert check("a.json", assume_srid=4326, clean_rows="clean.gpkg").verdict == "pass"
    return shapely.from_wkb(pyogrio.read_arrow("clean.gpkg")[1]["geom"][0].as_py())


@pytest.mark.parametrize("dimensions", VALUES)
def test_a_point(dimensions):
    named = dict(zip(dimensions.lower(), VALUES[dimensions], strict=True))
    point = read({"x": 1, "y": 2, "z": None, "m": "NaN"} | named)
    values = " ".join(map(str, [1, 2, *VALUES[dimensions]]))
    assert point.wkb == shapely.from_wkt(f"POINT {dimensions} ({values})").wkb


@pytest.mark.parametrize("dimensions", VALUES)
@pytest.mark.parametrize("declared", ["before", "after", "around", "geometry"])
@pytest.mark.parametrize(
    ("member", "parts"),
    [("points", [HOLE]), ("paths", [HOLE]), ("rings", [SHELL]), ("rings", [SHELL, HOLE])],
)
def test_every_vertex_of_the_other_types(dimensions, declared, member, parts):
    parts = [[[*xy, *VALUES[dimensions]] for xy in part] for part in parts]
    geometry = {member: parts[0] if member == "points" else parts}
    flags = {f"has{name}": True for name in dimensions}
    crs = {"spatialReference": {"wkid": 4326}}
    shape = {
        "before": lambda: read(geometry, **flags),
        "after": lambda: read(geometry, **crs, features=None, **flags),
        "around": lambda: read(geometry, **flags, features=None, **crs),
        "geometry": lambda: read(geometry | flags),
    }[declared]()
    assert (shape.has_z, shape.has_m) == ("Z" in dimensions, "M" in dimensions)
    found = shapely.get_coordinates(shape, include_z=shape.has_z, include_m=shape.has_m)
    assert found.tolist() == [position for part in parts for position in part]


@pytest.mark.parametrize(
    ("path", "flags", "expected"),
    [
        ([[0, 0, 5], [1, 1, 6]], {}, "LINESTRING Z (0 0 5, 1 1 6)"),
        ([[0, 0, 5, 7], [1, 1, 6, 8]], {}, "LINESTRING ZM (0 0 5 7, 1 1 6 8)"),
        ([[0, 0, 0], [1, 1, None]], {"hasM": True}, "LINESTRING M (0 0 0, 1 1 NaN)"),
    ],
)
def test_undeclared_and_missing_values(path, flags, expected):
    assert read({"paths": [path]}, **flags).wkt == expected
