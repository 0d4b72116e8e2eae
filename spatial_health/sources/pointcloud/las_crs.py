"""The CRS and units of a LAS file. laspy ignores the unit keys and user-defined CRS keys."""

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

_KEYS, _DOUBLES, _TEXTS = 34735, 34736, 34737
# The records that define a CRS as text, in the order in which PDAL tries them.
_DEFINITIONS = (
    ("LASF_Projection", 4224),
    ("PDAL", 4225),
    ("LASF_Projection", 2112),
    ("liblas", 2112),
)
# GeoTIFF keys
_MODEL = 1024
_GEOGRAPHIC = 2048
_PROJECTED = 3072
_UNIT = 3076
_VERTICAL, _VERTICAL_UNIT = 4096, 4099
_USER_DEFINED = 32767


@dataclass(frozen=True)
class Georeferencing:
    crs: Crs
    """Unknown if the file contradicts itself."""
    metres_per_z: float | None = None
    vertical_datum: str | None = None


def read(header: Any) -> Georeferencing:
    every_record = {
        (record.user_id, record.record_id): record.record_data_bytes()
        for record in [*header.vlrs, *(header.evlrs or ())]
        if record.user_id in ("LASF_Projection", "PDAL", "liblas")
    }
    records = {n: data for (user, n), data in every_record.items() if user == "LASF_Projection"}
    directory = records.get(_KEYS, b"")
    entries = [
        entry
        for entry in struct.iter_unpack("<4H", directory[8 : len(directory) // 8 * 8])
        if entry[0]
    ]
    keys = {key: value for key, location, _, value in entries if location == 0}
    texts = (every_record.get(key, b"").decode(errors="replace") for key in _DEFINITIONS)
    text = next(filter(None, (text.strip("\0 '\"") for text in texts)), "")

    # The header says whether WKT or GeoTIFF keys apply. The other may predate a reprojection.
    crs = crs_tools.from_definition(text)
    if text and (header.global_encoding.wkt or header.point_format.id >= 6):
        keys = {key: value for key, value in keys.items() if key in (_VERTICAL, _VERTICAL_UNIT)}
    else:
        by_keys = _crs_of_keys(keys, entries, records)
        if (by_keys.definition or crs == NO_CRS) and not crs_tools.same(crs, by_keys):
            crs, text = by_keys, ""

    units = {
        int(unit.code): unit
        for unit in get_units_map("EPSG", "linear", allow_deprecated=True).values()
    }
    # Writers often put a datum code in the vertical key, which is then not a valid CRS code.
    vertical = crs_tools.vertical(text) or crs_tools.vertical(f"EPSG:{keys.get(_VERTICAL)}")
    heights = vertical.metres if vertical else None
    is_projected = crs.definition and crs_tools.horizontal(crs).is_projected
    plane = crs_tools.unit_size(crs) if is_projected else None
    unit = units.get(keys.get(_UNIT, 0))
    # A loose tolerance: writers confuse the US survey and international foot (2 ppm apart).
    if plane and unit and not math.isclose(unit.conv_factor, plane, rel_tol=1e-3):
        label = f"a unit conflict: {crs.label}, but its unit key says {unit.name}"
        return Georeferencing(Crs(label=label))
    # Heights in feet often have the code of the metric vertical CRS, plus a unit key.
    z_unit = units.get(keys.get(_VERTICAL_UNIT, 0))
    by_key = z_unit.conv_factor if z_unit else None
    stated = (heights if crs_tools.vertical(text) else by_key) or heights
    metres_per_z = stated or plane or (unit.conv_factor if unit else None)
    return Georeferencing(crs, metres_per_z, vertical.name if vertical else None)


def _crs_of_keys(keys: dict[int, int], entries: list[Any], records: dict[int, bytes]) -> Crs:
    projected = keys.get(_MODEL) == 1
    code = keys.get(_PROJECTED) or (None if projected else keys.get(_GEOGRAPHIC))
    if code and code != _USER_DEFINED:
        return crs_tools.from_srid(code)
    crs = _defined_by_keys(entries, records) if entries else NO_CRS
    if not crs.definition:
        return crs if code else NO_CRS
    return crs if crs_tools.horizontal(crs).is_projected or not projected else NO_CRS


def _defined_by_keys(entries: list[tuple[int, ...]], records: dict[int, bytes]) -> Crs:
    """Have GDAL parse the GeoTIFF keys, by wrapping them in a one-pixel TIFF."""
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
            warnings.simplefilter("ignore")  # NotGeoreferencedWarning
            with file.open(driver="GTiff") as tiff:
                return crs_tools.from_definition(tiff.crs.to_wkt() if tiff.crs else None)
    except RasterioError:
        return NO_CRS
