"""A batch or a reference in a PostGIS table or view."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import psycopg

from spatial_health.geo import crs as crs_tools
from spatial_health.measures.base import Request, Table
from spatial_health.measures.places import PLACES, needs_framing
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile
from spatial_health.sources import Progress, StoredTable, no_progress
from spatial_health.sources.postgis.catalog import find_crs
from spatial_health.sources.postgis.connection import Session
from spatial_health.sources.postgis.scan import scan
from spatial_health.sources.postgis.selection import Selection

if TYPE_CHECKING:
    from spatial_health.geo.chunk import Chunk


@dataclass
class TableSource:
    session: Session
    selection: Selection
    assume_srid: int | None = None
    progress: Progress = no_progress
    _systems: dict[int, Crs] = field(default_factory=dict)

    engine, repeatable = "postgis", True

    @property
    def label(self) -> str:
        where = self.selection.where
        return self.selection.relation.label + (f" where {where}" if where else "")

    @property
    def identity(self) -> str:
        return self.label

    @property
    def storage(self) -> StoredTable:
        rows = self.selection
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
        """The database has the last word, where it knows the SRID."""
        known = self._label(srid)
        return known if known.definition else crs_tools.from_srid(srid)

    def _label(self, srid: int) -> Crs:
        """The CRS of the rows that have this SRID."""
        if srid not in self._systems:
            self._systems[srid] = find_crs(self.session, srid or self.assume_srid or 0)
        return self._systems[srid]

    def measure(self, request: Request) -> Profile:
        relation = self.selection.relation
        if self.assume_srid:
            crs_tools.require_known(self._label(0), "assume_srid")
        self.progress(relation.label, 0, None)
        try:
            profile = self._scan(request)
        except psycopg.Error as error:
            raise self.selection.blame(error) from None
        if (frame := request.frame) and any(
            group.extent and not group.framed and needs_framing(group.crs, frame)
            for group in profile.groups
        ):
            profile = Profile(states={**profile.states, **self._places_on_client(frame).states})
        if relation.row_security:
            note = f"row-level security may hide rows of {relation.label} from this role"
            profile = profile.merge(Profile.remarking(notes=[note]))
        return profile

    def _scan(self, request: Request) -> Profile:
        frame = request.frame
        srid = crs_tools.srid_of(frame) if frame else None
        table = Table(
            spherical=self.selection.spherical,
            assume_srid=self.assume_srid or 0,
            crs_of=self._label,
            columns=self.selection.attribute_columns,
            id_column=request.id_column,
            frame=frame,
            frame_srid=srid
            if frame and srid and crs_tools.same(self._label(srid), frame)
            else None,
        )
        try:
            with self.session.connection.transaction():
                return scan(self.session, self.selection, request, table)
        except psycopg.errors.InternalError_:
            if table.frame_srid is None:
                raise
            # ST_Transform raises on coordinates that cannot be in their CRS. That is for the
            # crs check to report.
            return scan(self.session, self.selection, request, replace(table, frame_srid=None))

    def _places_on_client(self, frame: Crs) -> Profile:
        """PostGIS transforms only into a CRS that has an SRID. Elsewhere, the rows come here."""
        from spatial_health.sources.local import measure_stream

        return measure_stream(self.chunks(), Request((PLACES,), frame))

    def chunks(
        self, *, attributes: bool = False, share: float = 1
    ) -> "Generator[Chunk, None, None]":
        from spatial_health.sources.postgis.rows import chunks_of, fetch_rows

        done = 0
        for rows in fetch_rows(self.session, self.selection, attributes=attributes, share=share):
            yield from chunks_of(rows, self.selection, self._label)
            self.progress(self.selection.relation.label, done := done + len(rows), None)
