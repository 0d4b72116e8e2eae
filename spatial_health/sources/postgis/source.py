"""A batch or a reference in a PostGIS table or view."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import psycopg

from spatial_health.common.statements import Template
from spatial_health.editions.measure import EDITION
from spatial_health.geo import crs as crs_tools
from spatial_health.measures.base import Request, Table
from spatial_health.measures.condition import Condition
from spatial_health.measures.faults import FAULTS
from spatial_health.measures.places import PLACES, needs_framing
from spatial_health.model import secrets
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile, Stored
from spatial_health.sources import Progress, StoredTable, no_progress
from spatial_health.sources.postgis.catalog import find_crs
from spatial_health.sources.postgis.connection import Session
from spatial_health.sources.postgis.defaults import filled_by_loader
from spatial_health.sources.postgis.scan import hashed, scan
from spatial_health.sources.postgis.selection import Selection
from spatial_health.topology.layer import Layer, LayerSpec

if TYPE_CHECKING:
    from spatial_health.geo.chunk import Chunk


@dataclass
class TableSource:
    session: Session
    selection: Selection
    assume_srid: int | None = None
    progress: Progress = no_progress
    layer_name: str | None = None
    """Its name in a delivery."""
    _systems: dict[int, Crs] = field(default_factory=dict)

    engine, repeatable = "postgis", True

    @property
    def label(self) -> str:
        where = self.selection.where
        return self.selection.relation.label + (f" where {secrets.masked(where)}" if where else "")

    @property
    def identity(self) -> str:
        return self.label

    @property
    def stored(self) -> Stored:
        return Stored(
            format=self.engine,
            has_geometry=bool(self.selection.geometry_column),
            layer=self.layer_name,
        )

    @property
    def storage(self) -> StoredTable | None:
        if not (rows := self.selection).geometry_column:
            return None
        return StoredTable(
            table=rows.relation.printable_sql,
            column=rows.geometry_column,
            column_type=rows.relation.columns[rows.geometry_column].declared_type,
            geography=rows.spherical,
            batch=(rows.batch_column, rows.batch_id)
            if rows.batch_column and rows.batch_id
            else None,
            assume_srid=self.assume_srid,
        )

    def crs_of(self, srid: int) -> Crs:
        """The database's definition of an SRID, or else PROJ's."""
        known = self._label(srid)
        return known if known.definition else crs_tools.from_srid(srid)

    def _label(self, srid: int) -> Crs:
        """The CRS of the rows that have this SRID."""
        if srid not in self._systems:
            self._systems[srid] = find_crs(self.session, srid or self.assume_srid or 0)
        return self._systems[srid]

    def measure(self, request: Request) -> Profile:
        relation = self.selection.relation
        if relation.row_security:
            raise ConfigError(
                f"row-level security may hide rows of {relation.label} from this role: let it see "
                "them all, or check a view of the rows that count"
            )
        if self.assume_srid:
            crs_tools.require_known(self._label(0), "assume_srid")
        self.progress(relation.label, 0, None)
        if not self.selection.geometry_column:
            request = replace(
                request, measures=tuple(m for m in request.measures if m is not FAULTS)
            )
        try:
            if self.session.locks:
                self.session.fetch("lock", relation=relation.identifier)
            if request.compares:
                loaded = filled_by_loader(self.session, self.selection)
                self.selection = replace(self.selection, loaded=loaded)
            if EDITION in request.measures:
                from spatial_health.sources.postgis.edition import EditionReader

                profile = EditionReader(self, request, self._scan).measure()
            elif not request.parses:
                profile = hashed(self.session, self.selection, self.table())
            else:
                profile = self._scan(self.selection, request)
        except psycopg.Error as error:
            raise self.selection.blame(error) from None
        if (frame := request.frame) and any(
            group.extent and not group.framed and needs_framing(group.crs, frame)
            for group in profile.groups
        ):
            profile = Profile(states={**profile.states, **self._places_on_client(frame).states})
        return profile

    def srids_of(self, crs: Crs) -> list[int]:
        """The rows' SRIDs that are equivalent to `crs`. Valid only after `measure`."""
        return [srid for srid, own in self._systems.items() if crs_tools.in_frame(own, crs)]

    def table(self, frame: Crs | None = None, id_column: str | None = None) -> Table:
        srid = crs_tools.srid_of(frame) if frame else None
        return Table(
            spherical=self.selection.spherical,
            assume_srid=self.assume_srid or 0,
            crs_of=self._label,
            columns=self.selection.attribute_columns,
            other_columns=self.selection.other_columns,
            id_column=id_column,
            frame=frame,
            frame_srid=srid
            if frame and srid and crs_tools.same(self._label(srid), frame)
            else None,
        )

    def _scan(self, selection: Selection, request: Request) -> Profile:
        table = self.table(request.frame, request.id_column)
        try:
            with self.session.connection.transaction():
                return scan(self.session, selection, request, table)
        except psycopg.errors.InternalError_:
            if table.frame_srid is None:
                raise
            # ST_Transform raises on coordinates that cannot be in their CRS. That is for the
            # crs check to report.
            return scan(self.session, selection, request, replace(table, frame_srid=None))

    def _places_on_client(self, frame: Crs) -> Profile:
        """Measure extents on the client, for a target CRS that PostGIS has no SRID for."""
        from spatial_health.sources.local import measure_stream

        return measure_stream(self.chunks(), Request((PLACES,), frame))

    def evaluate(self, conditions: Sequence[Condition]) -> Profile:
        from spatial_health.sources.postgis.conditions import evaluate

        self.progress(self.selection.relation.label, 0, None)
        in_sql = [condition for condition in conditions if condition.sql_for]
        profile = Profile(
            states=evaluate(self.session, self.selection, in_sql, self.table()) if in_sql else {}
        )
        if in_python := tuple(condition for condition in conditions if not condition.sql_for):
            from spatial_health.sources.local import measure_stream

            profile = profile.merge(
                measure_stream(self.chunks(attributes=True), Request(in_python))
            )
        return profile

    def layer(self, spec: LayerSpec) -> Layer:
        from spatial_health.sources.postgis.layer import TableLayer

        return TableLayer(self, spec)

    def chunks(
        self, *, attributes: bool = False, conditions: Sequence[Condition] = ()
    ) -> "Generator[Chunk, None, None]":
        return self.stream(Template("true"), {}, attributes=attributes, conditions=conditions)

    def first_that_break(self, condition: Condition) -> "Chunk | None":
        """Fetch a few offending rows as examples."""
        flagged: dict[str, object] = {"flagged": Template("flags[1]")}
        chunks = self.stream(Template("true"), flagged, attributes=True, conditions=[condition])
        with closing(chunks):
            return next(chunks, None)

    def stream(
        self,
        only: Template,
        variables: dict[str, object],
        *,
        attributes: bool = False,
        conditions: Sequence[Condition] = (),
    ) -> "Generator[Chunk, None, None]":
        """The rows that meet `only`."""
        from spatial_health.sources.postgis.conditions import as_array
        from spatial_health.sources.postgis.rows import chunks_of, fetch_rows

        done, names = 0, [condition.name for condition in conditions if condition.sql_for]
        variables = variables | {"only": only, "flags": as_array(conditions, self.table())}
        for rows in fetch_rows(self.session, self.selection, attributes=attributes, **variables):
            yield from chunks_of(rows, self.selection, self._label, names)
            self.progress(self.selection.relation.label, done := done + len(rows), None)
