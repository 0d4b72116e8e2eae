"""The CRS and the units of a LAS file. laspy ignores its unit keys, and keys that define a CRS."""

import math
import struct
import warnings
from dataclasses import dataclass
from typing import Any

from pyproj.database import get_units_map
from rasterio.errors import RasterioError
from rasterio.io import MemoryFile

from spatial_health.geo import crs as crs_tools
from spatial_health.model.places import NO_CRS, Crs

_WKT, _KEYS, _DOUBLES, _TEXTS = 2112, 34735, 34736, 34737
_MODEL, _GEOGRAPHIC, _PROJECTED, _UNIT, _VERTICAL, _VERTICAL_UNIT = (
    1024,
    2048,
    3072,
    3076,
    4096,
    4099,
)
_USER_DEFINED = 32767


@dataclass(frozen=True)
class Georeferencing:
    crs: Crs
    """Unknown if the file contradicts itself."""
    metres_per_z: float | None = None
    vertical_datum: str | None = None


def read(header: Any) -> Georeferencing:
    records = {
        record.record_id: record.record_data_bytes()
        for record in [*header.vlrs, *(header.evlrs or ())]
        if record.user_id == "LASF_Projection"
    }
    directory = records.get(_KEYS, b"")
    entries = [
        entry
        for entry in struct.iter_unpack("<4H", directory[8 : len(directory) // 8 * 8])
        if entry[0]
    ]
    keys = {key: value for key, location, _, value in entries if location == 0}
    text = records.get(_WKT, b"").decode(errors="replace").strip("\0 '\"")

    code = keys.get(_PROJECTED) or (keys.get(_GEOGRAPHIC) if keys.get(_MODEL) != 1 else None)
    by_code = crs_tools.from_srid(code) if code and code != _USER_DEFINED else NO_CRS
    crs = crs_tools.from_definition(text) if text else by_code
    if crs == NO_CRS and code == _USER_DEFINED:
        crs = _defined_by_keys(entries, records)
    if not crs.definition:
        return Georeferencing(crs)

    units = {
        int(unit.code): unit
        for unit in get_units_map("EPSG", "linear", allow_deprecated=True).values()
    }
    # Writers often put a datum's code in the vertical key, which then names no CRS.
    vertical = crs_tools.vertical(text) or crs_tools.vertical(f"EPSG:{keys.get(_VERTICAL)}")
    heights = vertical.metres if vertical else None
    plane = crs_tools.unit_size(crs) if crs_tools.horizontal(crs).is_projected else None
    for key, stated, axes in ((_UNIT, plane, "unit"), (_VERTICAL_UNIT, heights, "height unit")):
        # Loosely: writers mix up the two kinds of foot, which differ by two parts in a million.
        if (
            stated
            and (unit := units.get(keys.get(key, 0)))
            and not math.isclose(unit.conv_factor, stated, rel_tol=1e-3)
        ):
            return Georeferencing(
                Crs(label=f"a unit conflict: {crs.label}, but its {axes} key says {unit.name}")
            )
    z_unit = units.get(keys.get(_VERTICAL_UNIT, 0))
    metres_per_z = heights or (z_unit.conv_factor if z_unit else plane)
    return Georeferencing(crs, metres_per_z, vertical.name if vertical else None)


def _defined_by_keys(entries: list[tuple[int, ...]], records: dict[int, bytes]) -> Crs:
    """They are a GeoTIFF's keys, so GDAL reads them from a TIFF of one pixel."""
    directory = b"".join(
        struct.pack("<4H", *entry) for entry in [(1, 1, 0, len(entries)), *entries]
    )
    image = {256: 1, 257: 1, 258: 8, 262: 1, 273: 8, 279: 1}
    tags = [(tag, 3, 1, value) for tag, value in image.items()]
    data = bytes(8)
    for tag, kind, size, content in (
        (_KEYS, 3, 2, directory),
        (_DOUBLES, 12, 8, records.get(_DOUBLES, b"") + bytes(8)),
        (_TEXTS, 2, 1, records.get(_TEXTS, b"").replace(b"\0", b"|") + bytes(8)),
    ):
        tags.append((tag, kind, len(content) // size, 8 + len(data)))
        data += content + bytes(len(content) % 2)
    table = (
        struct.pack("<H", len(tags))
        + b"".join(struct.pack("<HHII", *tag) for tag in tags)
        + bytes(4)
    )
    try:
        with (
            warnings.catch_warnings(),
            MemoryFile(b"II*\0" + struct.pack("<I", 8 + len(data)) + data + table) as file,
        ):
            warnings.simplefilter("ignore")  # that it is not georeferenced
            with file.open(driver="GTiff") as tiff:
                return crs_tools.from_definition(tiff.crs.to_wkt() if tiff.crs else None)
    except RasterioError:
        return NO_CRS
