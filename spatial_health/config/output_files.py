"""The files that a run may write, and how to tell one from a file that it must leave alone."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from spatial_health.common import marks


@dataclass(frozen=True)
class OutputKind:
    name: str
    """What messages call such a file."""
    recognises: Callable[[Path], bool]
    suffixes: tuple[str, ...] = ()
    """Those that its name may end in, if that matters."""

    def may_replace(self, path: Path) -> bool:
        """Whether `path` is free, is an empty file, or is a file of this kind."""
        if not path.exists():
            return True
        return path.is_file() and (not path.stat().st_size or self.recognises(path))


def _starts_with(*starts: bytes) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(256).lstrip().lower().startswith(starts)

    return recognises


def _layers(path: Path) -> dict[str, str | None]:
    """Of a GeoPackage, with their descriptions. Any other file has none."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as file:
            return dict(file.execute("SELECT table_name, description FROM gpkg_contents"))
    except sqlite3.Error:
        return {}


def _has_written_rows(path: Path) -> bool:
    """A delivered file looks just like one, and a forgotten argument may name it."""
    if path.suffix.lower() == ".gpkg":
        return [*_layers(path).values()] == [marks.WRITTEN]
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return marks.WRITTEN.encode() in (pq.read_metadata(path).metadata or {}).values()
    except pa.ArrowException:
        return False


def geopackage_with(layer: str) -> OutputKind:
    name = f"a GeoPackage with the layer {layer!r}"
    return OutputKind(name, lambda path: layer in _layers(path), (".gpkg",))


PAGE = OutputKind("an HTML page", _starts_with(b"<!doctype html", b"<html"))
ROWS = OutputKind(
    "a file of rows that spatial-health wrote",
    _has_written_rows,
    (".gpkg", ".parquet", ".geoparquet"),
)
OUTPUT_FILES = {
    "report": PAGE,
    "offenders": geopackage_with("offenders"),
    "changes": geopackage_with("changes"),
    "textfile": OutputKind("a file of metrics", _starts_with(b"# help", b"# type")),
    "clean_rows": ROWS,  # last, so that they are uploaded last
}
"""By option."""
