"""Cuts a raster into 16 tiles, and spoils one of the four in the middle."""

import shutil

import numpy as np
import rasterio
from rasterio.windows import Window

import spatial_health


def write(path, values, profile, **changes):
    shape = dict(zip(("count", "height", "width"), values.shape, strict=True))
    unit = changes.pop("unit", None)
    with rasterio.open(path, "w", **profile | shape | {"dtype": values.dtype} | changes) as tile:
        tile.write(values)
        tile.units = [unit] * len(values)


def half_resolution(path, values, profile):
    write(
        path,
        values[:, ::2, ::2],
        profile,
        transform=profile["transform"] * rasterio.Affine.scale(2),
    )


def mostly_nodata(path, values, profile):
    values = values.copy()
    values[:, : len(values[0]) * 4 // 5] = profile["nodata"]
    write(path, values, profile)


FAULTS = {
    "a tile missing from the middle": lambda path, *_: path.unlink(),
    "a tile on top of another": lambda path, *_: shutil.copy(path, path.with_name("copy.tif")),
    "a tile with another pixel size": half_resolution,
    "a tile with another data type": lambda path, values, p: write(path, values.astype("int16"), p),
    "a tile with another band count": lambda path, values, p: write(
        path, np.concatenate([values] * 3), p
    ),
    "a tile in feet": lambda path, values, p: write(
        path, values / np.float32(0.3048), p, unit="ft"
    ),
    "a tile with another vertical CRS": lambda path, values, p: write(
        path, values, p, crs=p["crs"].replace("5703", "3855")
    ),
    "a tile with ten times the values": lambda path, values, p: write(path, values * 10, p),
    "a tile that is mostly nodata": mostly_nodata,
}


def outcomes(dem, work, seed):
    tiles = {}
    with rasterio.open(dem) as whole:
        width, height = whole.width // 4, whole.height // 4
        for column, row in np.ndindex(4, 4):
            window = Window(column * width, row * height, width, height)
            profile = {
                "crs": f"EPSG:{whole.crs.to_epsg()}+5703",
                "transform": whole.window_transform(window),
                "nodata": -9999,
            }
            tiles[f"{column}{row}.tif"] = whole.read(window=window).astype("float32"), profile
    (work / "good").mkdir()
    for name, tile in tiles.items():
        write(work / "good" / name, *tile)

    chance = np.random.default_rng(seed)
    for fault, spoil in FAULTS.items():
        for reference in (None, work / "good"):
            folder, name = work / "tiles", "{}{}.tif".format(*chance.integers(1, 3, 2))
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(work / "good", folder)
            assert spatial_health.check(folder, reference=reference).verdict == "pass"
            spoil(folder / name, *tiles[name])
            report = spatial_health.check(folder, reference=reference, diagnose=False)
            yield (
                fault,
                report,
                f"{name}, {'with' if reference else 'without'} a reference",
            )
