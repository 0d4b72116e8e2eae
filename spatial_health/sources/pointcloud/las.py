"""LAS and LAZ. Every point is read, and compared with what the header says."""

import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import laspy
import lazrs
import numpy as np

from spatial_health.editions import cells
from spatial_health.model.errors import CouldNotCheck, first_line
from spatial_health.model.tiles import UNDECLARED, Tile, height_unit
from spatial_health.sources.pointcloud import las_crs
from spatial_health.sources.pointcloud.point_sample import Sample
from spatial_health.sources.reading import Reading, does_not_open

_CHUNK_BYTES = 32 << 20
_RECORD_HEADER_BYTES, _EXTENDED_RECORD_HEADER_BYTES = 54, 60
_COMPRESSED = 0x80  # a flag in the point format id
_MAX_RECORDS = 100_000
_LAS_ERRORS = (
    laspy.LaspyException,
    lazrs.LazrsError,
    ValueError,
    struct.error,
    EOFError,
    OverflowError,
    MemoryError,
)


def read(reading: Reading) -> Iterator[Tile]:
    try:
        _validate_record_counts(reading)
        file = laspy.open(reading.path)
    except _LAS_ERRORS as error:
        raise CouldNotCheck(f"{reading.name} does not open as LAS: {first_line(error)}") from None
    with file:
        header, count, checksum = file.header, 0, 0
        stated = las_crs.read(header)
        crs = reading.options.or_assumed(stated.crs)
        undeclared = _has_more_than_declared(reading, header)
        low = np.full(3, np.inf)
        high = np.full(3, -np.inf)
        sample = Sample(header)
        try:
            for points in file.chunk_iterator(max(1, _CHUNK_BYTES // header.point_format.size)):
                if not len(points):
                    break
                stored = (points.X, points.Y, points.Z)
                low = np.minimum(low, [axis.min() for axis in stored])
                high = np.maximum(high, [axis.max() for axis in stored])
                count = count + len(points)
                checksum = zlib.crc32(points.array.view(np.uint8), checksum)
                sample.add(points)
                reading.on_progress(count, header.point_count)
        except _LAS_ERRORS as error:
            reading.damaged(f"cannot be read past point {count:,}: {first_line(error)}")
    if count < header.point_count and not reading.damage:
        reading.damaged(
            f"has {count:,} of the {header.point_count:,} points that its header declares"
        )

    traits: dict[str, str | float] = {"vertical CRS": stated.vertical_datum or UNDECLARED}
    if stated.metres_per_z:
        traits["height unit"] = height_unit(stated.metres_per_z)
    faults, bounds, heights = {}, None, None
    if undeclared:
        faults["wrong header count"] = f"it declares {header.point_count:,} points, but has more"
    elif not (count or reading.damage):
        faults["no points"] = ""
    if count:
        with np.errstate(all="ignore"):
            low, high = np.sort(
                [low * header.scales + header.offsets, high * header.scales + header.offsets],
                axis=0,
            )
        if not np.isfinite([low, high]).all():
            reading.damaged("has a scale or an offset that is not a number")
        else:
            bounds = float(low[0]), float(low[1]), float(high[0]), float(high[1])
            heights = float(low[2]), float(high[2])
            faults |= (
                {} if reading.damage or undeclared else _faults_of_points(header, low, high, count)
            )
    yield Tile(
        name=reading.name,
        kind="PointCloud",
        features=count,
        faults=faults,
        checksum=checksum,
        crs=crs,
        bounds=bounds,
        traits=traits,
        value_range=heights,
        bands=sample.bands() if count and not reading.damage else (),
        cells=cells.packed(sample.cells()),
    )


def _validate_record_counts(reading: Reading) -> None:
    """Validate the header's record counts, which laspy trusts until it runs out of memory."""
    size = reading.path.stat().st_size
    with reading.path.open("rb") as file:
        header = file.read(247)
    if not header.startswith(b"LASF"):
        raise does_not_open(reading.name, "it is not LAS", cut_short=len(header) < 4)
    minor_version, header_bytes, points_start, records = struct.unpack_from("<25xB68xHII", header)
    start, extended = struct.unpack_from("<QI", header, 235) if minor_version >= 4 else (0, 0)
    cause = f"its header declares {records + extended:,} records, more than it has room for"
    room = (points_start - header_bytes) // _RECORD_HEADER_BYTES
    if records > room or records + extended > _MAX_RECORDS:
        raise does_not_open(reading.name, cause, cut_short=False)
    if points_start > size or (
        extended and start + extended * _EXTENDED_RECORD_HEADER_BYTES > size
    ):
        raise does_not_open(reading.name, "it ends before its header says", cut_short=True)
    if header[104] & _COMPRESSED and _declared_chunks(reading, points_start, size) > size // 16:
        cause = "its chunk table declares more than it has room for"
        raise does_not_open(reading.name, cause, cut_short=False)


def _declared_chunks(reading: Reading, points_start: int, size: int) -> int:
    """The chunk count in the LAZ chunk table. lazrs aborts the process if it cannot allocate them."""
    with reading.path.open("rb") as file:
        # A writer that could not seek puts the table's offset at the end of the file.
        for place in (points_start, size - 8):
            file.seek(place)
            if (table := int.from_bytes(file.read(8), "little", signed=True)) > points_start:
                file.seek(min(table + 4, size))
                return int.from_bytes(file.read(4), "little")
            if table != -1:
                break
    return 0


def _faults_of_points(header: Any, low: Any, high: Any, count: int) -> dict[str, str]:
    faults = {}
    # Allow two scale steps: writers compute the bounds before they quantize the points.
    off = np.maximum(np.abs(header.mins - low), np.abs(header.maxs - high))
    if (wrong := np.flatnonzero(~(off <= 2 * np.abs(header.scales)))).size:
        axis = wrong[0]
        faults["wrong header bounds"] = (
            f"it declares {'xyz'[axis]} {header.mins[axis]:.10g} to {header.maxs[axis]:.10g}, "
            f"but the points span {low[axis]:.10g} to {high[axis]:.10g}"
        )
    if count > 1 and low[2] == high[2]:
        faults["flat Z"] = f"every point is at {low[2]:g}"
    return faults


def _has_more_than_declared(reading: Reading, header: Any) -> bool:
    """Whether there are points past the declared count, which readers would silently drop."""
    if not header.are_points_compressed:
        ends = (
            reading.path.stat().st_size,
            header.start_of_first_evlr,
            header.start_of_waveform_data_packet_record,
        )
        end = min(
            offset for offset in ends if offset >= header.offset_to_point_data or offset == ends[0]
        )
        return bool(
            (end - header.offset_to_point_data) // header.point_format.size > header.point_count
        )
    # Compressed: cross-check with the counts by return and with the chunk table.
    if int(header.number_of_points_by_return.sum()) > header.point_count:
        return True
    try:
        layout = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
        with reading.path.open("rb") as file:
            file.seek(header.offset_to_point_data)
            chunks = lazrs.read_chunk_table(file, layout)
    except (*_LAS_ERRORS, IndexError):
        return False  # reading the points reports it
    if layout.uses_variable_size_chunks():
        return bool(sum(points for points, _ in chunks) > header.point_count)
    return len(chunks) > max(1, math.ceil(header.point_count / layout.chunk_size()))
