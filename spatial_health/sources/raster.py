"""GeoTIFF and COG. Every pixel is read: decimated reads and stored statistics miss faults."""

import math
import re
import struct
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError
from rasterio.windows import Window

from spatial_health.editions import cells
from spatial_health.geo import crs as crs_tools
from spatial_health.model.errors import ConfigError, CouldNotCheck, first_line
from spatial_health.model.places import DEGREE_SLACK, Crs
from spatial_health.model.tiles import UNDECLARED, Tile
from spatial_health.sources.raster_sample import HUGE, Sample
from spatial_health.sources.reading import Reading

_WINDOW_VALUES = 4 << 20
MAX_BLOCK_BYTES = 1 << 30
_HIGHEST = (2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1)
_LOWEST = (-(2**15), 1 - 2**15, -(2**31), 1 - 2**31)
"""The ends of the integer types."""
_SENTINELS = (-999_999, -99_999, -9999, -999, 9999, 99_999, *_LOWEST, *_HIGHEST)
_UNITS = {"foot": "f(oo|ee)?t", "centimetre": "^cm$|^centim", "millimetre": "^mm$|^millim"}
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# A sensor may saturate at the top of its range in a few pixels.
_SATURATED_SHARE = 0.001


def read(reading: Reading) -> Iterator[Tile]:
    path = reading.path.absolute()
    mask = next(filter(Path.exists, (Path(f"{path}{end}") for end in (".msk", ".MSK"))), None)
    # GDAL would open a sidecar mask with any driver, including VRT, so hide a non-TIFF one.
    siblings = "EMPTY_DIR" if mask and not _is_tiff(mask) else "TRUE"
    with (
        warnings.catch_warnings(),
        rasterio.Env(GDAL_CACHEMAX=64, GDAL_DISABLE_READDIR_ON_OPEN=siblings),
    ):
        warnings.simplefilter("ignore")  # the crs check reports missing georeferencing
        try:
            dataset = rasterio.open(path, driver="GTiff")
        except RasterioError as error:
            raise CouldNotCheck(
                f"{reading.name} does not open as a GeoTIFF: {first_line(error)[-120:]}"
            ) from None
        with dataset, ExitStack() as stack:
            tile = _read_pixels(reading, dataset, _open_mask(reading, mask, dataset, stack))
            corners = np.array(
                [
                    dataset.transform * (x, y)
                    for x in (0, dataset.width)
                    for y in (0, dataset.height)
                ]
            )
            placed = not dataset.transform.is_identity
            crs = _crs(reading, dataset) if placed else Crs(label="no georeferencing")
            if crs.definition and crs_tools.horizontal(crs).is_geographic:
                corners = _clamped_to_globe(corners, dataset.res, crs_tools.unit_size(crs))
        if not reading.damage:
            _read_overviews(reading, path)
    xmin, ymin = corners.min(axis=0).tolist()
    xmax, ymax = corners.max(axis=0).tolist()
    yield tile.model_copy(
        update={"crs": crs, "bounds": (xmin, ymin, xmax, ymax) if placed else None}
    )


def _is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _TIFF_SIGNATURES


def _open_mask(reading: Reading, path: Path | None, dataset: Any, stack: ExitStack) -> Any:
    """Open the sidecar mask. GDAL would silently ignore an unusable one, so report that as damage."""
    if path is None:
        return None
    with suppress(RasterioError):
        mask = stack.enter_context(rasterio.open(path, driver="GTiff"))
        if mask.shape == dataset.shape:
            return mask
    reading.damaged(f"has a mask, {path.name}, that is not a TIFF of its size")
    return None


def _clamped_to_globe(corners: Any, pixel: tuple[float, float], degrees_per_unit: float) -> Any:
    """Clamp the half pixel that overhangs when pixel centres lie on a pole or the antimeridian."""
    limits = np.array([180, 90]) / degrees_per_unit
    overhang = np.abs(corners) - limits
    by_half_a_pixel = (overhang > 0) & (overhang <= np.array(pixel) / 2 + DEGREE_SLACK)
    return np.where(by_half_a_pixel, np.sign(corners) * limits, corners)


