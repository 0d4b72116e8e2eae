"""Turns paths, folders, globs and zip archives into the files of one batch."""

import glob
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from spatial_health.model.errors import CouldNotCheck, first_line

_READERS = {
    "vector.gdal": ".gpkg .fgb .gdb",
    "vector.shapefile": ".shp",
    "vector.parquet": ".parquet .geoparquet .pq",
    "vector.geojson": ".geojson .json .geojsonl .geojsons .geojsonseq .ndjson .jsonl",
    "vector.delimited": ".csv .tsv",
    "raster": ".tif .tiff",
    "pointcloud.las": ".las .laz",
    "zip": ".zip",
}
FORMATS = {suffix: reader for reader, suffixes in _READERS.items() for suffix in suffixes.split()}
"""By extension, the module under `sources` that reads it."""
EXTRAS = {"raster": "raster", "pointcloud.las": "pointcloud"}
"""By module, the extra that installs what it needs."""
_COMPANIONS = ".shx .dbf .prj .cpg .qix .sbn .sbx .qpj .qmd .xml .csvt .tfw .ovr .msk .lax"
_SCRATCH_FOLDERS = ("__MACOSX", "_temporary")
# A .dbf of blank columns shrinks about a hundredfold; a zip bomb a thousandfold.
MAX_EXPANSION = 500
MAX_MEMBERS = 100_000
_ALWAYS_EXPANDED_BYTES = 256 << 20


@dataclass
class Listing:
    files: dict[str, Path] = field(default_factory=dict)
    """By the name that messages use."""
    left_out: list[str] = field(default_factory=list)
    orphans: list[str] = field(default_factory=list)
    """Parts of Shapefiles whose .shp is missing."""


def format_of(path: Path) -> str | None:
    suffix = path.suffix.lower()
    return FORMATS.get(suffix) if path.is_dir() == (suffix == ".gdb") else None


def list_files(patterns: Sequence[str]) -> Listing:
    found: dict[Path, Path] = {}
    for pattern in patterns:
        path = Path(pattern).expanduser()
        if "://" in pattern:
            raise CouldNotCheck(
                f"{pattern} is not a local path: download it, or use --dsn for a database"
            )
        matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        if not (files := [file for match in matches for file in _walk(match)]):
            cause = "is an empty folder" if path.exists() else "does not exist, and matches no file"
            raise CouldNotCheck(f"{pattern} {cause}")
        found.update((file.resolve(), file.absolute()) for file in files)

    listing = Listing()
    root = os.path.commonpath([file.parent for file in found.values()])
    for file in sorted(found.values()):
        name, suffix = os.path.relpath(file, root), file.suffix.lower()
        if format_of(file):
            listing.files[name] = file
        elif suffix == ".shx" and not any(file.with_suffix(s).exists() for s in (".shp", ".SHP")):
            listing.orphans.append(name)
        elif suffix not in _COMPANIONS.split() and not file.name.startswith("_"):
            listing.left_out.append(name)
    return listing


def _walk(path: Path) -> Iterator[Path]:
    if any(parent.suffix.lower() == ".gdb" for parent in path.parents[:1]):
        yield path.parent  # a glob that reaches into a geodatabase means the geodatabase
    elif path.is_dir() and not format_of(path):
        for child in path.iterdir():
            if not child.name.startswith(".") and child.name not in _SCRATCH_FOLDERS:
                yield from _walk(child)
    else:
        yield path


@contextmanager
def unzipped(archive: Path, name: str) -> Iterator[Path]:
    """A temporary folder with the archive's files. Unpacking verifies their checksums."""
    with TemporaryDirectory(prefix="spatial-health-") as temporary:
        # A geodatabase is often zipped without its folder.
        folder = Path(temporary, archive.stem if archive.stem.lower().endswith(".gdb") else "files")
        try:
            with zipfile.ZipFile(archive) as zipped:
                size = sum(member.file_size for member in zipped.infolist())
                if size > max(_ALWAYS_EXPANDED_BYTES, MAX_EXPANSION * archive.stat().st_size):
                    raise CouldNotCheck(f"{name} expands over {MAX_EXPANSION}-fold, past the limit")
                if len(zipped.infolist()) > MAX_MEMBERS:
                    raise CouldNotCheck(f"{name} has over {MAX_MEMBERS:,} files, past the limit")
                if size > shutil.disk_usage(temporary).free:
                    raise CouldNotCheck(f"{name} needs {size >> 20:,} MB of free space in TMPDIR")
                if not size:
                    raise CouldNotCheck(f"{name} is an empty archive")
                zipped.extractall(
                    folder if "gdb" in zipped.namelist() else folder.with_name("files")
                )
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            RuntimeError,
            NotImplementedError,
        ) as error:
            raise CouldNotCheck(f"{name} does not open: {first_line(error)}") from None
        yield Path(temporary)
