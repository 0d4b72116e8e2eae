"""Reads the files of a batch in turn, and profiles their chunks on all cores."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from spatial_health.errors import CouldNotCheck
from spatial_health.profile import Profile
from spatial_health.sources import Extras, Progress
from spatial_health.sources.files.base import NotSpatial, Reading, ReadOptions
from spatial_health.sources.files.discovery import FORMATS, format_of, list_files, unzipped
from spatial_health.sources.geometry.profiler import Chunk, profile_chunk


def profile_files(
    patterns: Sequence[str], options: ReadOptions, *, extras: Extras, progress: Progress
) -> Profile:
    """Profile files, folders and globs as one batch."""
    with _profiling(options, extras, progress) as batch:
        try:
            batch.read_paths(patterns)
        except OSError as error:
            raise CouldNotCheck(
                f"cannot read {error.filename or patterns[0]}: {error.strerror}"
            ) from None
        return batch.finish()


def profile_object(
    data: Any, options: ReadOptions, *, extras: Extras, progress: Progress
) -> Profile:
    """Profile a GeoDataFrame or an Arrow stream."""
    from spatial_health.sources.files import memory

    with _profiling(options, extras, progress) as batch:
        reading = Reading(Path(), f"the {type(data).__name__}", options)
        batch.consume(reading, memory.read(data, reading))
        return batch.finish()


@contextmanager
def _profiling(options: ReadOptions, extras: Extras, progress: Progress) -> Iterator["_Batch"]:
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    pool = ThreadPoolExecutor(cores, thread_name_prefix="spatial-health")
    try:
        yield _Batch(options, extras, progress, pool, most_pending=cores + 1)
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass
class _Batch:
    options: ReadOptions
    extras: Extras
    progress: Progress
    pool: ThreadPoolExecutor
    most_pending: int
    """Bounds memory: the reader waits while this many chunks are not yet profiled."""
    pending: deque[Future[Profile]] = field(default_factory=deque)
    profile: Profile = field(default_factory=Profile)

    def read_paths(
        self, patterns: Sequence[str], archive: str | None = None, several: bool = False
    ) -> None:
        listing = list_files(patterns)
        container = archive or ", ".join(patterns)
        files = self._in_layer(listing.files, container, is_archive=archive is not None)
        several = several or len(files) > 1
        prefix = f"{archive}/" if archive else ""

        passed_over: dict[str, NotSpatial] = {}
        for name, path in files.items():
            try:
                if format_of(path) != "zip":
                    self._read_file(Reading(path, prefix + name, self.options, several))
                elif archive:
                    raise CouldNotCheck(f"{archive} holds another archive, {name}: unpack it first")
                else:
                    with unzipped(path, name) as folder:
                        self.read_paths([str(folder)], archive=name, several=several)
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
        self._add(
            Profile(
                damage=tuple(f"{prefix}{name} has no .shp file" for name in listing.orphans),
                notes=(f"not read as vector data: {', '.join(left_out[:5])}{more}",)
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

    def _read_file(self, reading: Reading) -> None:
        # Imported on demand: GDAL alone takes longer to load than most files take to check.
        reader = import_module(f"{__package__}.{format_of(reading.path)}")
        with closing(reader.read(reading)) as chunks:
            self.consume(reading, chunks)

    def consume(self, reading: Reading, chunks: Iterator[Chunk]) -> None:
        for chunk in chunks:
            if len(self.pending) >= self.most_pending:
                self._add(self.pending.popleft().result())
            self.pending.append(self.pool.submit(profile_chunk, chunk, self.extras))
            self.progress(reading.name, reading.rows_read, reading.rows_declared)
        if reading.rows_read < (reading.rows_declared or 0) and not reading.damage:
            reading.damaged(
                f"has {reading.rows_read:,} of the {reading.rows_declared:,} rows that it declares"
            )
        self._add(Profile(damage=tuple(reading.damage), notes=tuple(reading.notes)))

    def _add(self, profile: Profile) -> None:
        self.profile = self.profile.merge(profile)

    def finish(self) -> Profile:
        while self.pending:
            self._add(self.pending.popleft().result())
        return self.profile
