"""What only rasters have."""

import os

import numpy as np
import pytest
import rasterio

from spatial_health import check
from spatial_health.sources import raster
from tests.support.rasters import HILLS, reasons, write_raster


def with_corner(value, size=20, values=HILLS):
    changed = values.copy()
    changed[-size:, -size:] = value
    return changed


@pytest.fixture(autouse=True)
def _small_windows(monkeypatch):
    monkeypatch.setattr(raster, "_WINDOW_VALUES", 10_000)


@pytest.mark.parametrize(
    ("values", "options", "found"),
    [
        (HILLS, {"driver": "COG"}, []),
        (with_corner(-9999, 220), {"nodata": -9999}, []),
        (with_corner(np.nan), {"nodata": np.nan}, []),
        (with_corner(-9999, values=HILLS * -12), {}, []),  # a trench is that deep
        (with_corner(65535, 2, HILLS.astype("uint16")), {}, []),  # a few saturated pixels
        (np.stack([HILLS, HILLS * 0]), {}, []),
        (HILLS * 0 - 9999, {"nodata": -9999}, ["all nodata"]),
        (with_corner(-9999, 1), {}, ["undeclared nodata"]),
        (with_corner(-9999), {"nodata": -32768}, ["undeclared nodata"]),
        (with_corner(np.nan), {"nodata": -9999}, ["undeclared nodata"]),
        (with_corner(-3.4028235e38), {}, ["undeclared nodata"]),
        (with_corner(-32768, values=HILLS.astype("int16")), {}, ["undeclared nodata"]),
        (HILLS * 0 - 9999, {}, ["undeclared nodata"]),
        (HILLS * 0, {}, ["flat"]),
        (with_corner(-9999, values=HILLS * 0 + 5), {"nodata": -9999}, ["flat"]),
    ],
)
def test_what_a_raster_contains(values, options, found):
    report = check(write_raster("a.tif", values, **options))
    assert (reasons(report), report.verdict) == (found, "skip" if found else "pass")


def test_the_share_of_nodata_can_be_limited():
    path = write_raster("a.tif", with_corner(-9999, 150), nodata=-9999)
    assert (
        check(path, thresholds={"max_nodata_ratio": 0.25}).metrics["gis.spatial.nodata_ratio"]
        == 0.25
    )
    assert [
        check(path, thresholds={"max_nodata_ratio": limit}).verdict for limit in (0.25, 0.24)
    ] == ["pass", "skip"]


@pytest.mark.parametrize("crs", [None, 'LOCAL_CS["site",UNIT["metre",1]]'])
def test_a_raster_needs_a_usable_crs(crs):
    path = write_raster("a.tif", crs=crs)
    assert (check(path).verdict, check(path, assume_srid=25832).verdict) == ("fail", "pass")


@pytest.mark.parametrize(("overhang", "verdict"), [(0.5, "pass"), (1.5, "fail")])
def test_a_grid_may_hang_over_the_edge_of_the_world_by_half_a_pixel(overhang, verdict):
    with rasterio.open(write_raster("a.tif", HILLS[:9, :9], crs="EPSG:4326"), "r+") as file:
        file.transform = rasterio.Affine(1, 0, -180 - overhang, 0, -1, 90 + overhang)
    assert check("a.tif").verdict == verdict


def test_a_mask_beside_a_raster_hides_its_pixels():
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False),
        rasterio.open(write_raster("a.tif"), "r+") as file,
    ):
        file.write_mask(with_corner(0, 150) > 0)
    assert check("a.tif").metrics["gis.spatial.nodata_ratio"] == 0.25
    os.truncate("a.tif.msk", 0)
    assert "has a mask" in check("a.tif").why


@pytest.mark.parametrize(("bands", "kind"), [(2, "float32"), (3, "uint16"), (5, "uint16")])
def test_any_alpha_band_hides_pixels(bands, kind):
    values = np.stack([*[HILLS] * (bands - 1), HILLS * 0]).astype(kind)
    with rasterio.open(write_raster("a.tif", values), "r+") as file:
        file.colorinterp = [*file.colorinterp[:-1], rasterio.enums.ColorInterp.alpha]
    assert reasons(check("a.tif")) == ["all nodata"]


def test_complex_integers():
    grid = {
        "count": 1,
        "height": 300,
        "width": 300,
        "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 57e5),
    }
    with rasterio.open("a.tif", "w", dtype="complex_int16", crs="EPSG:25832", **grid) as file:
        file.write(HILLS * (1 + 1j), 1)
    assert check("a.tif").verdict == "pass"
