"""Opens the files and tables that a link names, and that are not part of the batch."""

import os
from functools import cached_property
from pathlib import Path

from spatial_health.common.names import find_layer
from spatial_health.inputs.layers import Layers
from spatial_health.inputs.opened import Inputs
from spatial_health.measures.base import Request
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.places import PLACES
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.model.links import Link
from spatial_health.pipeline.linked_layers import LinkedLayer, to_keep_of_other
from spatial_health.sources import Source
from spatial_health.sources.formats import is_file, is_layer

_LIBPQ = {"PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGSERVICE"}


class OutsideLayers:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._opened: dict[tuple[str, str | None], LinkedLayer] = {}

    def named_by(self, link: Link) -> LinkedLayer:
        if (key := (link.other, link.where)) not in self._opened:
            source = self._open(link)
            keep = to_keep_of_other(link)
            kept = [keep] if is_file(link.other) else []  # a table is usually tested in SQL
            request = Request((COUNTS, COLUMNS, PLACES, *kept))
            name = f"{source.label}, which a rule names,"
            profile = self._inputs.measure_intact(source, request, name)
            label = Path(source.label).name if is_file(link.other) else source.label
            self._opened[key] = LinkedLayer(label, source, profile)
            self._opened[key].cache(keep, profile)
        other = self._opened[key]
        if problem := other.lacks(link.other_column, shapes=link.is_spatial):
            raise ConfigError(problem)
        return other

    @cached_property
    def may_be_tables(self) -> bool:
        """Whether a dotted name may be a table: a database is configured or reachable."""
        inputs, options = self._inputs, self._inputs.options
        if options.dsn or options.schema or inputs.caller.connect or os.environ.keys() & _LIBPQ:
            return True
        try:
            return bool(inputs.session)
        except CouldNotCheck:
            return False

    def _open(self, link: Link) -> Source:
        inputs, options = self._inputs, self._inputs.options
        if is_file(link.other):
            path, _, layer = link.other.partition("#")
            path, layer = (link.other, "") if Path(link.other).exists() else (path, layer)
            return inputs.outside_file(path, layer or None, "a # after its name", may_be_plain=True)
        # Resolve the name in the batch's own file or schema first.
        name = link.other
        if options.path and options.layer:
            members = Layers(inputs).batch.members
            if (own := find_layer(name, list(members))) or is_layer(name):
                paths = inputs.batch_files.local_paths
                name = (own and members[own].layer) or name
                return inputs.outside_file(paths, name, "--layer", may_be_plain=True)
        if options.table and is_layer(name) and name != options.expectations.within_table:
            from spatial_health.sources.postgis.catalog import table_beside

            name = table_beside(inputs.session, options.table, name) or name
        return inputs.outside_table(name, link.where, may_be_plain=True)
