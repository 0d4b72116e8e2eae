"""Unpacks zip and gzip files into a temporary folder, with limits against zip bombs."""

import gzip
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from spatial_health.common.names import repeated
from spatial_health.model.errors import ConfigError, CouldNotCheck, first_line

# A .dbf of blank columns compresses about 100:1, and a zip bomb about 1000:1.
MAX_EXPANSION = 500
MAX_MEMBERS = 100_000
_ALWAYS_EXPANDED_BYTES = 256 << 20
_GZIP_SIGNATURE = b"\x1f\x8b\x08"


@contextmanager
def unpacked(archive: Path, name: str) -> Iterator[Path]:
    """Yield a temporary folder with a zip's files, or a gzip's one file. Checksums are verified."""
    with TemporaryDirectory(prefix="spatial-health-") as temporary:
        unpack = _gunzip if archive.suffix.lower() == ".gz" else _unzip
        yield unpack(archive, name, Path(temporary))


@contextmanager
def opened_zip(archive: Path, name: str) -> Iterator[zipfile.ZipFile]:
    with _explaining_errors(name), zipfile.ZipFile(archive) as zipped:
        size = sum(member.file_size for member in zipped.infolist())
        _limit_expansion(archive, name, size)
        if len(zipped.infolist()) > MAX_MEMBERS:
            raise ConfigError(f"{name} has over {MAX_MEMBERS:,} files, past the limit")
        if not size:
            raise ConfigError(f"{name} is an empty archive")
        require_free_space(name, size)
        yield zipped


def require_free_space(name: str, size: int) -> None:
    if size > shutil.disk_usage(gettempdir()).free:
        raise CouldNotCheck(f"{name} needs {size >> 20:,} MB of free space in TMPDIR")


def _limit_expansion(archive: Path, name: str, size: int) -> None:
    if size > max(_ALWAYS_EXPANDED_BYTES, MAX_EXPANSION * archive.stat().st_size):
        raise ConfigError(f"{name} expands over {MAX_EXPANSION}-fold, past the limit")


@contextmanager
def _explaining_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise CouldNotCheck(f"{name} does not open: {first_line(error)}") from None
    except RuntimeError as error:  # encrypted, or an unsupported compression
        raise ConfigError(f"{name} does not open: {first_line(error)}") from None


def _unzip(archive: Path, name: str, folder: Path) -> Path:
    with opened_zip(archive, name) as zipped:
        members = zipped.namelist()
        if archive.suffix.lower() == ".kmz":  # the rest are its icons, pictures and models
            members = [member for member in members if member.lower().endswith(".kml")]
            if not members:
                raise ConfigError(f"{name} has no KML file in it")
        for twice in repeated(own for own in members if own[-1] != "/"):
            raise ConfigError(f"{name} has two files named {twice}, so one would go unchecked")
        # A geodatabase is often zipped without its folder.
        bare = "gdb" in members and archive.stem.lower().endswith(".gdb")
        zipped.extractall(folder / (archive.stem if bare else "files"), members)
    return folder


def _gunzip(archive: Path, name: str, folder: Path) -> Path:
    if not archive.stat().st_size:
        raise CouldNotCheck(f"{name} does not open: it is empty")
    _inflate(archive, name, target := folder / archive.stem)
    for suffix in (".prj", ".PRJ"):
        if (prj := archive.with_name(target.name).with_suffix(suffix)).is_file():
            shutil.copyfile(prj, target.with_suffix(suffix))
    return target


def _inflate(archive: Path, name: str, target: Path) -> None:
    with _explaining_errors(name), gzip.open(archive) as packed, target.open("wb") as plain:
        # Check while inflating: gzip stores the size only at the end, and modulo 4 GB.
        while block := packed.read(1 << 20):
            plain.write(block)
            _limit_expansion(archive, name, plain.tell())


def is_gzip(file: Path) -> bool:
    """Whether the file starts with the gzip signature. One truncated inside the signature counts too."""
    with file.open("rb") as opened:
        return _GZIP_SIGNATURE.startswith(opened.read(len(_GZIP_SIGNATURE)))


def gunzip_in_place(file: Path, name: str) -> None:
    """Decompress the file if it is gzip, or else leave it."""
    if is_gzip(file):
        with TemporaryDirectory(dir=file.parent) as folder:
            _inflate(file, name, plain := Path(folder, "plain"))
            plain.replace(file)


def match_compression_to_name(download: Path, file_name: str, name: str) -> str:
    """Make a download's compression match its name, and return the corrected name.

    With `Content-Encoding: gzip`, `a.csv` may arrive compressed and `a.csv.gz` decompressed.
    """
    if not file_name.lower().endswith(".gz"):
        gunzip_in_place(download, name)
    elif not is_gzip(download):
        return file_name[: -len(".gz")]
    return file_name
