"""Faults that a nearby tolerance or an unusual spelling must not hide."""

import struct
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from spatial_health import ConfigError, check
from tests.support.lots import lots, save

WEST, SOUTH = 500_000, 5_700_000


def districts():
    """A coverage in which the district 260 has a spike."""
    x, y = np.mgrid[WEST : WEST + 2500 : 100, SOUTH : SOUTH + 2500 : 100].reshape(2, -1)
    shapes = shapely.box(x, y, x + 100, y + 100)
    ring = [(0, 0), (1, 1), (0, 0), (100, 0), (100, 100), (0, 100)]
    shapes[260] = shapely.Polygon(np.add(ring, (x[260], y[260])))
    return geopandas.GeoDataFrame({"code": range(625)}, geometry=shapes, crs=25832)


def test_an_old_invalid_polygon_does_not_hide_a_new_gap_beside_it():
    check(districts(), ledger="runs.db", batch_id=1)
    batch = districts().drop(285)
    for earlier in (
        {"ledger": "runs.db", "batch_id": 2},
        {"reference": save(districts(), "a.gpkg")},
    ):
        assert "1 new gap" in check(batch, **earlier).why


def raster(name, values, unit=""):
    place = {"crs": "EPSG:25832", "transform": rasterio.Affine(1, 0, WEST, 0, -1, SOUTH)}
    size = {"width": 200, "height": 200, "count": 1, "dtype": values.dtype}
    with rasterio.open(name, "w", driver="GTiff", **size, **place) as file:
        file.write(values, 1)
        file.units = [unit]
    return name


HEIGHTS = np.random.default_rng(0).uniform(100, 300, (200, 200))


@pytest.mark.parametrize(
    ("kind", "fill", "pixels"),
    [
        ("int32", -(2**31), 200),
        ("int32", 2**31 - 1, 200),
        ("uint32", 2**32 - 1, 200),
        ("f4", 9999, 10),
    ],
)
def test_undeclared_nodata_is_found(kind, fill, pixels):
    values = HEIGHTS.astype(kind)
    values[0, :pixels] = fill
    assert f"{pixels} pixels are {fill}" in check(raster("a.tif", values)).why


def test_heights_in_centimetres_are_not_in_metres():
    report = check(raster("a.tif", HEIGHTS, "cm"), reference=raster("b.tif", HEIGHTS, "m"))
    assert "centimetre" in report.why


@pytest.mark.parametrize(
    "shape",
    [
        (struct.pack("<BII", 1, 5, 1) + shapely.Point(9, 50).wkb).hex(),
        "MULTICURVE(POLYGON((9 50,10 50,10 51,9 50)))",
        "COMPOUNDCURVE((9 50,10 50),(11 51,12 51))",
    ],
)
def test_a_geometry_whose_parts_do_not_fit_is_invalid(shape):
    Path("a.csv").write_text(f'id,wkt\n1,"{shape}"\n2,POINT(9 50)\n')
    assert check("a.csv", srid=4326).check("validity").counts == {"unparseable": 1}


def test_two_spellings_of_a_column_do_not_lose_an_expectation():
    with pytest.raises(ConfigError, match="names the column 'zone' twice"):
        check(lots(), expect={"allowed": {"ZONE": ["x"], "zone": [*"abc"]}})


def against(batch, earlier, **options):
    return check(save(batch, "b.parquet"), reference=save(earlier, "a.parquet"), **options)


def test_a_live_table_without_geometry_gets_verdicts():
    for day in range(5):
        lots(rows=400).drop(columns="geometry")[20 * day :][:200].to_parquet(
            "a.parquet", index=False
        )
        options = {"ledger": "runs.db", "load": "snapshot", "id_column": "pin"}
        assert check("a.parquet", batch_id=day, **options).why == ""


def test_a_limit_on_lost_rows_does_not_allow_a_whole_category_to_go():
    layer = lots(rows=2000).assign(use=np.where(np.arange(2000) % 70, "house", "school"))
    report = against(layer[layer.use == "house"], layer, thresholds={"max_rows_lost_ratio": 0.02})
    assert "with the same use" in report.why


def test_a_feed_may_not_lose_a_column_that_its_first_batch_lacked():
    for day in range(7):
        layer = lots(day, first=1000 * day).drop(columns=["price"] if day in (0, 6) else [])
        report = check(layer, ledger="runs.db", batch_id=day, load="incremental")
    assert "column 'price' is gone" in report.why


def test_added_rows_do_not_hide_lost_values():
    layer = lots(rows=200)
    emptied = layer.assign(price=layer.price.mask(layer.index % 7 == 0))
    batch = pd.concat([emptied, lots(1, rows=29, first=500)])
    report = against(batch, layer, thresholds={"max_values_lost_ratio": 0.01})
    assert "a loss of 14.5%" in report.why


