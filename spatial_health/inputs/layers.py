"""Finds a delivery's layers, and opens each as the inputs of a run of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from spatial_health.common.names import find_layer
from spatial_health.config import layers as config
from spatial_health.config.options import Options, as_list
from spatial_health.inputs.opened import Inputs
from spatial_health.model.errors import ConfigError
from spatial_health.sources import Source, contents, no_progress
from spatial_health.sources.contents import Contents, LayerLocation, Member
from spatial_health.sources.file_source import FileSource
from spatial_health.sources.formats import is_layer
from spatial_health.sources.reading import GEOMETRY_OPTIONS, ReadOptions, find_name
from spatial_health.sources.text import NeededText

if TYPE_CHECKING:
    from spatial_health.sources.postgis.connection import Session
    from spatial_health.sources.postgis.source import TableSource


@dataclass(frozen=True)
class Earlier:
    """A delivery's reference."""

    label: str
    identity: str
    members: Mapping[str, Member]


class Layers:
    """The layers of the batch and the reference. `whole` owns their files and transaction."""

    def __init__(self, whole: Inputs) -> None:
        self.whole, self.options = whole, whole.options
        self._named = {
            name: LayerLocation(paths=as_list(own.path or ()), layer=own.layer)
            for name, own in self.options.layer_options.items()
        }

    @property
    def label(self) -> str:
        return self.whole.identity if self.options.schema else self.whole.batch_files.label

    @cached_property
    def batch(self) -> Contents:
        schema = self.options.schema
        return self._of_schema(schema) if schema else self._of_files(self.whole.batch_files)

    @cached_property
    def reference(self) -> Earlier | None:
        if schema := self.options.reference_schema:
            label = self.whole.schema_label(schema)
            return Earlier(label, label, self._of_schema(schema).members)
        if not (files := self.whole.reference_files):
            return None
        members = self._of_files(files).members
        names = list(self.batch.members)
        # A single-layer file is named after the file, so pair it with the batch's first layer.
        if len(members) == 1 and names and not find_layer(min(members), names):
            members = {names[0]: next(iter(members.values()))}
        return Earlier(files.label, files.identity, members)

    def are_several(self) -> bool:
        """Whether the options or the files make the batch a delivery."""
        options, whole = self.options, self.whole
        if not options.may_be_delivery:
            return False
        if options.schema or options.layers or options.reference_schema:
            return True
        if any(is_layer(link.other) for link in options.expectations.links):
            return True
        paths = whole.batch_files.local_paths
        if self._option_of_one_layer or not contents.is_database(paths):
            return contents.has_several_layers(paths, whole.read_options) and self.batch.are_several
        if self.batch.most_in_one_file > 1:
            return True
        if not ((files := whole.reference_files) and contents.is_database(files.local_paths)):
            return False
        earlier = self._of_files(files)
        shared = (find_layer(name, list(earlier.members)) for name in self.batch.members)
        return earlier.most_in_one_file > 1 and any(shared)

    @property
    def _option_of_one_layer(self) -> str | None:
        """The first option set that applies to a single layer only, and so rules out a delivery."""
        options = ("reference_table", "reference_layer", "clean_rows")
        return next((option for option in options if getattr(self.options, option)), None)

    def in_reference(self, name: str) -> Source:
        """A layer of the reference, opened only to count its rows."""
        assert self.reference is not None
        member = self.reference.members[name]
        if member.table:
            return self.whole.outside_table(member.table, None, may_be_plain=True)
        return self.whole.outside_file(member.paths, member.layer, "", may_be_plain=True)

    def open(self) -> dict[str, "LayerInputs"]:
        options, members = self.options, self.batch.members
        if options.load == "changes":
            raise ConfigError("a load of changes is for one layer: pick it with --layer or --table")
        if option := self._option_of_one_layer:
            raise ConfigError(
                f"{self.label} is a delivery of several layers, and {option} is for one: "
                f"pick it with {'--table' if options.schema else '--layer'}"
            )
        schemas = {}
        if config.depends_on_schemas(options):
            schemas = {name: self._schema(name, member) for name, member in members.items()}
            config.require_known_columns(options, schemas)
        opened = {
            name: self.whole.enter_context(
                LayerInputs(self, name, config.options_of(name, options, schemas))
            )
            for name in members
        }
        # Give `index_tables` to one spatial layer, so that they are checked once. Any file will do.
        spatial = (
            own for own in opened.values() if not own.in_table or own.batch.stored.has_geometry
        )
        if first := next(spatial, None):
            tables = [*first.options.index_tables, *options.index_tables]
            first.options = first.options.model_copy(update={"index_tables": tables})
        return opened

    def _schema(self, name: str, member: Member) -> config.Schema:
        if member.table:
            from spatial_health.sources.postgis.catalog import find_relation

            relation = find_relation(self.whole.session, member.table)
            return config.Schema(list(relation.columns), bool(relation.spatial_columns))
        own = self.options.layer_options.get(name, Options())
        given = own.model_dump(include={"encoding", *GEOMETRY_OPTIONS}, exclude_none=True)
        options = replace(
            self.whole.read_options,
            **given,
            guessed={*GEOMETRY_OPTIONS} - given.keys(),
            id_column=None,
            may_be_table=True,
            needed_text=NeededText(),
        )
        return config.Schema(
            *FileSource(member.paths, member.under(options), no_progress).first_columns()
        )

    def _of_files(self, files: FileSource) -> Contents:
        return contents.of_files(files.local_paths, files.options, self._named)

    def _of_schema(self, schema: str) -> Contents:
        from spatial_health.sources.postgis.catalog import tables_of

        views = [own.layer or name for name, own in self._named.items()]
        left_out = self.options.offenders_table
        _, tables = tables_of(self.whole.session, schema, views=views, left_out=left_out)
        return contents.of_tables(tables, self._named)