def _crs(reading: Reading, dataset: Any) -> Crs:
    declared = crs_tools.from_definition(dataset.crs.to_wkt() if dataset.crs else None)
    # GDAL returns a LOCAL_CS for keys that name no CRS, so `assume_srid` may override it.
    return declared if declared.definition else reading.options.assumed_crs or declared


def _windows(reading: Reading, dataset: Any) -> Iterator[Window]:
    rows, columns = dataset.block_shapes[0]
    # NumPy has no complex integers, so rasterio reads them as floats.
    value_bytes = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64")).itemsize
    if rows * columns * dataset.count * value_bytes > MAX_BLOCK_BYTES:
        raise ConfigError(
            f"{reading.name} has blocks of over {MAX_BLOCK_BYTES >> 30} GB, past the limit: tile it"
        )
    pixels = max(_WINDOW_VALUES // dataset.count, 1)
    width = min(dataset.width, max(columns, pixels // rows // columns * columns))
    height = max(rows, pixels // width // rows * rows)
    for top in range(0, dataset.height, height):
        reading.on_progress(top, dataset.height)
        for left in range(0, dataset.width, width):
            yield Window(
                left, top, min(width, dataset.width - left), min(height, dataset.height - top)
            )


@dataclass
class _Band:
    """The range of a band's values, excluding likely nodata sentinels, which are counted."""

    low: float = np.inf
    high: float = -np.inf
    suspects: Counter[str] = field(default_factory=Counter)

    def add(self, values: Any) -> None:
        values = np.abs(values) if np.iscomplexobj(values) else values
        while len(values):
            low = float(values.min())
            high = float(values.max())
            odd = next((v for v in (low, high) if v in _SENTINELS or not abs(v) < HUGE), None)
            if odd is None:
                self.low = min(self.low, low)
                self.high = max(self.high, high)
                return
            suspect = values == odd if odd in _SENTINELS else ~(np.abs(values) < HUGE)
            self.suspects[f"{odd:.0f}" if odd in _SENTINELS else f"{odd:g}"] += int(suspect.sum())
            values = values[~suspect]

    def undeclared(self, pixels: int) -> tuple[str, int] | None:
        """The commonest sentinel that is far from the other values, and its count.

        One that is near them is data: -9999 can be a real ocean depth.
        """
        gap = max(100, (self.high - self.low) / 4)
        for text, count in self.suspects.most_common():
            value = float(text)
            saturated = value in _HIGHEST and count < _SATURATED_SHARE * pixels
            if not (saturated or self.low - gap <= value <= self.high + gap):
                return text, count
        return None


def _valid_pixels(
    dataset: Any, mask: Any, indexes: list[int], window: Window, values: Any, alpha: list[Any]
) -> Any:
    """A mask of the valid values, or None if all are valid.

    GDAL applies only one of mask, nodata and alpha, and alpha only for a few band layouts.
    """
    shown = [band > 0 for band in alpha]
    if mask:
        shown.append(mask.read(indexes if mask.count == dataset.count else 1, window=window) > 0)
    flags = {flag for of_band in dataset.mask_flag_enums for flag in of_band}
    if flags != {MaskFlags.all_valid}:
        shown.append(dataset.read_masks(indexes, window=window) > 0)
    if dataset.nodata is not None and MaskFlags.nodata not in flags:
        shown.append(~np.isnan(values) if math.isnan(dataset.nodata) else values != dataset.nodata)
    return np.broadcast_to(reduce(np.logical_and, shown), values.shape) if shown else None


def _read_pixels(reading: Reading, dataset: Any, mask: Any) -> Tile:
    indexes = [
        i
        for i, kind in zip(dataset.indexes, dataset.colorinterp, strict=True)
        if kind != ColorInterp.alpha
    ]
    indexes = indexes or [1]
    bands = [_Band() for _ in indexes]
    with_data = 0
    checksum = display_checksum = 0
    if dataset.colorinterp[0] == ColorInterp.palette:
        with suppress(ValueError):  # a sidecar may declare a palette and give none
            display_checksum = zlib.crc32(repr(dataset.colormap(1)).encode())
    has_mask = mask or MaskFlags.per_dataset in dataset.mask_flag_enums[0]
    sample = Sample(dataset, indexes)
    try:
        for window in _windows(reading, dataset):
            values = dataset.read(indexes, window=window)
            alpha = [dataset.read(i, window=window) for i in dataset.indexes if i not in indexes]
            valid = _valid_pixels(dataset, mask, indexes, window, values, alpha)
            for layer in [*alpha, np.packbits(valid)] if has_mask else alpha:
                display_checksum = zlib.crc32(layer.data, display_checksum)
            for number, band in enumerate(bands):
                band.add(values[number].ravel() if valid is None else values[number][valid[number]])
            sample.add(window, values, valid)
            with_data += values[0].size if valid is None else int(valid.any(axis=0).sum())
            checksum = zlib.crc32(values, checksum)
    except RasterioError as error:
        reading.damaged(f"cannot be read in full: {first_line(error.__cause__ or error)[-120:]}")
    if not all(map(math.isfinite, (*dataset.scales, *dataset.offsets))):
        reading.damaged("has a scale or an offset that is not a number")

    pixels = dataset.width * dataset.height
    faults = {}
    if not reading.damage and with_data:
        if found := next(filter(None, (band.undeclared(pixels) for band in bands)), None):
            faults["undeclared nodata"] = f"{found[1]:,} pixels are {found[0]}"
        elif pixels > 1 and all(band.low >= band.high and not band.suspects for band in bands):
            faults["flat"] = f"every pixel is {bands[0].low:g}"
    nodata = None if reading.damage else 1 - with_data / pixels
    return Tile(
        name=reading.name,
        kind="Raster",
        features=1,
        faults=faults,
        nodata_ratio=nodata,
        geotransform=tuple(n for n in dataset.transform[:6] if math.isfinite(n)),
        checksum=checksum,
        display_checksum=display_checksum,
        traits=_traits(dataset),
        value_range=(bands[0].low, bands[0].high) if bands[0].low <= bands[0].high else None,
        bands=() if reading.damage else sample.bands([(band.low, band.high) for band in bands]),
        cells=cells.packed(sample.cells()),
    )


def _traits(dataset: Any) -> dict[str, str | float]:
    # Geographic tiles often have wider pixels towards the poles, so use only the height.
    geographic = dataset.crs and dataset.crs.is_geographic
    traits: dict[str, str | float] = {
        "pixel size": dataset.res[1] if geographic else math.sqrt(dataset.res[0] * dataset.res[1]),
        "data type": dataset.dtypes[0],
        "band count": dataset.count,
    }
    vertical = crs_tools.vertical(dataset.crs.to_wkt() if dataset.crs else "")
    traits["vertical CRS"] = vertical.name if vertical else UNDECLARED
    unit = (dataset.units[0] or (vertical.unit if vertical else "")).casefold()
    named = (name for name, spelling in _UNITS.items() if re.search(spelling, unit))
    traits["height unit"] = next(named, "metre")
    if dataset.nodata is not None:
        traits["nodata value"] = f"{dataset.nodata:.6g}"
    return traits


def _read_overviews(reading: Reading, path: Path) -> None:
    """Read all overviews: they often lie at the end of the file, so truncation hits them first."""
    try:
        for number in range(2, _count_images(path) + 1):
            with rasterio.open(f"GTIFF_DIR:{number}:{path}", driver="GTiff") as image:
                for window in _windows(reading, image):
                    image.read(window=window)
    except (RasterioError, struct.error):
        reading.damaged("has overviews that cannot be read")


def _count_images(path: Path) -> int:
    with path.open("rb") as file:
        start = file.read(16)
        order = "<" if start.startswith(b"II") else ">"
        big = 43 in start[2:4]
        counter, pointer, entry = (
            (order + "Q", order + "Q", 20) if big else (order + "H", order + "I", 12)
        )
        seen: set[int] = set()
        (offset,) = struct.unpack_from(pointer, start, 8 if big else 4)
        while offset and offset not in seen and len(seen) < 64:
            seen.add(offset)
            file.seek(offset)
            (entries,) = struct.unpack(counter, file.read(struct.calcsize(counter)))
            file.seek(min(entries, 1 << 20) * entry, 1)
            (offset,) = struct.unpack(pointer, file.read(struct.calcsize(pointer)))
    return len(seen)
