import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import rasterio

from pipelines.samples import write_tile
from spatial_health import check
from tests.support.rasters import HILLS, write_raster

PIXELS = HILLS[:20, :20]
NAVD, EGM = "EPSG:25832+5703", "EPSG:25832+3855"


def tile(name, column=1, row=1, values=PIXELS, size=1, crs=NAVD, unit=None):
    write_raster(name, values, crs=crs, nodata=255)
    with rasterio.open(name, "r+") as file:
        file.transform = rasterio.Affine(
            size, 0, 500_000 + 20 * column, 0, -size, 5_700_000 + 20 * row
        )
        file.units = [unit] * file.count


@pytest.fixture(autouse=True)
def _mosaic():
    all_tiles("in")
    shutil.copytree("in", "reference")


MIDDLE = "in/11.tif"
FAULTS = {
    "no tile": lambda: Path(MIDDLE).unlink(),
    "lies on top of 11.tif": lambda: tile("in/copy.tif"),
    "pixel size 2, not 1": lambda: tile(MIDDLE, values=PIXELS[:10, :10], size=2),
    "data type int16, not float32": lambda: tile(MIDDLE, values=PIXELS.astype("int16")),
    "band count 2, not 1": lambda: tile(MIDDLE, values=np.stack([PIXELS] * 2)),
    "height unit foot, not metre": lambda: tile(MIDDLE, unit="US survey foot"),
    "vertical CRS EGM2008": lambda: tile(MIDDLE, crs=EGM),
    "vertical CRS undeclared": lambda: tile(MIDDLE, crs="EPSG:25832"),
    "11.tif has ": lambda: [
        tile(MIDDLE, values=PIXELS - 2000),
        tile("in/21.tif", 2, values=PIXELS - 2000),
    ],
    "values": lambda: tile(MIDDLE, values=PIXELS * 10),
    "90% nodata": lambda: tile(MIDDLE, values=np.where(np.arange(20) < 2, PIXELS, 255)),
}


@pytest.mark.parametrize("reference", [None, "reference"])
@pytest.mark.parametrize("fault", FAULTS)
def test_an_odd_tile_is_held_and_named(fault, reference):
    FAULTS[fault]()
    report = check("in", reference=reference)
    assert (report.check("consistency").verdict, fault in report.why) == ("skip", True)
    assert report.causes[0].kind in ("odd_tile", "tile_repeated", "tile_missing")


def all_tiles(folder, **changes):
    for column, row in np.ndindex(3, 3):
        tile(f"{folder}/{column}{row}.tif", column, row, **changes)


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"values": PIXELS * 100}, "is 100 times what it was"),
        (
            {"values": np.where(np.arange(20) < 2, PIXELS, 255)},
            "90% nodata, against 0% in the earlier tile",
        ),
        ({"values": PIXELS + 100}, "is a linear function"),
        ({"values": PIXELS + 20}, ""),
        ({"crs": "EPSG:25832"}, ""),
    ],
)
def test_what_all_tiles_share_is_compared_with_the_earlier_edition(changes, why):
    all_tiles("in", **changes)
    assert check("in").verdict == "pass"
    report = check("in", reference="reference")
    assert (report.verdict, why in report.why) == ("skip" if why else "pass", True)


def test_a_plateau_that_was_accepted_passes():
    for folder in ("in", "reference"):
        tile(f"{folder}/11.tif", values=PIXELS + 2000)
    assert [check("in").verdict, check("in", reference="reference").verdict] == ["skip", "pass"]


def test_a_tile_that_has_slid_onto_its_neighbour_leaves_ground_uncovered():
    tile(MIDDLE, column=1.3)
    assert "no tile covers the reference's 11.tif" in check("in", reference="reference").why


def test_a_new_tile_at_the_edge_a_known_lake_and_a_series_in_time_pass():
    tile("in/31.tif", 3, 1)
    for folder in ("in", "reference"):
        Path(folder, "11.tif").unlink()
    assert check("in", reference="reference").verdict == "pass"
    for month in range(4):
        tile(f"series/{month}.tif")
    assert check("series").verdict == "pass"


def test_the_tiles_of_a_feed_are_compared_with_the_accepted_ones():
    def verdict(name):
        return check(
            name, ledger="runs.db", dataset="dem", batch_id="survey", load="incremental"
        ).verdict

    tile(MIDDLE, values=PIXELS[:10, :10], size=2)
    assert [verdict(name) for name in ("in/00.tif", MIDDLE, "in/22.tif")] == [
        "pass",
        "skip",
        "pass",
    ]


def test_a_point_cloud_in_another_height_unit():
    for number, crs in enumerate(["EPSG:25832+5703"] * 2 + ["EPSG:25832+6360"]):
        write_tile(
            Path(f"clouds/{number}.las"), origin=(500_000 + 60 * number, 5_700_000), srid=crs
        )
    assert "2.las has the height unit foot, not metre" in check("clouds").why


def placed(name, crs, west, north, across, down):
    write_raster(name, HILLS[: round(20 / down), : round(20 / across)], crs=crs)
    unit = 0.01 if crs == "EPSG:4326" else 1
    with rasterio.open(name, "r+") as file:
        file.transform = rasterio.Affine(
            across * unit, 0, west * unit, 0, -down * unit, north * unit
        )


@pytest.mark.parametrize(("crs", "pixel"), [("EPSG:4326", (2, 1)), ("EPSG:3857", (2, 0.5))])
@pytest.mark.parametrize("reference", [None, "before"])
def test_pixels_of_another_shape_are_held(crs, pixel, reference):
    for folder, column in product(("now", "before"), range(3)):
        placed(f"{folder}/{column}.tif", crs, 900 + 20 * column, 5000, 1, 1)
    assert check("now", reference=reference).check("consistency").verdict == "pass"
    placed("now/1.tif", crs, 920, 5000, *pixel)
    assert "1.tif has the pixel aspect ratio" in check("now", reference=reference).why


def test_geographic_pixels_may_widen_towards_the_pole():
    for column, row in np.ndindex(3, 3):
        across = 2 if row == 2 else 1
        placed(f"now/{column}{row}.tif", "EPSG:4326", 900 + 20 * column, 5000 + 20 * row, across, 1)
    assert check("now").verdict == "pass"
