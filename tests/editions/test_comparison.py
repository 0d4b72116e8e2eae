"""Two editions are compared by their real values and vertices."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from spatial_health import Options, checks
from spatial_health.compare.changes import Changes
from spatial_health.editions import shapes
from spatial_health.editions.measure import EDITION
from spatial_health.geo.crs import from_srid
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.opened import Inputs
from tests.support.lots import lots, save, shifted

OLD = lots()


def edition(layer, suffix="parquet", id_column=None):
    with Inputs(Options(path=save(layer, f"a.{suffix}"), id_column=id_column), Caller()) as inputs:
        return inputs.measure(inputs.batch, checks.request(id_column, {}, compares=True))[
            EDITION
        ].edition


def compared(old, new, formats=("parquet", "parquet"), id_column=None, ignore=()):
    return Changes(edition(old, formats[0]), edition(new, formats[1], id_column), ignore)


def counted(found):
    return {kind: n for kind, n in found.counts.model_dump().items() if n and kind != "unchanged"}


def test_the_table_of_changes_has_each_row_that_differs():
    new = pd.concat([OLD.drop([3]), lots(1, 1, first=900)], ignore_index=True)
    new.loc[[9], "geometry"] = shifted(new.loc[[9]], 30).geometry
    new.loc[[9, 20], "price"] = 1.5
    found = compared(OLD, new)
    assert [
        (
            own["kind"],
            own["old_row"],
            own["new_row"],
            own["move"] and round(own["move"]),
            own["columns"],
        )
        for own in found.table.collect().to_dicts()
    ] == [
        ("moved", 10, 9, 30, ["price"]),
        ("edited", 21, 20, None, ["price"]),
        ("removed", 3, None, None, None),
        ("added", None, 119, None, None),
    ]
    assert (found.key, found.counts.unchanged, found.counts.columns) == ("pin", 117, {"price": 2})


@pytest.mark.parametrize("suffix", ["csv", "gpkg", "shp", "geojson", "fgb"])
def test_the_same_rows_in_another_format_order_and_crs_are_unchanged(suffix):
    old = OLD.assign(code=[f"{n:04}" for n in range(120)], listed=np.arange(120) % 2 == 0)
    assert counted(compared(old, old.to_crs(4326).iloc[::-1, ::-1], ("parquet", suffix))) == {}


def test_a_mirrored_triangle_has_the_same_box_and_area_and_is_moved():
    x, y = OLD.bounds.minx, OLD.bounds.miny

    def triangles(corner):
        rings = np.stack([np.c_[x, y], np.c_[x + 10, y], np.c_[x + corner, y + 10]], axis=1)
        return OLD.set_geometry(shapely.polygons(rings), crs=OLD.crs)

    assert counted(compared(triangles(0), triangles(10))) == {"moved": 120}


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("12.10", "12.1", False),
        ("007", 7, False),
        ("12.50", 12.5, True),
        (7, 7.0, True),
        (0.1 + 0.2, 0.3000001, True),
        (0.3, 0.30001, False),
        (10_000_000, 10_000_001, False),
        (2**60, 2**60 + 1, False),
        ('{"a": 1, "b": [2]}', '{"b":[2],"a":1}', True),
        ('{"a": 1}', '{"a": 2}', False),
        (" a ", "a", True),
        ("a", "A", False),
        ("", None, True),
        (np.nan, None, True),
        (0, None, False),
        ([1, 2], "[1,2]", True),
        ([1, 2], [2, 1], False),
        (datetime(2026, 3, 1, 10, tzinfo=UTC), "2026-03-01T12:00:00+02:00", True),
        ("2026-03-01T10:00:00", "2026-03-01T10:00:01", False),
    ],
)
def test_which_values_are_the_same(old, new, same):
    found = compared(OLD[:3].assign(value=[old] * 3), OLD[:3].assign(value=[new] * 3))
    assert found.counts.edited == (0 if same else 3)


def test_a_csv_may_respell_its_prices_but_not_merge_its_lots():
    old = OLD[:3].assign(price=["1.50", "2.25", "3.00"], lot=["12.1", "12.10", "13"])
    new = old.assign(price=["1.5", "2.25", "3"], lot=["12.1", "12.1", "13"])
    assert compared(old, new, ("csv", "csv")).counts.columns == {"lot": 1}


@pytest.mark.parametrize("with_pin", [True, False])
@pytest.mark.parametrize("gone", [0, 118])
def test_neither_a_row_number_nor_a_new_guid_is_taken_for_the_key(with_pin, gone):
    def exported(layer, seed):
        guids = [np.random.default_rng([seed, n]).bytes(16).hex() for n in range(len(layer))]
        own = layer if with_pin else layer.drop(columns="pin")
        return own.assign(number=range(1, len(layer) + 1), guid=guids)[["number", "guid", *own]]

    found = compared(exported(OLD, 1), exported(OLD.drop([gone]), 2))
    assert found.key == ("pin" if with_pin else None)
    assert found.table.filter(kind="removed").collect()["old_row"].to_list() == [gone]
    assert (found.counts.added, found.counts.moved) == (0, 0)


@pytest.mark.parametrize("columns", [["pin", "price"], ["price", "zone"]])
def test_rows_that_all_moved_far_are_paired_by_a_key_or_by_their_values(columns):
    old = OLD[[*columns, "geometry"]].assign(price=np.linspace(0.5, 9.5, 120))
    found = compared(old.assign(day=1), shifted(old, 50_000)[::-1].assign(day=2))
    assert counted(found) == {"moved": 120, "columns": {"day": 120}}


def test_rows_without_values_are_paired_by_nearness():
    old = OLD[["geometry"]]
    assert counted(compared(old, shifted(old, 1)[1:])) == {"moved": 119, "removed": 1}


def test_a_stated_key_wins_and_its_repeats_are_told_apart():
    new = OLD.assign(other=np.roll(OLD.pin, 1))
    assert compared(OLD.assign(other=OLD.pin), new, id_column="other").counts.moved == 120
    assert counted(compared(OLD, OLD[::-1], id_column="zone")) == {}


def test_a_renamed_column_is_found_by_its_values_which_are_still_compared():
    new = OLD.rename(columns={"price": "value"}).drop(columns="zone").assign(floors=2)
    new.loc[:4, "value"] = 0
    found = compared(OLD, new)
    assert (found.columns_removed, found.columns_added) == (["zone"], ["floors"])
    assert found.renamed_columns == {"value": "price"}
    assert counted(found) == {"edited": 5, "columns": {"value": 5}}


def test_ignored_columns_are_not_counted():
    assert counted(compared(OLD, OLD.assign(price=0), ignore=["PRICE"])) == {}


def test_missing_geometries_and_empty_editions():
    blank = OLD.set_geometry([None, *OLD.geometry[1:]], crs=OLD.crs)
    assert [counted(compared(own, blank)) for own in (blank, OLD)] == [{}, {"moved": 1}]
    assert counted(compared(OLD, OLD[:0])) == {"removed": 120}
    assert counted(compared(OLD[:0], OLD)) == {"added": 120}


def is_same(one, other):
    both = (np.array([shape], dtype=object) for shape in (one, other))
    return bool(shapes.same(*both, from_srid(25832))[0])


@given(st.integers(0, 10**6), st.integers(1, 3), st.booleans())
def test_rings_are_the_same_in_any_order_and_not_once_a_vertex_moves(seed, parts, heights):
    chance = np.random.default_rng(seed)
    origin = np.array([500_000, 5_700_000, 0])[: 2 + heights]
    rings = [
        [origin + chance.uniform(0, 99, (chance.integers(3, 7), 2 + heights)) for _ in range(3)]
        for _ in range(parts)
    ]

    def rewritten(ring):
        ring = np.roll(ring, chance.integers(7), axis=0)[:: chance.choice([1, -1])]
        return ring + chance.uniform(-0.01, 0.01, ring.shape)

    def built(rings):
        return shapely.MultiPolygon([(shell, holes) for shell, *holes in rings])

    again = [[*map(rewritten, (shell, *holes[::-1]))] for shell, *holes in rings[::-1]]
    assert is_same(built(rings), built(again))
    again[0][chance.integers(3)][1, chance.integers(2 + heights)] += 0.05
    assert not is_same(built(rings), built(again))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("LINESTRING(0 0,5 5,9 0)", "MULTILINESTRING((0 0,5 5,9 0))", True),
        ("LINESTRING(0 0,5 5,9 0)", "LINESTRING(9 0,5 5,0 0)", False),
        ("LINESTRING(0 0,5 5,9 0,9 9)", "MULTILINESTRING((0 0,5 5),(9 0,9 9))", False),
        ("MULTIPOINT(0 0,1 1)", "GEOMETRYCOLLECTION(POINT(1 1),POINT(0 0))", True),
        ("MULTIPOINT(0 0,1 1)", "MULTIPOINT(0 1,1 0)", False),
        ("POINT(0 0)", "POINT Z (0 0 0)", False),
        ("POLYGON((0 0,9 0,0 9,0 0))", "LINESTRING(0 0,9 0,0 9,0 0)", False),
    ],
)
def test_which_shapes_are_the_same(one, other, same):
    assert is_same(*shapely.from_wkt([one, other])) == same
