"""One pass over a batch's files, in order. Data that cannot be read stops the check."""

from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

from spatial_health.common.wording import first_few
from spatial_health.geo.chunk import Chunk
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.model.profile import Profile
from spatial_health.model.tiles import Tile
from spatial_health.sources import Progress, formats, partitions
from spatial_health.sources.archive import unpacked
from spatial_health.sources.discovery import Listing, list_files, root_of, unreadable
from spatial_health.sources.formats import FORMATS, data_suffix, format_of
from spatial_health.sources.paging import missing_pages
from spatial_health.sources.reading import (
    NotSpatial,
    Reading,
    ReadOptions,
    find_name,
    missing_extra,
)

_TABLES = ("vector.delimited", "vector.workbook")


@dataclass
class Walk:
    options: ReadOptions
    progress: Progress
    replies: Collection[Path] = ()
    """Files that are a service's response to a query, and so are never treated as documents."""
    readings: list[Reading] = field(default_factory=list)
    remarks: Profile = field(default_factory=Profile)
    empty: list[Chunk] = field(default_factory=list)
    """The chunks that give only the columns of a file without rows. `read` does not yield them."""
    _documents: list[str] = field(default_factory=list)
    _without_geometry: dict[str, NotSpatial] = field(default_factory=dict)
    _first_file_by_kind: dict[str, str] = field(default_factory=dict)

    def read(self, patterns: Sequence[str], label: str) -> Generator[Chunk | Tile, None, None]:
        try:
            yield from self._read_paths(patterns, label)
        except OSError as error:
            raise unreadable(error, label) from None
        self._require_nothing_unread(label)
        parts = (f"{name} in {own.name}" for own in self.readings for name in own.unread)
        left_out = sorted([*self._documents, *self._without_geometry, *parts])
        pages = [page for reading in self.readings for page in reading.pages]
        self._remark(
            damage=[*missing_pages(pages)],
            notes=[f"not read as spatial data: {first_few(left_out)}"] if left_out else [],
        )

    def _remark(self, *, damage: Sequence[str], notes: Sequence[str] = ()) -> None:
        self.remarks = self.remarks.merge(Profile.remarking(damage=damage, notes=notes))

    def _read_paths(
        self, patterns: Sequence[str], label: str, in_archive: bool = False, several: bool = False
    ) -> Iterator[Chunk | Tile]:
        prefix = f"{label}/" if in_archive else ""
        listing, damage = listed(patterns, prefix)
        self._documents += [prefix + name for name in listing.documents]
        self._remark(damage=damage)
        files = self._in_layer(listing.files, label, in_archive)
        data = set(_likely_data(files))
        several = several or len(data) > 1
        # Files without geometry are the batch only if none beside them has any.
        options = replace(self.options, may_be_table=self.options.may_be_table and len(files) == 1)
        before = len(self.readings)
        root = (None if in_archive else options.root) or root_of(patterns)

        def read(name: str, options: ReadOptions, named: bool) -> Iterator[Chunk | Tile]:
            partition = partitions.values_of(files[name], root)
            return self._read_file(Reading(files[name], prefix + name, options, named, partition))

        for name, path in files.items():
            if format_of(path) != "archive":
                # If it turns out to be data, its rows need the file name in reports.
                named = several or (len(files) > 1 and _may_be_document(name))
                yield from read(name, options, named)
            elif in_archive:
                raise ConfigError(f"{label} contains another archive, {name}: unpack it first")
            else:
                yield from self._read_archive(path, name, several)
        has_geometry = any(own.has_geometry for own in self.readings[before:])
        for name in files if options != self.options and not has_geometry else ():
            if name in data and prefix + name in self._without_geometry:
                del self._without_geometry[prefix + name]
                yield from read(name, self.options, several)

    def _read_archive(self, archive: Path, name: str, several: bool) -> Iterator[Chunk | Tile]:
        with self.options.reusing(archive, lambda: unpacked(archive, name)) as content:
            if content.is_dir():
                yield from self._read_paths([str(content)], name, True, several)
            elif format_of(content) in (None, "archive", "vector.shapefile", "vector.mapinfo"):
                raise ConfigError(f"{name} is not one file of a known type: unpack it first")
            else:
                yield from self._read_file(Reading(content, name, self.options, several))

    def _in_layer(self, files: dict[str, Path], label: str, in_archive: bool) -> dict[str, Path]:
        """The files of the chosen layer. Each plain file, or Shapefile in an archive, is one layer."""
        data = _likely_data(files)
        layered = (*formats.WITH_LAYERS, ".zip", ".kmz")
        if len(data) < 2 or any(data_suffix(name) in layered for name in data):
            return files
        stems = {name: Path(formats.without_suffix(name, ".gz")).stem for name in data}
        shapefiles = {stem for name, stem in stems.items() if data_suffix(name) in (".shp", ".tab")}
        if self.options.layer or (in_archive and len(shapefiles) > 1):
            layer = self.options.choose_layer(sorted(shapefiles or set(stems.values())), label)
            return {name: files[name] for name, stem in stems.items() if stem == layer}
        return files

    def _read_file(self, reading: Reading) -> Iterator[Chunk | Tile]:
        if data_suffix(reading.name) == ".txt" and "readme" in reading.path.name.lower():
            self._documents.append(reading.name)  # a README may well quote the data's header
            return
        # Imported on demand: GDAL alone takes longer to load than most files take to check.
        module = str(format_of(reading.path))
        try:
            reader = import_module(f"spatial_health.sources.{module}")
        except ModuleNotFoundError as error:
            raise missing_extra(reading.name, error, formats.EXTRAS.get(module)) from None
        reading.progress = self.progress
        try:
            with closing(reader.read(reading)) as parts:
                for part in parts:
                    if isinstance(part, Chunk) and not len(part):
                        self.empty.append(part)
                        continue
                    kind = part.kind if isinstance(part, Tile) else "vector"
                    self._require_one_kind(kind, reading)
                    yield part
                    reading.on_progress(reading.rows_read, reading.rows_declared)
        except ConfigError as error:
            plain = reading.options.without(reading.options.guessed)
            if plain != reading.options and not reading.rows_read:
                yield from self._read_file(replace(reading, options=plain, damage=[]))
            elif isinstance(error, NotSpatial) and reading.path not in self.replies:
                self._without_geometry[reading.name] = error
            else:
                raise
            return
        self.readings.append(reading)
        self.remarks = self.remarks.merge(reading.finish())

    def _require_one_kind(self, kind: str, reading: Reading) -> None:
        self._first_file_by_kind.setdefault(kind, reading.name)
        if len(self._first_file_by_kind) > 1:
            one, other = self._first_file_by_kind.values()
            raise ConfigError(
                f"{one} and {other} are different kinds of data: pick one kind with a glob"
            )

    def _require_nothing_unread(self, label: str) -> None:
        for name, cause in self._without_geometry.items():
            if not self.readings:
                raise cause
            if data := next(self._may_be_part_of(name, cause.columns), None):
                raise NotSpatial(f"{name} has no geometry, but {data.name} has: {cause}")
        by_geometry = {reading.has_geometry: reading.name for reading in self.readings}
        if len(by_geometry) > 1:
            raise ConfigError(f"{by_geometry[False]} has no geometry, but {by_geometry[True]} has")
        if not self.readings and self.remarks.damage:
            raise CouldNotCheck(self.remarks.damage[0])
        if not self.readings:
            raise ConfigError(
                f"{label} has no data in a known format; the known extensions are {' '.join(FORMATS)}"
            )
        paths_read = {reading.path.resolve() for reading in self.readings}
        for reading in self.readings:
            if any((reading.path.parent / x).resolve() not in paths_read for x in reading.links):
                raise ConfigError(
                    f"{reading.name} links to data outside the batch, which is never followed: "
                    "check the linked file itself"
                )

    def _may_be_part_of(self, name: str, columns: Sequence[str]) -> Iterator[Reading]:
        """The data of which a file without geometry may be a broken part.

        A sound table is judged by its `columns`, and any other file by its name.
        """
        alike = [own for own in self.readings if _family(own.name) == _family(name)]
        # In a batch of liquor licenses, "license" does not mark a document.
        of_data = {word for own in alike for word in formats.document_words(own.path)}
        words = formats.document_words(Path(name))
        if not (words - of_data or Path(name).stem.lower() in words):
            yield from (own for own in alike if not columns or _resemble(columns, own.columns))


