"""What rasters and point clouds have in common."""

import os
import sys
from pathlib import Path

import pyogrio
import pyproj
import pytest
import rasterio

from pipelines.samples import write_tile
from spatial_health import ConfigError, CouldNotCheck, check
from spatial_health.sources import raster
from spatial_health.sources.pointcloud import las
from tests.support import files, outside
from tests.support.geometries import parcels
from tests.support.rasters import HILLS, write_raster


@pytest.fixture(autouse=True)
def _small_windows(monkeypatch):
    monkeypatch.setattr(raster, "_WINDOW_VALUES", 10_000)
    monkeypatch.setattr(las, "_CHUNK_BYTES", 50_000)


def overviewed():
    with rasterio.open(write_raster("a.tif"), "r+") as file:
        file.build_overviews([2])
    return Path("a.tif")


WHOLE_FILES = {
    "strips": lambda: write_raster("a.tif"),
    "cog": lambda: write_raster("a.tif", driver="COG", blocksize=128),
    "overviews at the end": overviewed,
    "las": lambda: write_tile(Path("a.las")),
    "laz": lambda: write_tile(Path("a.laz")),
}


@pytest.mark.parametrize("keep", [0.99, 0.8, 0.5, 0.001, 0])
@pytest.mark.parametrize("kind", WHOLE_FILES)
def test_a_truncated_tile_never_passes(kind, keep):
    path = WHOLE_FILES[kind]()
    assert check(path).verdict == "pass"
    os.truncate(path, int(path.stat().st_size * keep))
    try:
        report = check(path, on_breach={"validity": "warn"})
        outcome = report.why
    except CouldNotCheck as error:
        outcome = str(error)
    assert "truncated or corrupt" in outcome or "does not open" in outcome


def write_either(name, x=500_000, srid=25832):
    if name.endswith(".tif"):
        return write_raster(name, HILLS[:60, :60], x, pyproj.CRS(srid).to_wkt())
    return write_tile(Path(name), origin=(x, 5_700_000), srid=srid)


@pytest.mark.parametrize("suffix", [".tif", ".laz"])
def test_in_a_folder_the_odd_tile_is_named(suffix):
    for number in range(30):  # a corridor, far longer than the gap that is allowed
        write_either(f"in/{number}{suffix}", 500_000 + 60 * number)
    assert check("in", reference="in").verdict == "pass"

    write_either(f"in/far{suffix}", 520_000)
    report = check("in", report="report.html", offenders="bad.gpkg")
    assert (report.verdict, f"far{suffix} lies 18 km from" in report.why) == ("skip", True)
    assert list(pyogrio.read_dataframe("bad.gpkg", layer="offenders")["source_id"]) == [
        f"far{suffix}"
    ]
    assert check("in", thresholds={"max_tile_gap": 500}).verdict == "pass"

    write_either(f"in/far{suffix}", srid=25833)
    report = check("in")
    assert (report.verdict, f"far{suffix}" in report.why) == ("fail", True)


def test_a_tile_is_compared_with_a_vector_reference_and_diagnosed():
    area = files.write(Path("area.gpkg"), parcels(100))
    assert check(write_either("a.laz"), reference=area, load="incremental").verdict == "pass"
    assert (
        check(write_either("b.laz", 700_000), reference=area, load="incremental").verdict == "skip"
    )


def test_a_release_does_not_cover_changed_pixels(gate):
    def verdict(values):
        return check(write_raster("a.tif", values), ledger=gate.url, batch_id="b1").verdict

    verdict(HILLS * 0)
    gate.release("b1")
    assert (verdict(HILLS * 0), verdict(HILLS * 0 + 1)) == ("pass", "skip")


def test_kinds_of_data_are_not_mixed():
    write_either("in/a.tif")
    files.write(Path("in/index.gpkg"), parcels(1))
    with pytest.raises(ConfigError, match="different kinds"):
        check("in")


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    path = write_raster("a.tif")
    monkeypatch.delitem(sys.modules, raster.__name__)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(ConfigError, match=r"pip install 'spatial-health\[raster\]'"):
        check(path)


@outside.required
@pytest.mark.parametrize(
    ("name", "features", "why"),
    [
        ("lidar/hexbin-crop.las", 38_367, ""),
        ("lidar/las_with_several_extra_byte_bloc.laz", 697_721, ""),
        ("lidar/autzen_trim.laz", 110_000, ""),
        ("lidar/4_6_crop.las", 23_875, ""),
        ("lidar/mvk-thin.las", 6280, "unit conflict"),
        ("lidar/sample_c.las", 14_408, "no CRS"),
        ("lidar/warsaw_small.las", 3000, "no CRS"),
        ("dem/bigtujunga.tif", 1, ""),
        ("dem/whitebox_DEM.tif", 1, "neither geographic nor projected"),
    ],
)
def test_real_tiles(name, features, why):
    report = check(outside.DATA / name)
    assert (report.features, report.verdict, why in report.why) == (
        features,
        "fail" if why else "pass",
        True,
    )
