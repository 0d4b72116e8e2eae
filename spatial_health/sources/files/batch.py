"""The files of a batch, or its data in memory, as one stream of chunks."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from spatial_health.errors import ConfigError, CouldNotCheck
from spatial_health.profile import Profile, merge_profiles
from spatial_health.sources import Extras, Progress
from spatial_health.sources.files.base import NotSpatial, Reading, ReadOptions
from spatial_health.sources.files.discovery import FORMATS, format_of, list_files, unzipped
from spatial_health.sources.geometry.judging import Chunk, on_all_cores
from spatial_health.sources.geometry.profiler import profile_chunk


@dataclass
class FileBatch:
    patterns: Sequence[str]
    """Files, folders and globs. Empty if the batch is `data`."""
    options: ReadOptions
    progress: Progress
    data: Any = None
    readings: list[Reading] = field(default_factory=list)
    """The files, once they have been read."""
    remarks: Profile = field(default_factory=Profile)
    """The damage and the notes that reading found."""
    _footprints: list[Chunk] = field(default_factory=list)
    _kinds: dict[str, str] = field(default_factory=dict)

    @property
    def kind(self) -> str | None:
        """Of the data that has been read: `vector`, or a kind of tile."""
        return next(iter(self._kinds), None)

    def profile(self, extras: Extras) -> Profile:
        with closing(self.chunks()) as chunks:
            profile = merge_profiles(on_all_cores(partial(profile_chunk, extras=extras), chunks))
        return profile.merge(self.remarks)

    def chunks(self) -> Generator[Chunk, None, None]:
        if self._footprints:  # all that a second reading of tiles would give
            yield from self._footprints
            return
        self.readings.clear()
        if self.data is not None:
            from spatial_health.sources.files import memory

            reading = Reading(Path(), f"the {type(self.data).__name__}", self.options)
            yield from self._follow(reading, memory.read(self.data, reading))
            return
        try:
            yield from self._read_paths(self.patterns)
        except OSError as error:
            raise CouldNotCheck(
                f"cannot read {error.filename or self.patterns[0]}: {error.strerror}"
            ) from None

    def _read_paths(
        self, patterns: Sequence[str], archive: str | None = None, several: bool = False
    ) -> Iterator[Chunk]:
        listing = list_files(patterns)
        container = archive or ", ".join(patterns)
        files = self._in_layer(listing.files, container, is_archive=archive is not None)
        several = several or len(files) > 1
        prefix = f"{archive}/" if archive else ""

        passed_over: dict[str, NotSpatial] = {}
        for name, path in files.items():
            try:
                if format_of(path) != "zip":
                    yield from self._read_file(Reading(path, prefix + name, self.options, several))
                elif archive:
                    raise CouldNotCheck(f"{archive} holds another archive, {name}: unpack it first")
                else:
                    with unzipped(path, name) as folder:
                        yield from self._read_paths([str(folder)], archive=name, several=several)
                        self._locate_in_archive(path, folder)
            except NotSpatial as error:
                passed_over[name] = error

        # A manifest or a look-up table may lie beside the data. A file of the data's own format
        # that has no geometry is more likely a broken part of it.
        read = {path.suffix.lower() for name, path in files.items() if name not in passed_over}
        for name, cause in passed_over.items():
            if not read or files[name].suffix.lower() in read - {".json"}:
                raise cause
        if not read:
            raise CouldNotCheck(
                f"{container} is or holds no file of a known type: {' '.join(FORMATS)}"
            )
        left_out = [prefix + name for name in sorted([*listing.left_out, *passed_over])]
        more = f" and {len(left_out) - 5:,} more" if len(left_out) > 5 else ""
        self._note(
            Profile(
                damage=tuple(f"{prefix}{name} has no .shp file" for name in listing.orphans),
                notes=(f"not read as spatial data: {', '.join(left_out[:5])}{more}",)
                if left_out
                else (),
            )
        )

    def _in_layer(
        self, files: dict[str, Path], container: str, *, is_archive: bool
    ) -> dict[str, Path]:
        """A plain file is a layer named after itself. An archive's Shapefiles are its layers."""
        plain = {
            n: p.stem for n, p in files.items() if p.suffix.lower() not in (".gpkg", ".gdb", ".zip")
        }
        shapefiles = {stem for name, stem in plain.items() if name.lower().endswith(".shp")}
        if len(plain) < len(files) or len(files) < 2:
            return files
        if self.options.layer or (is_archive and len(shapefiles) > 1):
            layer = self.options.choose_layer(sorted(shapefiles or set(plain.values())), container)
            return {name: files[name] for name, stem in plain.items() if stem == layer}
        return files

    def _locate_in_archive(self, archive: Path, folder: Path) -> None:
        """The unpacked copies are about to go, so name the originals as GDAL would open them."""
        for reading in self.readings:
            if reading.path.is_relative_to(folder):
                inside = reading.path.relative_to(folder).parts[1:]
                reading.gdal_path = "/".join([f"/vsizip/{archive}", *inside])

    def _read_file(self, reading: Reading) -> Iterator[Chunk]:
        # Imported on demand: GDAL alone takes longer to load than most files take to check.
        module = str(format_of(reading.path))
        try:
            reader = import_module(f"spatial_health.sources.{module}")
        except ModuleNotFoundError as error:
            extra = f"[{module.removeprefix('tiles.')}]" if module.startswith("tiles.") else ""
            raise ConfigError(
                f"{reading.name} needs {error.name}: pip install 'spatial-health{extra}'"
            ) from None
        reading.progress = self.progress
        with closing(reader.read(reading)) as chunks:
            yield from self._follow(reading, chunks)

    def _follow(self, reading: Reading, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            if chunk.tile:
                self._footprints.append(chunk)
            self._kinds.setdefault(chunk.tile.kind if chunk.tile else "vector", reading.name)
            if len(self._kinds) > 1:
                one, other = self._kinds.values()
                raise ConfigError(
                    f"{one} and {other} are different kinds of data: pick one kind with a glob"
                )
            yield chunk
            self.progress(reading.name, reading.rows_read, reading.rows_declared)
        if reading.rows_read < (reading.rows_declared or 0) and not reading.damage:
            reading.damaged(
                f"has {reading.rows_read:,} of the {reading.rows_declared:,} rows that it declares"
            )
        self.readings.append(reading)
        self._note(Profile(damage=tuple(reading.damage)))

    def _note(self, remarks: Profile) -> None:
        self.remarks = self.remarks.merge(remarks)
