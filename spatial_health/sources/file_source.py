"""A batch in files: vector data, rasters or point clouds."""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

from spatial_health.geo import crs as crs_tools
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.footprint import footprint
from spatial_health.measures.base import Request
from spatial_health.model.errors import ConfigError, CouldNotCheck, redact
from spatial_health.model.profile import Profile
from spatial_health.model.tiles import Tile
from spatial_health.sources import Progress, StoredFile
from spatial_health.sources.discovery import EXTRAS, FORMATS, format_of, list_files, unzipped
from spatial_health.sources.local import measure_stream
from spatial_health.sources.reading import NotSpatial, Reading, ReadOptions

_ENGINES = {"Raster": "rasterio", "PointCloud": "laspy"}


@dataclass
class FileSource:
    patterns: Sequence[str]
    """Files, folders and globs."""
    options: ReadOptions
    progress: Progress
    origin: str | None = None
    """Where the files were copied from, to be named in their place."""
    fallback: ReadOptions | None = None
    """Tried where `options` name columns that the files lack."""
    readings: list[Reading] = field(default_factory=list)
    """The files, once they have been read."""
    _tiles: tuple[Tile, ...] = ()

    repeatable = True
    crs_of = staticmethod(crs_tools.from_srid)

    @property
    def engine(self) -> str:
        return _ENGINES[self._tiles[0].kind] if self._tiles else "shapely"

    @property
    def label(self) -> str:
        more = f" and {len(self.patterns) - 1:,} more" if len(self.patterns) > 1 else ""
        return self._with_layer(self.origin or self.patterns[0] + more)

    @property
    def identity(self) -> str:
        paths = sorted(str(Path(path).expanduser().resolve()) for path in self.patterns)
        return self._with_layer(self.origin or ", ".join(paths))

    def _with_layer(self, files: str) -> str:
        return redact(files + (f", layer {self.options.layer}" if self.options.layer else ""))

    @property
    def storage(self) -> list[StoredFile] | None:
        if self.origin or self._tiles:
            return None

        def shown(path: Path) -> str:
            return (
                str(path) if Path(self.patterns[0]).is_absolute() else f"./{os.path.relpath(path)}"
            )

        return [
            StoredFile(r.gdal_path or shown(r.path), r.layer, r.open_options) for r in self.readings
        ]

    def measure(self, request: Request) -> Profile:
        walk = self._walk(request.reads_attributes)
        try:
            profile = measure_stream(walk.read(self.patterns), request)
        except ConfigError:
            if self.fallback in (None, self.options):
                raise
            self.options = self.fallback or self.options
            return self.measure(request)
        self.readings, self._tiles = walk.readings, profile.tiles
        return profile.merge(walk.remarks)

    def chunks(self, *, attributes: bool = False, share: float = 1) -> Generator[Chunk, None, None]:
        """The rows of rasters and point clouds are their footprints."""
        parts = self._tiles or self._walk(attributes).read(self.patterns)
        for part in parts:
            yield footprint(part) if isinstance(part, Tile) else part

    def _walk(self, attributes: bool) -> "_Walk":
        return _Walk(replace(self.options, attributes=attributes), self.progress)


@dataclass
class _Walk:
    """One reading of the files, in order."""

    options: ReadOptions
    progress: Progress
    readings: list[Reading] = field(default_factory=list)
    remarks: Profile = field(default_factory=Profile)
    _first_file_by_kind: dict[str, str] = field(default_factory=dict)

    def read(self, patterns: Sequence[str]) -> Generator[Chunk | Tile, None, None]:
        try:
            yield from self._read_paths(patterns)
        except OSError as error:
            raise CouldNotCheck(
                f"cannot read {error.filename or patterns[0]}: {error.strerror}"
            ) from None

    def _read_paths(
        self, patterns: Sequence[str], archive: str | None = None, several: bool = False
    ) -> Iterator[Chunk | Tile]:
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
                    raise CouldNotCheck(
                        f"{archive} contains another archive, {name}: unpack it first"
                    )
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
                f"{container} is or contains no file of a known type: {' '.join(FORMATS)}"
            )
        left_out = [prefix + name for name in sorted([*listing.left_out, *passed_over])]
        more = f" and {len(left_out) - 5:,} more" if len(left_out) > 5 else ""
        remarks = Profile.remarking(
            damage=[f"{prefix}{name} has no .shp file" for name in listing.orphans],
            notes=[f"not read as spatial data: {', '.join(left_out[:5])}{more}"]
            if left_out
            else [],
        )
        self.remarks = self.remarks.merge(remarks)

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

    def _read_file(self, reading: Reading) -> Iterator[Chunk | Tile]:
        # Imported on demand: GDAL alone takes longer to load than most files take to check.
        module = str(format_of(reading.path))
        try:
            reader = import_module(f"spatial_health.sources.{module}")
        except ModuleNotFoundError as error:
            extra = f"[{EXTRAS[module]}]" if module in EXTRAS else ""
            raise ConfigError(
                f"{reading.name} needs {error.name}: pip install 'spatial-health{extra}'"
            ) from None
        reading.progress = self.progress
        with closing(reader.read(reading)) as parts:
            for part in parts:
                self._require_one_kind(part.kind if isinstance(part, Tile) else "vector", reading)
                yield part
                reading.on_progress(reading.rows_read, reading.rows_declared)
        self.readings.append(reading)
        self.remarks = self.remarks.merge(reading.finish())

    def _require_one_kind(self, kind: str, reading: Reading) -> None:
        self._first_file_by_kind.setdefault(kind, reading.name)
        if len(self._first_file_by_kind) > 1:
            one, other = self._first_file_by_kind.values()
            raise ConfigError(
                f"{one} and {other} are different kinds of data: pick one kind with a glob"
            )
