"""Detects whether a source's files changed after they were first read."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from spatial_health.model.errors import SpatialHealthError
from spatial_health.sources.discovery import list_files, unreadable
from spatial_health.sources.formats import sidecars_read
from spatial_health.sources.reading import Reading, ReadOptions

Stamps = dict[Path, tuple[int, ...]]


def stamps_of(patterns: Sequence[str], *, checksums: bool) -> Stamps:
    """Size, mtime, ctime and inode of each file, which any write or replacement changes.

    A copy can preserve size and mtime, but not ctime. `checksums` adds a CRC, for file systems
    whose ctime is missing or coarse.
    """
    stamps = {}
    try:
        for data in list_files(patterns).files.values():
            _checkpoint_wal(data)
            for file in _parts(data):
                with suppress(FileNotFoundError):
                    if stamp := _stamp(file):
                        stamps[file] = (*stamp, _checksum(file) if checksums else 0)
    except OSError as error:
        raise unreadable(error, ", ".join(patterns)) from None
    return stamps


def _checkpoint_wal(data: Path) -> None:
    """Open a GeoPackage that has a leftover WAL first, since GDAL checkpoints it even on a read."""
    if data.suffix.lower() == ".gpkg" and data.with_name(f"{data.name}-wal").exists():
        from spatial_health.sources.vector import gdal

        with suppress(SpatialHealthError):  # the real read will report it
            next(gdal.read(Reading(data, data.name, ReadOptions(lists_layers=True))), None)


def _parts(data: Path) -> Iterator[Path]:
    if data.is_dir():  # ArcGIS creates lock files even when it only reads
        return (file for file in data.rglob("*") if file.is_file() and file.suffix != ".lock")
    return map(data.with_name, [data.name, *sidecars_read(data.name)])


def _stamp(file: Path) -> tuple[int, ...]:
    status = file.stat()
    if file.name.endswith("-wal"):  # SQLite readers create an empty one and chown it
        return (status.st_size, status.st_mtime_ns) if status.st_size else ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as opened:
        while block := opened.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
