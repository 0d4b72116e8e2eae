"""The shortcut past GEOS must never prove a bad row valid."""

import json
import struct

import numpy as np
import pyarrow as pa
import pytest
import shapely

from spatial_health.geo import quick_validity, wkb, wkt
from tests.support import outside
from tests.support.geometries import BAD


def ring(points):
    return struct.pack("<BIII", 1, 3, 1, len(points)) + np.asarray(points, "<f8").tobytes()


def proved(values):
    """Which rows it proves. Asserts that GEOS agrees on each, and on its type and bounds."""
    values = np.array(values, dtype=object)
    array = pa.array([b"not one of the rows", *values], pa.binary()).slice(1)
    codes, bounds, vertices, sizes = quick_validity.prove_valid(array)
    geometries = shapely.from_wkb(values[codes > 0])
    assert shapely.is_valid(geometries).all()
    assert (shapely.bounds(geometries) == bounds[codes > 0]).all()
    assert [wkb.TYPE_CODES[g.geom_type.upper()] for g in geometries] == list(codes[codes > 0])
    assert (shapely.get_num_coordinates(geometries) == vertices[codes > 0]).all()
    expected = np.where(
        np.isin(codes[codes > 0], (3, 6)), shapely.area(geometries), shapely.length(geometries)
    )
    assert sizes[codes > 0] == pytest.approx(expected, rel=1e-6)
    return codes > 0


@pytest.mark.parametrize(
    ("scale", "offset"), [(1, 0), (1e-9, 179.9), (0.1, 5_700_000), (1e-170, 0), (1e160, 0)]
)
def test_rings_on_a_small_grid_where_touching_is_common(scale, offset):
    chance = np.random.default_rng(7)
    corners = [
        chance.integers(0, 5, (chance.integers(2, 8), 2)) * scale + offset for _ in range(20_000)
    ]
    found = proved([ring([*points, points[0]]) for points in corners])
    assert found.sum() > 1000 if 1e-20 < scale < 1e20 else not found.any()


def horseshoes(chance, count, corners):
    """No point sees all of such a ring, so only the test of its edges in pairs can prove it."""
    angles = np.linspace(0.5, 5.8, corners // 2) + chance.uniform(0, 7, (count, 1))
    radii = chance.uniform(9, 10, (count, corners)) * np.repeat([1, 0.5], corners // 2)
    angles = np.hstack([angles, angles[:, ::-1]])
    return np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=2)


@pytest.mark.parametrize("offset", [0, 5_700_000])
def test_a_ring_of_any_shape_is_proved_just_if_it_is_valid(offset):
    chance, rings = np.random.default_rng(3), []
    for corners in range(10, 70, 2):
        for points in horseshoes(chance, 100, corners) + offset:
            points[chance.integers(corners)] += chance.normal(0, 4, 2)
            rings.append(ring([*points, points[0]]))
    valid = shapely.is_valid(shapely.from_wkb(rings))
    assert 0.2 < valid.mean() < 0.8
    assert (proved(rings) == valid).all()


@pytest.mark.parametrize("gap", [0, 1e-15, -1e-15, 1e-13, -1e-13])
def test_a_vertex_on_or_a_hair_from_any_edge_is_left_to_geos(gap):
    rings = []
    for points in horseshoes(chance := np.random.default_rng(5), 2000, 12):
        edge, vertex = (chance.integers(12) + np.array([0, chance.integers(2, 12)])) % 12
        along = chance.choice([0, 0.5, chance.random()])
        points[vertex] = points[edge] * (1 - along) + points[(edge + 1) % 12] * along + gap
        rings.append(ring([*points, points[0]]))
    assert not proved(rings).any()


def test_a_ring_that_turns_twice_or_does_not_close_is_not_proved():
    def star(step, corners):
        angles = 2 * np.pi * (step * np.arange(corners + 1) % corners) / corners
        return np.column_stack([np.cos(angles), np.sin(angles)])

    rings = [star(1, 5), star(-1, 5), star(2, 5), star(-2, 5), star(2, 8), star(1, 5)[:-1]]
    assert list(proved([*map(ring, rings)])) == [True, True, False, False, False, False]


def test_only_finite_points_of_the_plain_layout_are_proved():
    points = [struct.pack("<BIdd", 1, 1, x, 2) for x in (1, np.nan, np.inf, 1e200)]
    as_long = struct.pack(">BIdd", 0, 1, 1, 2), struct.pack("<BIdd", 1, 2, 1, 2)
    assert list(proved([*points, *as_long, None])) == [True] + [False] * 6


def test_each_plain_form_is_proved_and_no_bad_row_is():
    plain = [
        "POINT(1 2)",
        "LINESTRING(1 2,3 4)",
        "MULTILINESTRING((1 2,3 4))",
        "MULTIPOLYGON(((0 0,2 0,2 2,0 2,0 0)))",
    ]
    assert proved(wkt.to_wkb(plain)).all()
    bad = [row and row.removeprefix("SRID=25832;") for row, _ in BAD.values()]
    whole = wkt.to_wkb(plain)[3]
    assert not proved(
        [*wkt.to_wkb([*bad, "LINESTRING(1 2,1 2)"]), whole[:-1], whole + bytes(16), b"", None]
    ).any()


@outside.required
def test_the_validity_cases_of_jts():
    cases = [*map(json.loads, (outside.DATA / "jts_validity.jsonl").read_text().splitlines())]
    found = proved(wkt.to_wkb([case["wkt"] for case in cases]))
    assert found.any()
    assert all(case["valid"] for case, sound in zip(cases, found, strict=True) if sound)
