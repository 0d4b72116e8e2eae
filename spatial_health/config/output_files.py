"""The kinds of output file, and how to recognize each so that no other file is overwritten."""

import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from spatial_health.common import marks

_TABLES = """
    SELECT t.name, description, (SELECT group_concat(name) FROM pragma_table_info(t.name))
    FROM sqlite_master AS t LEFT JOIN gpkg_contents ON table_name = t.name
    WHERE type IN ('table', 'view') AND t.name <> 'layer_styles'
    AND NOT (t.name GLOB 'gpkg_*' OR t.name GLOB 'rtree_*' OR t.name GLOB 'sqlite_*')
"""


@dataclass(frozen=True)
class OutputKind:
    name: str
    """The description used in messages."""
    recognises: Callable[[Path], bool]
    suffixes: tuple[str, ...] = ()
    """The allowed extensions. Empty allows any."""

    def may_replace(self, path: Path) -> bool:
        """Whether `path` does not exist, is empty, or is a file of this kind."""
        if not path.exists():
            return True
        return path.is_file() and (not path.stat().st_size or self.recognises(path))


def _starts_with(pattern: bytes) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern, file.read(256), re.DOTALL))

    return recognises


def _tables(path: Path) -> list[tuple[str, str | None, str]]:
    """The name, description and columns of a GeoPackage's own tables. Empty for other files."""
    path = path.resolve()
    # Recent QGIS edits may be only in the write-ahead log, which `immutable` ignores.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as file:
            return file.execute(_TABLES).fetchall()
    except sqlite3.Error:
        return []


def _has_written_rows(path: Path) -> bool:
    """Whether the file has the marker that we write. Its columns cannot tell it from a user's data."""
    if path.suffix.lower() == ".gpkg":
        return [description for _, description, _ in _tables(path)] == [marks.WRITTEN]
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return marks.WRITTEN.encode() in (pq.read_metadata(path).metadata or {}).values()
    except pa.ArrowException:
        return False


def _geopackage_of(what: str, **layers: str) -> OutputKind:
    """The kind for a GeoPackage that has only these layers, with exactly these columns."""

    def is_own(table: str, columns: str) -> bool:
        # Each extra CRS adds a numeric suffix to the name, and a delivery adds the column `layer`.
        name = re.sub(r"_\d\d?$", "", table)
        own = {*columns.split(",")} - {"fid", "geom", "layer"}
        return name in layers and own == {*layers[name].split()}

    def recognises(path: Path) -> bool:
        return bool(tables := _tables(path)) and all(is_own(n, own) for n, _, own in tables)

    name = f"a GeoPackage with only the {what} that spatial-health wrote"
    return OutputKind(name, recognises, (".gpkg",))


PAGE = OutputKind(
    "an HTML page that spatial-health wrote",
    _starts_with(rb"<!doctype html>.*default-src 'none'; style-src 'unsafe-inline'"),
)
ROWS = OutputKind(
    "a file of rows that spatial-health wrote",
    _has_written_rows,
    (".gpkg", ".parquet", ".geoparquet"),
)
OUTPUT_FILES = {
    "report": PAGE,
    "offenders": _geopackage_of(
        "offenders",
        offenders="source_id source_file reason x y",
        locations="source_id source_file reason x y",
        topology="source_id source_file other_id reason size",
    ),
    "changes": _geopackage_of("changes", changes="id change columns before after", old_shapes="id"),
    "textfile": OutputKind(
        "a file of metrics that spatial-health wrote",
        _starts_with(rb"# HELP (gis_|\w+ Of the latest batch)"),
    ),
    "clean_rows": ROWS,  # last, so that they are uploaded last
}
"""By option name."""
