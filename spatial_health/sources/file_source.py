"""A batch in files: vector data, rasters or point clouds."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from spatial_health.common.wording import first_few
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.footprint import footprint
from spatial_health.measures.base import Request
from spatial_health.measures.condition import Condition
from spatial_health.model.errors import CouldNotCheck, SpatialHealthError, redact
from spatial_health.model.profile import Profile, Stored
from spatial_health.model.tiles import Tile
from spatial_health.sources import Progress, remote
from spatial_health.sources.local import LocalSource, measure_stream
from spatial_health.sources.reading import Reading, ReadOptions
from spatial_health.sources.stamps import Stamps, stamps_of
from spatial_health.sources.urls import OpenStore, is_url, public_name
from spatial_health.sources.walk import Walk

_ENGINES = {"Raster": "rasterio", "PointCloud": "laspy"}


@dataclass
class FileSource(LocalSource):
    patterns: Sequence[str]
    """Files, folders and globs, on disk or as URLs."""
    options: ReadOptions
    progress: Progress
    open_store: OpenStore | None = None
    """Opens object storage, in place of the clients' own credentials."""
    part_of: tuple[str, str] | None = None
    """The label and the identity of a delivery's layer, whose files may be temporary copies."""
    handed_on: bool = False
    """Whether its rows are written out. If so, checksum the files to detect changes mid-run."""
    readings: list[Reading] = field(default_factory=list)
    """The files, once they have been read."""
    _tiles: tuple[Tile, ...] = ()
    _stamps: Stamps | None = None
    _copies: ExitStack = field(default_factory=ExitStack)

    @property
    def engine(self) -> str:
        return _ENGINES[self._tiles[0].kind] if self._tiles else "shapely"

    @property
    def label(self) -> str:
        return self.part_of[0] if self.part_of else self._with_layer(self._files_label)

    @property
    def _files_label(self) -> str:
        return first_few([*map(public_name, self.patterns)], 1)

    @property
    def identity(self) -> str:
        if self.part_of:
            return self.part_of[1]
        names = (
            public_name(path) if is_url(path) else str(Path(path).expanduser().resolve())
            for path in self.patterns
        )
        return self._with_layer(", ".join(sorted(names)))

    @property
    def stored(self) -> Stored:
        return Stored(
            format=" ".join(sorted({reading.path.suffix.lower() for reading in self.readings})),
            has_geometry=all(reading.has_geometry for reading in self.readings),
            layer=next((reading.layer for reading in self.readings), None),
        )

    @property
    def local_paths(self) -> list[str]:
        """The first access records the files' state, so that later changes are detected."""
        if self._stamps is None:
            self._stamps = stamps_of(self._local.paths, checksums=self.handed_on)
        return self._local.paths

    def require_unchanged(self) -> None:
        if self._stamps is None:
            return
        try:
            if stamps_of(self._local.paths, checksums=self.handed_on) == self._stamps:
                return
        except SpatialHealthError:
            pass  # listing worked before, so they have changed
        raise CouldNotCheck(f"{self.label} changed while it was being read")

    @contextmanager
    def _reading(self) -> Iterator[list[str]]:
        paths = self.local_paths
        try:
            yield paths
        except Exception:
            self.require_unchanged()  # any error may be due to a file being replaced
            raise
        self.require_unchanged()

    @property
    def is_remote(self) -> bool:
        return any(map(is_url, self.patterns))

    @cached_property
    def _local(self) -> remote.Fetched:
        """Remote files are fetched once, so every read of a run sees the same data."""
        if not self.is_remote:
            return remote.Fetched(list(self.patterns))
        folder = self._copies.enter_context(TemporaryDirectory(prefix="spatial-health-"))
        return remote.fetch(self.patterns, Path(folder), self.open_store, self.progress)

    def close(self) -> None:
        """Remove the copies of remote files."""
        self._copies.close()

    def _with_layer(self, files: str) -> str:
        return redact(files + (f", layer {self.options.layer}" if self.options.layer else ""))

    def measure(self, request: Request) -> Profile:
        walk = self._walk(request.reads_attributes)
        with self._reading() as paths:
            profile = measure_stream(walk.read(paths, self._files_label), request)
        self.readings, self._tiles = walk.readings, profile.tiles
        return profile.merge(walk.remarks)

    def first_columns(self) -> tuple[list[str], bool]:
        """The column names of the first chunk, and whether it has geometry."""
        with closing(self._walk(True).read(self.local_paths, self._files_label)) as parts:
            first = next(parts, None)
        if not isinstance(first, Chunk):
            return [], True
        names = [] if first.attributes is None else first.attributes.schema.names
        geometry = filter(None, [first.geometry_column])
        return [*names, *first.other_columns, *geometry], first.has_geometry

    def chunks(
        self, *, attributes: bool = False, conditions: Sequence[Condition] = ()
    ) -> Generator[Chunk, None, None]:
        """The rows of rasters and point clouds are their footprints."""
        with self._reading() as paths:
            for part in self._tiles or self._walk(attributes).read(paths, self._files_label):
                yield footprint(part) if isinstance(part, Tile) else part

    def without_rows(self) -> list[Chunk]:
        walk = self._walk(True)
        with self._reading() as paths:
            deque(walk.read(paths, self._files_label), 0)
        return walk.empty

    def _walk(self, attributes: bool) -> Walk:
        return Walk(
            replace(self.options, attributes=attributes), self.progress, self._local.replies
        )
