"""Cuts a raster into 16 tiles, and spoils one of the four in the middle.

The same tiles, and point clouds that are drawn from them, are also spoilt one at a time, and set
against their own earlier edition. Those faults come with the noise and local change of a resurvey.
"""

import shutil

import laspy
import numpy as np
import pyproj
import rasterio
from rasterio.windows import Window

import spatial_health

HARMLESS = "harmless changes alone"
NODATA = -9999


def write(path, values, profile, **changes):
    shape = dict(zip(("count", "height", "width"), values.shape, strict=True))
    unit = changes.pop("unit", None)
    packing = changes.pop("packing", None)
    with rasterio.open(path, "w", **profile | shape | {"dtype": values.dtype} | changes) as tile:
        if packing:  # first: with a vertical CRS, GDAL stores them among the GeoTIFF tags
            tile.scales, tile.offsets = ([number] * len(values) for number in packing)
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


def filled(values, share, value):
    values = values.copy()
    values[..., : round(values.shape[-2] * share), :] = value
    return values


def packed(values, scale, offset):
    return ((values - offset) / scale).round().astype("int16")


def resurveyed(values, chance):
    """With noise, a pit and a small void."""
    values = values + chance.normal(0.2, 0.5, values.shape).astype("float32")
    for size, change in ((5, lambda part: part - 25), (12, lambda part: NODATA)):
        height, width = (side // size for side in values.shape[1:])
        top, left = chance.integers(0, np.subtract(values.shape[1:], (height, width)))
        part = values[:, top : top + height, left : left + width]
        part[:] = change(part)
    return values


def with_slope(values):
    return np.concatenate([values, np.hypot(*np.gradient(values[0]))[None]])


VALUE_FAULTS = {
    "a raster in feet that does not say so": lambda values: values / 0.3048,
    "a raster times 100": lambda values: values * 100,
    "a raster over 100": lambda values: values / 100,
    "a raster with the other sign": lambda values: -values,
    "a raster with nine tenths zeros": lambda values: filled(values, 0.9, 0),
    "a raster with a third zeros": lambda values: filled(values, 0.33, 0),
    "a raster with 95% nodata": lambda values: filled(values, 0.95, NODATA),
    "a raster with a third nodata": lambda values: filled(values, 0.33, NODATA),
    "a raster upside down": lambda values: values[:, ::-1],
    "a raster mirrored east to west": lambda values: values[:, :, ::-1],
}
CLOUD_FAULTS = {
    "a cloud with all classes 0": lambda cloud: {"classification": cloud["classification"] * 0},
    "a cloud with one class gone": lambda cloud: {
        "classification": np.where(cloud["classification"] == 6, 1, cloud["classification"])
    },
    "a cloud with heights in feet": lambda cloud: {"z": cloud["z"] / 0.3048},
    "a cloud mirrored north to south": lambda cloud: {
        "y": cloud["y"].max() + cloud["y"].min() - cloud["y"]
    },
    HARMLESS: lambda cloud: {},
}


def surveyed(values, profile, chance, points=20_000):
    """Ground, trees and buildings, in shares that vary from one survey to the next."""
    rows, columns = chance.uniform(0, values.shape[1:], (points, 2)).T
    x, y = profile["transform"] * (columns, rows)
    classes = chance.choice([2, 5, 6], points, p=chance.dirichlet([60, 30, 10]))
    z = values[0, rows.astype(int), columns.astype(int)] + (classes > 2) * chance.uniform(
        3, 20, points
    )
    return {"x": x, "y": y, "z": z, "classification": classes}


def write_cloud(path, cloud, profile):
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.offsets = [cloud["x"].min(), cloud["y"].min(), 0]
    header.add_crs(pyproj.CRS(profile["crs"]))
    data = laspy.LasData(header)
    for name, values in cloud.items():
        setattr(data, name, values)
    data.write(path)


def editions(work, values, profile, chance):
    """Writes one tile's editions in turn. Gives the kind of each, its file and the earlier file."""
    now, then = work / "now.tif", work / "then.tif"
    write(then, values, profile)
    for kind, spoil in (VALUE_FAULTS | {HARMLESS: lambda values: values}).items():
        again = resurveyed(values, chance)
        spoilt = spoil(np.where(again == NODATA, np.nan, again))
        write(now, np.nan_to_num(spoilt, nan=NODATA), profile)
        yield kind, now, then
    write(now, values, profile, compress="deflate", tiled=True)
    yield HARMLESS, now, then
    write(now, packed(values, 0.5, 1000), profile, packing=(0.5, 1000), nodata=-32768)
    yield HARMLESS, now, then

    write(then, packed(values, 0.2, 500), profile, packing=(0.2, 500), nodata=-32768)
    write(now, packed(values, 0.2, 500), profile, nodata=-32768)
    yield "a raster that lost its scale and offset", now, then

    bands = with_slope(values)
    write(then, bands, profile)
    write(now, np.stack([bands[0], filled(bands[1], 1, NODATA)]), profile)
    yield "a raster with its second band emptied", now, then
    write(now, bands[::-1], profile)
    yield "a raster with its bands swapped", now, then

    now, then = work / "now.las", work / "then.las"
    write_cloud(then, surveyed(values, profile, chance), profile)
    for kind, spoil in CLOUD_FAULTS.items():
        cloud = surveyed(values, profile, chance)
        write_cloud(now, cloud | spoil(cloud), profile)
        yield kind, now, then


def outcomes(dem, work, seed):
    tiles = {}
    with rasterio.open(dem) as whole:
        width, height = whole.width // 4, whole.height // 4
        for column, row in np.ndindex(4, 4):
            window = Window(column * width, row * height, width, height)
            profile = {
                "crs": f"EPSG:{whole.crs.to_epsg()}+5703",
                "transform": whole.window_transform(window),
                "nodata": NODATA,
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

    for name in chance.permutation(list(tiles))[:4]:
        for kind, now, then in editions(work, *tiles[name], chance):
            yield kind, spatial_health.check(now, reference=then, diagnose=False), f"{name} alone"
