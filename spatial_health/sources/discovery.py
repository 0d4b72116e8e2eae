"""Expands paths, folders and globs into the files of one batch, and classifies each file."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.sources import formats, globs
from spatial_health.sources.formats import format_of

_SCRATCH_FOLDERS = ("__MACOSX", "_temporary")
_EXCEL_LOCK = "~$"
"""Excel keeps `~$name.xlsx` beside a workbook that is open."""
TABLE_MARKERS = {
    "Delta": "_delta_log",
    "Hudi": ".hoodie",
    "Iceberg": "metadata/[v0-9]*.metadata.json*",
}
"""The marker of each table format. In such a folder, only the log says which files are live."""


@dataclass
class Listing:
    """A batch's files, keyed by their names in messages."""

    files: dict[str, Path] = field(default_factory=dict)
    documents: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    orphans: list[str] = field(default_factory=list)
    """Parts of Shapefiles or MapInfo tables whose main file is missing."""


def list_files(patterns: Sequence[str]) -> Listing:
    try:
        found = {file.resolve(): file.absolute() for own in patterns for file in _matches(own)}
    except OSError as error:
        raise unreadable(error, ", ".join(patterns)) from None
    data = {file for file in found.values() if format_of(file)}
    stems = {file.with_suffix("") for file in data if file.suffix.lower() != ".xml"}
    listing = Listing()
    root = os.path.commonpath([file.parent for file in found.values()])
    for file in sorted(found.values()):
        name = os.path.relpath(file, root)
        suffix = file.suffix.lower()
        if formats.is_sidecar(file, stems) or (formats.is_marker(file) and file not in data):
            continue
        if formats.is_document(file) and file not in data:
            listing.documents.append(name)
        elif file in data:
            listing.files[name] = file
        elif suffix in formats.MAIN_FILES:
            listing.orphans.append(name)
            stems.add(file.with_suffix(""))
        else:
            listing.unknown.append(name)
    # The other parts of an orphan are reported with it.
    listing.unknown = [n for n in listing.unknown if not formats.is_sidecar(Path(root, n), stems)]
    return listing


def root_of(patterns: Sequence[str]) -> Path:
    """The deepest folder that the paths name, and that holds all their files."""
    paths = [Path(pattern).expanduser().absolute() for pattern in patterns]
    folders = [own if own.is_dir() else own.parent for own in paths if own.exists()]
    folders += [Path(globs.split(own.as_posix())[0]) for own in paths if not own.exists()]
    return Path(os.path.commonpath(folders))


def unreadable(error: OSError, label: str) -> CouldNotCheck:
    return CouldNotCheck(f"cannot read {error.filename or label}: {error.strerror}")


def _matches(pattern: str) -> list[Path]:
    path = Path(pattern).expanduser()
    matches = [path] if path.exists() else matching(path)
    if not path.is_file():
        for folder in {parent for match in matches for parent in match.absolute().parents}:
            if kind := _table_kind(folder):
                raise inside_table(pattern, kind)
    if not (files := [file for match in matches for file in _walk(match)]):
        cause = "is an empty folder" if path.exists() else "does not exist, and matches no file"
        raise CouldNotCheck(f"{pattern} {cause}")
    return files


def matching(pattern: Path) -> list[Path]:
    """The files and folders that match a glob."""
    folder, rest = globs.split(pattern.as_posix())
    found = globs.expand(folder, rest, _entries) if Path(folder).is_dir() else ()
    return [Path(entry.address) for entry in found if not entry.name.startswith(_EXCEL_LOCK)]


def _entries(folder: str) -> Iterator[globs.Entry]:
    for path in Path(folder).iterdir():
        try:
            is_folder = path.is_dir()
        except OSError:
            is_folder = True  # the error recurs if the glob descends into it
        yield globs.Entry(path.name, str(path), is_folder)


def _table_kind(folder: Path) -> str | None:
    return next((kind for kind, marker in TABLE_MARKERS.items() if any(folder.glob(marker))), None)


def inside_table(name: str, kind: str) -> ConfigError:
    step = "name the table's own folder" if kind == "Delta" else "export it, or check it in Spark"
    return ConfigError(
        f"{name} is in the {kind} table format, where only the log says which files are live: {step}"
    )


def _walk(path: Path) -> Iterator[Path]:
    if any(parent.suffix.lower() == ".gdb" for parent in path.parents[:1]):
        yield path.parent  # a match inside a geodatabase selects all of it
    elif path.is_dir() and not format_of(path):
        if kind := _table_kind(path):
            raise inside_table(path.absolute().name, kind)
        for child in path.iterdir():
            if not child.name.startswith((".", _EXCEL_LOCK)) and child.name not in _SCRATCH_FOLDERS:
                yield from _walk(child)
    else:
        yield path
