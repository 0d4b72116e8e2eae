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
from spatial_health.sources import Progress, Source, StoredTable, no_progress
from spatial_health.sources.postgis.catalog import find_crs
from spatial_health.sources.postgis.conditions import as_array, evaluate
from spatial_health.sources.postgis.connection import Session
from spatial_health.sources.postgis.defaults import filled_by_loader
from spatial_health.sources.postgis.scan import hashed, scan
from spatial_health.sources.postgis.selection import Selection
from spatial_health.topology.layer import Layer, LayerSpec

if TYPE_CHECKING:
    from spatial_health.geo.chunk import Chunk


@dataclass
class TableSource(Source):
    session: Session
    selection: Selection
    assume_srid: int | None = None
    progress: Progress = no_progress
    layer_name: str | None = None
    """Its name in a delivery."""
    _systems: dict[int, Crs] = field(default_factory=dict)

    engine = "postgis"

    @property
    def label(self) -> str:
        where = self.selection.where
        return self.selection.relation.label + (f" where {secrets.masked(where)}" if where else "")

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
        known = self._crs_of_rows(srid)
        return known if known.definition else crs_tools.from_srid(srid)

    def _crs_of_rows(self, srid: int) -> Crs:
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
            crs_tools.require_known(self._crs_of_rows(0), "assume_srid")
        self.progress(relation.label, 0, None)
        if not self.selection.geometry_column:
            measures = tuple(own for own in request.measures if own is not FAULTS)
            request = replace(request, measures=measures)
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
            # PostGIS has no SRID for the frame, or could not transform into it.
            places = self._on_client(Request((PLACES,), frame), attributes=False)
            profile = Profile(states={**profile.states, **places.states})
        return profile

    def srids_of(self, crs: Crs) -> list[int]:
        """The rows' SRIDs that are equivalent to `crs`. Valid only after `measure`."""
        return [srid for srid, own in self._systems.items() if crs_tools.in_frame(own, crs)]

    def table(self, frame: Crs | None = None, id_column: str | None = None) -> Table:
        srid = crs_tools.srid_of(frame) if frame else None
        is_defined_alike = frame and srid and crs_tools.same(self._crs_of_rows(srid), frame)
        return Table(
            spherical=self.selection.spherical,
            assume_srid=self.assume_srid or 0,
            crs_of=self._crs_of_rows,
            columns=self.selection.attribute_columns,
            other_columns=self.selection.other_columns,
            id_column=id_column,
            frame=frame,
            frame_srid=srid if is_defined_alike else None,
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

    def _on_client(self, request: Request, *, attributes: bool) -> Profile:
        from spatial_health.sources.local import measure_stream

        return measure_stream(self.chunks(attributes=attributes), request)

    def evaluate(self, conditions: Sequence[Condition]) -> Profile:
        self.progress(self.selection.relation.label, 0, None)
        profile = Profile()
        if in_sql := [condition for condition in conditions if condition.sql_for]:
            profile = Profile(states=evaluate(self.session, self.selection, in_sql, self.table()))
        if in_python := tuple(condition for condition in conditions if not condition.sql_for):
            profile = profile.merge(self._on_client(Request(in_python), attributes=True))
        return profile

    def layer(self, spec: LayerSpec) -> Layer:
        from spatial_health.sources.postgis.layer import TableLayer

        return TableLayer(self, spec)

    def chunks(
        self,
        *,
        attributes: bool = False,
        conditions: Sequence[Condition] = (),
        only_broken: bool = False,
    ) -> "Generator[Chunk, None, None]":
        """With `only_broken`, only the rows that break one of `conditions` are sent."""
        from spatial_health.sources.postgis.rows import chunks_of, fetch_rows

        done = 0
        names = [condition.name for condition in conditions if condition.sql_for]
        variables = {
            "attributes": self.selection.values_as_text(wanted=attributes),
            "flags": as_array(conditions, self.table()),
            "flagged": Template("true = ANY (flags)" if only_broken else "true"),
        }
        for rows in fetch_rows(self.session, self.selection, **variables):
            yield from chunks_of(rows, self.selection, self._crs_of_rows, names)
            self.progress(self.selection.relation.label, done := done + len(rows), None)

    def without_rows(self) -> "list[Chunk]":
        from spatial_health.sources.postgis.rows import without_rows

        return [without_rows(self.selection, self._crs_of_rows(0))]

    def first_that_break(self, condition: Condition) -> "Chunk | None":
        """Fetch a few offending rows as examples."""
        with closing(
            self.chunks(attributes=True, conditions=[condition], only_broken=True)
        ) as chunks:
            return next(chunks, None)

    def narrowed(self, condition: str, **variables: object) -> "TableSource":
        return replace(self, selection=self.selection.narrowed(condition, **variables))
