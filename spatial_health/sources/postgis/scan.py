"""The one scan of a batch, and the profile that its rows add up to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import psycopg
from psycopg import errors, sql

from spatial_health import crs as crs_tools
from spatial_health.errors import ConfigError
from spatial_health.profile import (
    MAX_OFFENDERS,
    Crs,
    CrsGroup,
    Extent,
    Framed,
    Offender,
    Profile,
    Row,
)
from spatial_health.sources import Extras, faults
from spatial_health.sources.postgis.catalog import Relation, find_crs
from spatial_health.sources.postgis.connection import Session
from spatial_health.statements import Template

_EXTENT_FIELDS = ("xmin", "ymin", "xmax", "ymax", "west_max", "east_min")


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Some rows of a relation: a batch, those that a condition picks, or all of them."""

    relation: Relation
    geometry_column: str
    id_column: str | None = None
    batch_column: str | None = None
    batch_id: str | None = None
    where: str | None = None
    """SQL from whoever configures the gate."""

    @property
    def spatial_type(self) -> str:
        return str(self.relation.columns[self.geometry_column].type)

    @property
    def variables(self) -> dict[str, object]:
        """What the statements need to read these rows."""
        condition: object = sql.SQL("true")
        if self.batch_id is not None:
            # Bound without a type, so the server reads it as the column's and can use its index.
            condition = Template(""":"batch_column" = :'batch_id'""")
        elif self.where:
            condition = sql.SQL(f"({self.where}\n)")  # the line break ends a trailing comment
        return {
            "relation": self.relation.identifier,
            "geometry_column": self.geometry_column,
            "row_id": self.relation.row_id(self.id_column),
            "filter": condition,
            "batch_column": self.batch_column,
            "batch_id": self.batch_id,
        }

    def blame(self, error: psycopg.Error) -> Exception:
        """`error` as a configuration error, if the batch id or the condition caused it."""
        cause = error.diag.message_primary or str(error)
        if self.batch_id is not None and isinstance(error, psycopg.DataError):
            if "$" in (error.diag.context or "") or error.sqlstate is None:
                return ConfigError(
                    f"the batch id does not fit column {self.batch_column!r}: {cause}"
                )
        elif self.where and isinstance(error, psycopg.ProgrammingError | psycopg.DataError):
            denied = isinstance(error, errors.InsufficientPrivilege)
            return error if denied else ConfigError(f"reference_where cannot be run: {cause}")
        return error


def profile_rows(
    session: Session, selection: Selection, *, assume_srid: int | None, extras: Extras
) -> Profile:
    frame = extras.frame
    frame_srid = crs_tools.srid_of(frame) if frame else None
    if not (frame and frame_srid and crs_tools.same(find_crs(session, frame_srid), frame)):
        frame, frame_srid = None, None
    scan = partial(_scan, session, selection, assume_srid or 0)
    try:
        try:
            with session.connection.transaction():
                profile = scan(replace(extras, frame=frame), frame_srid or 0)
        except errors.InternalError_:
            if frame is None:
                raise
            # ST_Transform raises on coordinates that cannot be in their CRS. That is for the
            # crs check to report, so only this case costs a second scan.
            profile = scan(replace(extras, frame=None), 0)
    except psycopg.Error as error:
        raise selection.blame(error) from None
    if selection.relation.row_security:
        note = f"row-level security may hide rows of {selection.relation.label} from this role"
        profile = profile.merge(Profile(notes=(note,)))
    return profile


def _scan(
    session: Session, selection: Selection, assume_srid: int, extras: Extras, frame_srid: int
) -> Profile:
    spherical = selection.spatial_type == "geography"
    rows = session.fetch(
        "profile",
        **selection.variables,
        spherical=spherical,
        assume_srid=assume_srid,
        frame_srid=frame_srid,
        checksum=extras.checksum,
        offenders=MAX_OFFENDERS,
    )
    crs_of: Callable[[int], Crs] = cache(lambda srid: find_crs(session, srid or assume_srid))
    profile = Profile()
    undecided: dict[int, list[Any]] = {}
    for row in rows:
        if row.undecided:
            undecided.setdefault(row.srid, []).extend([row] * row.features)
        else:
            profile = profile.merge(_profile_of(row, crs_of, extras.frame))
    for srid, left in undecided.items():
        profile = profile.merge(_decide(left, crs_of(srid), spherical, extras))
    return profile


def _fault(row: Any) -> tuple[str, tuple[float, float] | None] | None:
    if row.type is None:
        return faults.MISSING, None
    if row.place == "non_finite":
        return faults.NON_FINITE, None
    if row.finding:
        return faults.from_geos(row.finding)
    return (faults.EMPTY, None) if row.place is None else None


def _extent(row: Any, prefix: str = "") -> Extent | None:
    values = {name: getattr(row, prefix + name) for name in _EXTENT_FIELDS}
    corners = [
        faults.finite_point(values[x], values[y]) for x, y in (("xmin", "ymin"), ("xmax", "ymax"))
    ]
    return None if None in corners else Extent(**values)


def _profile_of(row: Any, crs_of: Callable[[int], Crs], frame: Crs | None) -> Profile:
    first, fault = Row(id=row.first_id or None), _fault(row)
    extent = None if fault and fault[0] == faults.NON_FINITE else _extent(row)
    offenders: tuple[Offender, ...] = ()
    if fault and row.listed:
        location = fault[1] or ((extent.xmin, extent.ymin) if extent else None)
        offender = Offender(id=first.id, reason=fault[0], location=location)
        offenders = (offender,) * min(row.features, MAX_OFFENDERS)
    profile = Profile(
        features=row.features,
        faults={fault[0]: row.features} if fault else {},
        offenders=offenders,
        checksum=row.checksum or 0,
    )
    if row.type is None:
        return profile

    beyond = extent is not None and row.place == "beyond_degree_range"
    framed = _extent(row, "framed_") if extent else None
    group = CrsGroup(
        crs=crs_of(row.srid),
        features=row.features,
        in_degree_range=row.features if extent and not beyond else 0,
        beyond_degree_range=row.features if beyond else 0,
        extent=extent,
        framed=Framed(crs=frame, extent=framed) if frame and framed else None,
        first=first,
        first_beyond=first if beyond else None,
    )
    return profile.merge(
        Profile(types={row.type.removeprefix("ST_"): row.features}, groups=(group,))
    )


def _decide(rows: list[Any], crs: Crs, spherical: bool, extras: Extras) -> Profile:
    """Judge with shapely the few geometries that PostGIS cannot."""
    import numpy as np

    from spatial_health.sources.geometry.judging import Chunk
    from spatial_health.sources.geometry.profiler import profile_chunk

    rows.sort(key=lambda row: Row(id=row.first_id).order)
    chunk = Chunk(
        wkb=np.array([row.undecided for row in rows], dtype=object),
        row=lambda i: Row(id=rows[i].first_id or None),
        crs=crs,
        spherical=spherical,
    )
    return profile_chunk(chunk, extras)
