"""Opens the sources that a run's options name."""

import glob
import re
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spatial_health import crs as crs_tools
from spatial_health.errors import ConfigError, CouldNotCheck, redact
from spatial_health.options import DEFAULT_TABLE, Options, Paths, as_list
from spatial_health.profile import Crs, Profile, TableIndex
from spatial_health.report import Timing
from spatial_health.sources import Extras, Progress, no_progress

# Each kind of source is imported on first use, so that neither pays for the other's libraries.
if TYPE_CHECKING:
    from spatial_health.sources.files.base import ReadOptions
    from spatial_health.sources.files.batch import FileBatch
    from spatial_health.sources.geometry.judging import Chunk
    from spatial_health.sources.postgis.connection import Connect, Session
    from spatial_health.sources.postgis.scan import Selection


@dataclass(frozen=True, kw_only=True)
class Caller:
    """What a caller can supply beside the options."""

    data: Any = None
    """A batch in memory."""
    connect: "Connect | None" = None
    """Opens the database, in place of `dsn`."""
    connect_ledger: "Connect | None" = None
    """Opens a PostgreSQL ledger, in place of `ledger`."""
    progress: Progress = no_progress
    origin: str | None = None
    """Where `path` was copied from, to be named in its place."""
    reference_origin: str | None = None
    timings: list[Timing] = field(default_factory=list)
    """Filled in as the run goes."""