@pytest.mark.parametrize("ending", ["\r", "\t"])
def test_any_whitespace_counts_as_padding(ending):
    assert "zone has gained spaces" in against(lots().assign(zone=lots().zone + ending), lots()).why


def test_text_ids_may_not_gain_a_decimal_point():
    layer = lots().assign(pin=[str(1000 + n) for n in range(120)])
    assert (
        "have a new id" in against(layer.assign(pin=layer.pin + ".0"), layer, id_column="pin").why
    )


def test_a_sparse_column_may_not_change_its_scale():
    layer = lots().assign(price=lots().price.where(lots().index % 5 < 2))
    factors = np.random.default_rng(0).uniform(3, 5, 120)
    assert "price is over" in against(layer.assign(price=layer.price * factors), layer).why


def test_collections_are_not_called_points():
    wrapped = lots().set_geometry(shapely.geometrycollections(np.c_[lots().geometry]), crs=25832)
    assert "are curves or collections" in against(wrapped, lots()).why


def test_upserts_leave_a_column_of_mixed_types_as_it_was():
    options = {"ledger": "runs.db", "dataset": "lots", "id_column": "pin", "load": "changes"}
    layer = lots().assign(door=["7", "8", "9a"] * 40)
    for number, rows in enumerate([layer, layer[3:4].assign(door=5), layer[6:7].assign(door=5)]):
        report = check(save(rows, "a.parquet"), batch_id=number, **options)
    assert (report.verdict, report.changes.edited) == ("pass", 1)


Z = np.random.default_rng(0).normal(20, 3, 120).round(2)


def with_heights(z):
    return lots().set_geometry(shapely.force_3d(np.asarray(lots().geometry), z), crs=25832)


@pytest.mark.parametrize(
    ("z", "says"),
    [
        (Z + 12, "Z is a linear function"),
        (Z * 1.5, "Z is 1.5 times"),
        (Z.round(), "Z has lost its last digits"),
        (np.full(120, 20), "Z has "),
        (np.random.default_rng(1).permutation(Z), "Z has been shuffled"),
    ],
)
def test_heights_are_judged_like_a_column(z, says):
    report = against(with_heights(z), with_heights(Z))
    assert (says in report.why, report.causes[0].kind) == (True, "heights_changed")
    limit = {"max_heights_changed_ratio": 1}
    assert against(with_heights(z), with_heights(Z), thresholds=limit).why == ""


def test_heights_may_be_surveyed_again():
    again = Z + np.random.default_rng(1).normal(0.1, 0.3, 120)
    assert against(with_heights(again), with_heights(Z)).why == ""


def test_names_may_not_come_from_other_rows():
    names = np.array([f"Owner {n // 2}" if n < 40 else f"Owner {n}" for n in range(120)])
    joined = np.random.default_rng(0).choice(names, 120)
    layer = lots().assign(holder=names)
    assert "holder has the values of other rows" in against(layer.assign(holder=joined), layer).why
    sold = np.where(np.arange(120) < 5, joined, names)
    assert against(layer.assign(holder=sold), layer).why == ""


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (lambda names: names.str.replace("e", ""), "has lost certain characters"),
        (
            lambda names: (names.index * 37 % 120 + 1000).astype(str),
            "has codes in place of its text",
        ),
    ],
)
def test_free_text_may_not_lose_its_letters(spoil, says):
    words = np.random.default_rng(0).choice(["Elm", "the", "Green", "de", "7", "ACE"], (120, 4))
    layer = lots().assign(place=[" ".join(own) for own in words])
    assert says in against(layer.assign(place=spoil(layer.place)), layer).why


@pytest.mark.parametrize(("rows", "verdict"), [(100, "skip"), (40, "pass")])
def test_a_page_may_not_be_missing_from_the_middle(rows, verdict):
    places = np.random.default_rng(0).uniform(0, 5000, (3000, 2)) + np.array([WEST, SOUTH])
    layer = geopandas.GeoDataFrame(geometry=shapely.points(places), crs=25832)
    assert against(layer.drop(range(1000, 1000 + rows)), layer).verdict == verdict


def test_metres_among_degrees_make_no_gap_at_the_antimeridian():
    corner = np.array(
        [[0, 0], [400, 0], [400, 100], [100, 100], [100, 300], [400, 300], [400, 400], [0, 400]]
    )
    shapes = [shapely.box(9, 51, 10, 52), shapely.Polygon(corner + 900_000)]
    layer = geopandas.GeoDataFrame(geometry=shapes, crs=4326)
    report = check(layer, expect={"no_gaps": True})
    assert (report.verdict, report.check("topology").verdict) == ("fail", "pass")