def _resemble(table: Sequence[str], data: Sequence[str]) -> bool:
    """Whether a table is as wide as the data, or has mostly the same columns but for x and y."""
    shared = sum(find_name(name, data) is not None for name in table)
    return len(table) == len(data) or 2 * shared > max(len(table), len(data) - 2)


def listed(patterns: Sequence[str], prefix: str) -> tuple[Listing, list[str]]:
    """The files, and a message for each missing main file. `prefix` is prepended to names."""
    listing = list_files(patterns)
    if listing.unknown:
        raise _unknown_type([prefix + name for name in listing.unknown])
    return listing, [
        f"{prefix}{name} has no {formats.MAIN_FILES[data_suffix(name)]} file"
        for name in listing.orphans
    ]


def _may_be_document(name: str) -> bool:
    return data_suffix(name) in formats.MOSTLY_DOCUMENTS


def _likely_data(files: dict[str, Path]) -> list[str]:
    return [name for name in files if not _may_be_document(name)] or list(files)


def _family(name: str) -> str:
    """The format family. Files of one family are interchangeable as parts of a batch."""
    reader = FORMATS.get(data_suffix(name), name)
    return data_suffix(name) if _may_be_document(name) else "table" if reader in _TABLES else reader


def _unknown_type(names: Sequence[str]) -> ConfigError | CouldNotCheck:
    if unfinished := [name for name in names if name.lower().endswith(formats.UNFINISHED)]:
        return CouldNotCheck(f"the batch is still being written: {first_few(unfinished)}")
    return ConfigError(
        f"cannot read {first_few(names)}: convert it, or leave it out of the batch with a glob. "
        f"The known types are {' '.join(FORMATS)}"
    )