class Inputs(ExitStack):
    """The batch, the reference and the tables that a run's options name, opened on first use."""

    def __init__(self, options: Options, caller: Caller, *, writable: bool = False) -> None:
        super().__init__()
        self.options, self.caller, self.writable = options, caller, writable

    @property
    def engine(self) -> str:
        if hasattr(type(self.caller.data), "mapInArrow"):
            return "spark"
        if "batch_files" in vars(self) and (kind := self.batch_files.kind):
            return {"Raster": "rasterio", "PointCloud": "laspy"}.get(kind, "shapely")
        return "shapely" if self.options.path or self.caller.data is not None else "postgis"

    @cached_property
    def session(self) -> "Session":
        from spatial_health.sources.postgis.connection import connect, snapshot

        return self.enter_context(
            snapshot(
                self.caller.connect or partial(connect, self.options.dsn),
                statement_timeout=self.options.statement_timeout,
                lock_timeout=self.options.lock_timeout,
                writable=self.writable,
            )
        )

    @cached_property
    def batch_rows(self) -> "Selection | None":
        """None unless the batch is in a table."""
        options = self.options
        if options.path or self.caller.data is not None or not (options.table or options.batch):
            return None
        rows = self._select(
            options.table or DEFAULT_TABLE, options.geometry_column, "geometry_column"
        )
        column = None if options.batch is None else rows.relation.column(options.batch_column)
        return replace(
            rows, id_column=options.id_column, batch_column=column, batch_id=options.batch
        )

    @cached_property
    def reference_rows(self) -> "Selection | None":
        options = self.options
        if not options.reference_table:
            return None
        option = "reference_geometry_column"
        rows = self._select(options.reference_table, options.reference_geometry_column, option)
        return replace(rows, where=options.reference_where)

    def _select(self, table: str, column: str | None, option: str) -> "Selection":
        from spatial_health.sources.postgis.catalog import find_relation
        from spatial_health.sources.postgis.scan import Selection

        relation = find_relation(self.session, table)
        if column is None and self.options.geometry_column in relation.spatial_columns:
            column = self.options.geometry_column
        return Selection(
            relation=relation, geometry_column=relation.geometry_column(column, option)
        )

    @property
    def batch_label(self) -> str:
        if self.batch_rows:
            return self.batch_rows.relation.label
        if self.options.path:
            paths = [self.caller.origin] if self.caller.origin else as_list(self.options.path)
            return _files_label(paths, self.options.layer)
        return type(self.caller.data).__name__

    @property
    def dataset_name(self) -> str:
        """The `dataset` option, or else a name made from the table's, the layer's or the file's."""
        options = self.options
        name = options.layer or options.table or DEFAULT_TABLE
        if self.caller.data is not None:
            name = type(self.caller.data).__name__
        elif options.path and not options.layer:
            parts = Path(as_list(options.path)[0]).resolve().parts
            name = [part for part in parts if not glob.has_magic(part)][-1].partition(".")[0]
        return options.dataset or re.sub(r"[\W_]+", "_", name).strip("_").lower() or "dataset"

    @property
    def batch_identity(self) -> str:
        """Like `batch_label`, but whole, and the same from any working folder."""
        if not self.options.path or self.caller.origin:
            return self.batch_label
        return _files_identity(self.options.path, self.options.layer)

    @property
    def reference_identity(self) -> str | None:
        paths = None if self.caller.reference_origin else self.options.reference
        return (
            _files_identity(paths, self.options.reference_layer) if paths else self.reference_label
        )

    @property
    def reference_label(self) -> str | None:
        if rows := self.reference_rows:
            return rows.relation.label + (f" where {rows.where}" if rows.where else "")
        paths = self.caller.reference_origin or self.options.reference
        return _files_label(as_list(paths), self.options.reference_layer) if paths else None

    def crs(self, option: str) -> Crs | None:
        """The CRS that `srid` or `assume_srid` names. A table's database has the last word."""
        if (srid := getattr(self.options, option)) is None:
            return None
        if self.batch_rows:
            from spatial_health.sources.postgis.catalog import find_crs

            if (crs := find_crs(self.session, srid)).definition or option == "assume_srid":
                return crs_tools.require_known(crs, option)
        return crs_tools.require_known(crs_tools.from_srid(srid), option)

    @cached_property
    def batch_files(self) -> "FileBatch":
        """The batch, unless it is in a table."""
        from spatial_health.sources.files.batch import FileBatch

        paths = as_list(self.options.path or ())
        return FileBatch(paths, self._read_options(), self.caller.progress, self.caller.data)

    @cached_property
    def _reference_files(self) -> "FileBatch":
        from spatial_health.sources.files.batch import FileBatch

        options = self.options
        reading = replace(
            self._read_options(),
            layer=options.reference_layer,
            default_layer=options.layer,
            geometry_column=options.reference_geometry_column or options.geometry_column,
            id_column=None,
            option_prefix="reference-",
        )
        return FileBatch(as_list(options.reference or ()), reading, self.caller.progress)

    def batch(self, extras: Extras) -> Profile:
        if self.engine == "spark":
            from spatial_health.sources.spark import profile_frame

            return profile_frame(self.caller.data, self._read_options(), extras)
        rows = self.batch_rows
        return self._profile_rows(rows, extras) if rows else self.batch_files.profile(extras)

    @property
    def can_read_again(self) -> bool:
        """Not a stream, which is spent; nor Spark, whose rows are never brought to the driver."""
        return self.engine != "spark" and not hasattr(type(self.caller.data), "read_next_batch")

    def reference(self) -> Profile | None:
        if self.reference_rows:
            return self._profile_rows(self.reference_rows, Extras())
        if not self.options.reference:
            return None
        files = self._reference_files
        try:
            profile = files.profile(Extras())
        except ConfigError:
            # The batch's column names are only a first guess at the reference's.
            own = replace(
                files.options,
                geometry_column=self.options.reference_geometry_column,
                x_column=None,
                y_column=None,
            )
            if own == files.options:
                raise
            files.options = own
            profile = files.profile(Extras())
        if profile.damage:
            raise CouldNotCheck(f"the reference is truncated or corrupt: {profile.damage[0]}")
        return profile

    def batch_chunks(self) -> "Generator[Chunk, None, None]":
        """The batch's rows themselves. This reads it again."""
        rows = self.batch_rows
        return self._stream_rows(rows, 1) if rows else self.batch_files.chunks()

    def reference_chunks(self, share: float) -> "Generator[Chunk, None, None]":
        """The reference's rows. Of a table, only a random `share` of them."""
        rows = self.reference_rows
        return self._stream_rows(rows, share) if rows else self._reference_files.chunks()

    def _stream_rows(self, rows: "Selection", share: float) -> "Generator[Chunk, None, None]":
        from spatial_health.sources.postgis.rows import stream_rows

        return stream_rows(
            self.session, rows, self.options.assume_srid, share, self.caller.progress
        )

    def indexes(self) -> tuple[TableIndex, ...]:
        watched = [rows for rows in (self.batch_rows, self.reference_rows) if rows]
        if not (watched or self.options.index_tables):
            return ()
        from spatial_health.sources.postgis.indexes import inspect_indexes

        return inspect_indexes(self.session, watched, self.options.index_tables)

    def own_scans(self, table: TableIndex) -> tuple[int, int]:
        """The sequential and the index scans that this run has made of a table."""
        from spatial_health.sources.postgis.indexes import own_scans

        return own_scans(self.session, table)

    def _profile_rows(self, rows: "Selection", extras: Extras) -> Profile:
        from spatial_health.sources.postgis.scan import profile_rows

        self.crs("assume_srid")
        self.caller.progress(rows.relation.label, 0, None)
        return profile_rows(self.session, rows, assume_srid=self.options.assume_srid, extras=extras)

    def _read_options(self) -> "ReadOptions":
        from spatial_health.sources.files.base import ReadOptions

        shared = {"layer", "geometry_column", "x_column", "y_column", "id_column"}
        return ReadOptions(
            **self.options.model_dump(include=shared),
            assumed_crs=self.crs("assume_srid"),
            expected_crs=self.crs("srid"),
        )


def _files_label(paths: list[str], layer: str | None) -> str:
    more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    return redact(paths[0] + more + (f", layer {layer}" if layer else ""))


def _files_identity(paths: Paths, layer: str | None) -> str:
    whole = sorted(str(Path(path).expanduser().resolve()) for path in as_list(paths))
    return _files_label([", ".join(whole)], layer)