class LayerInputs(Inputs):
    """One layer's inputs. Its reference defaults to the same layer of the delivery's reference."""

    def __init__(self, layers: Layers, name: str, options: Options) -> None:
        self._layers = layers
        self.name = name
        self._member = layers.batch.members[name]
        member, whole = self._member, layers.whole
        # A suggested fix names `path`, so that must not be a temporary copy.
        is_permanent = member.paths and not (member.unpacked or whole.batch_files.is_remote)
        where = {"path": member.paths if is_permanent else None, "layer": member.layer}
        where = {"table": member.table} if member.table else where
        super().__init__(options.model_copy(update=where), whole.caller)
        self.may_be_table = True

    @cached_property
    def session(self) -> "Session":
        return self._layers.whole.session

    @property
    def in_table(self) -> bool:
        return self._member.table is not None

    @cached_property
    def batch(self) -> Source:
        if self._member.table:
            return self.batch_table
        layers = self._layers
        return self._files(self._member, self.read_options, layers.label, layers.whole.identity)

    @cached_property
    def batch_table(self) -> "TableSource":
        """A table with no batch id column, such as a lookup table, is checked whole."""
        table = self.table(self.options.table or "", "geometry_column", may_be_plain=True)
        has_batches = find_name(self.options.batch_column, list(table.selection.relation.columns))
        return self._batch_in(table, whole=self.options.whole_table or not has_batches)

    @cached_property
    def reference(self) -> Source | None:
        options, earlier = self.options, self._layers.reference
        if options.reference or options.reference_table or not earlier:
            return super().reference
        if (name := find_layer(self.name, list(earlier.members))) is None:
            return None
        member = earlier.members[name]
        if member.table:
            table = self.table(member.table, "reference_geometry_column", may_be_plain=True)
            return replace(table, layer_name=name)
        own = replace(self._reference_options(), encoding=self._layers.options.reference_encoding)
        return self._files(member, own, earlier.label, earlier.identity)

    def _files(self, member: Member, options: ReadOptions, *whole: str) -> FileSource:
        label, identity = (f"{name}, layer {self.name}" for name in whole)
        listed = self._layers.whole.read_options.first_passes
        options = replace(member.under(options), first_passes=listed)
        return FileSource(member.paths, options, self.caller.progress, part_of=(label, identity))
