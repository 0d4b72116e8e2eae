"""Faults that a nearby tolerance or an unusual spelling must not hide."""

import struct
from pathlib import Path

import geopandas
import numpy as np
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
