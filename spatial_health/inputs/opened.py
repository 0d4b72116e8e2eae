"""Resolves a run's options to the sources that they name."""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

from spatial_health.config.options import DEFAULT_TABLE, Options, Paths, as_list
from spatial_health.config.variables import require_set
from spatial_health.editions.measure import assembled
from spatial_health.geo import crs as crs_tools
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.dataset_names import dataset_name, names_of_originals, plain_name
from spatial_health.inputs.needed_text import needed_text
from spatial_health.measures.base import Request
from spatial_health.measures.counts import COUNTS
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.model.indexes import TableIndex
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile
from spatial_health.sources import Source
from spatial_health.sources.reading import GEOMETRY_OPTIONS, FirstPasses, ReadOptions
from spatial_health.sources.text import NeededText

# Sources are imported lazily, so that a run loads only the libraries it needs.
if TYPE_CHECKING:
    from spatial_health.geo.boundary import Boundary
    from spatial_health.sources.file_source import FileSource
    from spatial_health.sources.postgis.connection import Session
    from spatial_health.sources.postgis.source import TableSource


class Inputs(ExitStack):
    """The batch and its reference, opened on first use. Tables share one snapshot."""

    def __init__(
        self,
        options: Options,
        caller: Caller,
        *,
        writable: bool = False,
        needs_geometry: bool = False,
    ) -> None:
        super().__init__()
        self.options, self.caller, self.writable = options, caller, writable
        self.may_be_table = options.may_be_plain and not needs_geometry
        """Whether a batch without geometry is judged as a plain table. If not, that is an error."""

    @cached_property
    def session(self) -> "Session":
        from spatial_health.sources.postgis.connection import borrowed, connect, snapshot

        timeouts = self.options.model_dump(include={"statement_timeout", "lock_timeout"})
        if self.caller.connection:
            return self.enter_context(borrowed(self.caller.connection, **timeouts))
        if not self.caller.connect:
            require_set("dsn", self.options.dsn)
        opener = self.caller.connect or partial(connect, self.options.dsn)
        return self.enter_context(snapshot(opener, writable=self.writable, **timeouts))

    @cached_property
    def batch(self) -> Source:
        if (data := self.caller.data) is None:
            return self.batch_files if self.options.path else self.batch_table
        if hasattr(type(data), "mapInArrow"):
            from spatial_health.sources.spark import SparkSource

            return SparkSource(data, self.read_options)
        from spatial_health.sources.memory import MemorySource

        read_again = bool(
            self.options.lists_rows or self.options.rules or self.options.expectations.stated
        )
        return MemorySource(data, self.read_options, self.caller.progress, read_again)

    @cached_property
    def batch_table(self) -> "TableSource":
        if schema := self.options.schema:
            raise ConfigError(f"this works on one table: pick one of schema {schema} with --table")
        table = self.table(
            self.options.table or DEFAULT_TABLE, "geometry_column", may_be_plain=self.may_be_table
        )
        return self._batch_in(table, whole=self.options.whole_table)

    def _batch_in(self, table: "TableSource", *, whole: bool) -> "TableSource":
        options, rows, column = self.options, table.selection, table.selection.batch_column
        if options.batch is not None and not whole:
            column = rows.relation.column(options.batch_column)
        batch_id = None if whole else options.batch
        rows = replace(rows, id_column=options.id_column, batch_column=column, batch_id=batch_id)
        return replace(table, selection=rows)

    @cached_property
    def batch_files(self) -> "FileSource":
        files = self._open_files(self.options.path or (), self.read_options)
        files.handed_on = bool(self.options.clean_rows)
        return files

    def _open_files(self, paths: Paths, options: ReadOptions) -> "FileSource":
        from spatial_health.sources.file_source import FileSource

        caller = self.caller
        files = FileSource(as_list(paths), options, caller.progress, caller.open_store)
        return self.enter_context(closing(files))

    def require_unchanged(self) -> None:
        """Raise if the data changed during the run, since the verdict would not apply to it."""
        for table in self.session.fetch("rewritten") if "session" in vars(self) else ():
            raise CouldNotCheck(f"{table.label} was reloaded while it was being read")
        if self.options.path:
            self.batch_files.require_unchanged()

    @cached_property
    def reference(self) -> Source | None:
        options = self.options
        if not options.reference_table:
            return self.reference_files
        table = self.table(
            options.reference_table, "reference_geometry_column", may_be_plain=self.may_be_table
        )
        return replace(table, selection=replace(table.selection, where=options.reference_where))

    @cached_property
    def reference_files(self) -> "FileSource | None":
        paths = self.options.reference
        return self._open_files(paths, self._reference_options()) if paths else None

    def _reference_options(self) -> ReadOptions:
        """Read options for the reference, with the batch's geometry columns as a guess."""
        options = self.options
        own_column = options.reference_geometry_column
        return replace(
            self.read_options,
            layer=options.reference_layer,
            default_layer=options.layer,
            geometry_column=own_column or options.geometry_column,
            guessed=("x_column", "y_column") if own_column else GEOMETRY_OPTIONS,
            id_column=None,
            encoding=options.reference_encoding,
            default_encoding=options.encoding,
            needed_text=NeededText(),
            layer_option="--reference-layer",
        )

    def measure(self, source: Source, request: Request) -> Profile:
        return assembled(source.measure(request).stored_as(source.stored), request)

    def measure_intact(self, source: Source, request: Request, name: str) -> Profile:
        """Damage in the batch is a finding. In data that it is compared with, it is an error."""
        if (profile := self.measure(source, request)).damage:
            raise CouldNotCheck(f"{name} is truncated or corrupt: {profile.damage[0]}")
        return profile

    def measure_reference(self, request: Request) -> Profile | None:
        source = self.reference
        return self.measure_intact(source, request, "the reference") if source else None

    def boundary(self) -> "Boundary | None":
        if not (expect := self.options.expectations).has_boundary:
            return None
        from spatial_health.geo.boundary import Boundary

        source: Source = (
            self.outside_table(expect.within_table, expect.within_where)
            if expect.within_table
            else self.outside_file(str(expect.within), expect.within_layer, "expect.within_layer")
        )
        self.measure_intact(source, Request((COUNTS,)), "the boundary")
        return Boundary.read(source.label, source.chunks())

    def outside_table(
        self, name: str, where: str | None, *, may_be_plain: bool = False
    ) -> "TableSource":
        """A table that an expectation refers to, such as a boundary."""
        table = self.table(name, None, may_be_plain=may_be_plain)
        rows = replace(table.selection, where=where, where_option="within_where")
        return replace(table, selection=rows)

    def outside_file(
        self, paths: Paths, layer: str | None, layer_option: str, *, may_be_plain: bool = False
    ) -> "FileSource":
        own = ReadOptions(
            layer=layer,
            default_encoding=self.options.encoding,
            assumed_crs=self.read_options.assumed_crs,
            may_be_table=may_be_plain,
            layer_option=layer_option,
        )
        return self._open_files(paths, own)

    @cached_property
    def identity(self) -> str:
        """The batch's canonical name, independent of the working directory and of quoting."""
        schema = self.options.schema
        return self.schema_label(schema) if schema else self.batch.identity

    @property
    def reference_identity(self) -> str | None:
        if schema := self.options.reference_schema:
            return self.schema_label(schema)
        return self.reference.identity if self.reference else None

    def schema_label(self, schema: str) -> str:
        from spatial_health.sources.postgis.catalog import tables_of

        return f"schema {tables_of(self.session, schema)[0]}"

    @property
    def in_table(self) -> bool:
        options = self.options
        elsewhere = self.caller.data is not None or options.path or options.schema
        return not elsewhere and bool(options.table or options.batch)

    def dataset_names(self) -> list[str]:
        """`dataset_name`, then the names that other spellings of this table or file would give."""
        names = [dataset_name(self.options, self.caller.data)]
        if self.in_table and not self.options.dataset:
            relation = self.batch_table.selection.relation
            names += [plain_name(relation.label), plain_name(relation.identifier.as_string())]
        elif self.options.path:
            names += names_of_originals(self.options)
        return names

    def expected_crs(self) -> Crs | None:
        srid = self.options.srid
        return crs_tools.require_known(self.batch.crs_of(srid), "srid") if srid else None

    def indexes(self) -> tuple[TableIndex, ...]:
        """The indexes of the tables that the run reads, and of those in `index_tables`."""
        read = [
            source
            for source in (self.batch, self.reference)
            if source and source.engine == "postgis" and source.stored.has_geometry
        ]
        if not (read or self.options.index_tables):
            return ()
        from spatial_health.sources.postgis.indexes import inspect_indexes

        selections = [cast("TableSource", source).selection for source in read]
        return inspect_indexes(self.session, selections, self.options.index_tables)

    def table(
        self, name: str, column_option: str | None, *, may_be_plain: bool = False
    ) -> "TableSource":
        from spatial_health.sources.postgis.catalog import find_relation
        from spatial_health.sources.postgis.selection import Selection
        from spatial_health.sources.postgis.source import TableSource

        options = self.options
        relation = find_relation(self.session, name)
        column = getattr(options, column_option) if column_option else None
        if column is None and options.geometry_column in relation.spatial_columns:
            column = options.geometry_column
        if column or relation.spatial_columns or not may_be_plain:
            column = relation.geometry_column(
                column, column_option or "the rule to a view with one"
            )
        batches = options.batch_column if options.batch_column in relation.columns else None
        rows = Selection(
            relation=relation,
            geometry_column=column or "",
            batch_column=batches,
            private=options.private_columns,
        )
        return TableSource(self.session, rows, options.assume_srid, self.caller.progress)

    @cached_property
    def read_options(self) -> ReadOptions:
        def crs(option: str) -> Crs | None:
            if (srid := getattr(self.options, option)) is None:
                return None
            known = self.batch.crs_of(srid) if self.in_table else crs_tools.from_srid(srid)
            return crs_tools.require_known(known, option)

        shared = {"layer", *GEOMETRY_OPTIONS, "id_column", "encoding"}
        return ReadOptions(
            **self.options.model_dump(include=shared),
            needed_text=needed_text(self.options),
            may_be_table=self.may_be_table,
            assumed_crs=crs("assume_srid"),
            expected_crs=crs("srid"),
            first_passes=self.enter_context(FirstPasses()),
        )
