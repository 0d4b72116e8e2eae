"""Lists every offending row in a database table, so that downstream SQL can exclude them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import psycopg
from psycopg import sql

from spatial_health.checks.base import Finding
from spatial_health.checks.marking import MarkedRows
from spatial_health.common import statements
from spatial_health.editions.offenders import offenders_of
from spatial_health.geo import nearby
from spatial_health.geo.crs import from_srid
from spatial_health.model.errors import ConfigError, first_line
from spatial_health.model.offences import Offence
from spatial_health.model.places import Crs
from spatial_health.model.rows import Offender
from spatial_health.sources.postgis.connection import Session


def _kept(row: Offender) -> Offender:
    """Move the id to `other_id`, so that downstream SQL, which filters on `row_id`, keeps the row."""
    return row.model_copy(update={"id": None, "other_id": row.id})


def _left_out(row: Offender) -> Offender:
    """A null id becomes empty text, since a null `row_id` marks an entry that omits no row."""
    return row if row.id else row.model_copy(update={"id": ""})


@dataclass
class OffendersTable:
    name: str
    _rows: list[tuple[str | None, ...]] = field(default_factory=list)

    def add(self, marked: MarkedRows) -> None:
        for check, mark in marked.offences:
            for crs, indices in marked.by_crs(mark.indices):
                found = [marked.rows.offender(i, mark.reason) for i in indices.tolist()]
                self._add(check, crs, [*map(_left_out if mark.left_out else _kept, found)])

    def add_findings(self, findings: Mapping[str, Finding]) -> None:
        for check, finding in findings.items():
            for absent in finding.absent:
                gone = offenders_of(absent.edition, absent.rows, absent.reason)
                self._add(check, absent.edition.frame, [*map(_kept, gone)])
            if finding.between_rows:
                self._add_between_rows(check, finding.between_rows)

    def _add(self, check: str, crs: Crs, offenders: Sequence[Offender]) -> None:
        points = np.array([row.location or (np.nan, np.nan) for row in offenders]).reshape(-1, 2)
        places = nearby.converted(points, crs, from_srid(4326)).tolist()
        for row, (lon, lat) in zip(offenders, places, strict=True):
            on_earth = abs(lon) <= 360 and abs(lat) <= 90
            location = f"SRID=4326;POINT({lon} {lat})" if on_earth else None
            texts = (row.id, row.file, check, row.reason, row.other_id)
            self._rows.append((*(text and text.replace("\0", "") for text in texts), location))

    def _add_between_rows(self, check: str, faults: Sequence[Offence]) -> None:
        """Replace the check's entries with these topology faults, which also name the second row."""
        own = [row for row in self._rows if row[2] == check]
        spared = {(row[4], row[1]) for row in own if row[0] is None} - {row[:2] for row in own}
        self._rows = [row for row in self._rows if row[2] != check]
        offenders = []
        for fault in faults:
            first = fault.offender
            offenders.append(_left_out(first) if fault.to_blame else _kept(first))
            offenders += [
                _left_out(first.model_copy(update={**dict(row), "other_id": first.id}))
                for row in fault.to_blame[1:]
            ]
        listed = [_kept(row) if (row.id, row.file) in spared else row for row in offenders]
        self._add(check, faults[0].crs, listed)

    def replace(self, session: Session, *, dataset: str, batch_id: str, source: str) -> None:
        """Replace the source's rows in one transaction, so that readers never see a partial list."""
        key = {"dataset": dataset, "batch_id": batch_id, "source": source}
        try:
            (parsed,) = session.fetch("offenders/begin", name=self.name)
            table = sql.Identifier(*parsed.parts)
            if not parsed.exists:
                session.fetch("offenders/create", table=table)
                session.fetch("offenders/index", table=table)
            session.fetch("offenders/forget", table=table, **key)
            statement, _ = statements.compose("offenders/copy", table=table)
            with session.connection.cursor().copy(statement) as copy:
                for row in self._rows:
                    copy.write_row((*key.values(), *row))
        except psycopg.errors.InsufficientPrivilege:
            raise
        except (psycopg.ProgrammingError, psycopg.DataError) as error:
            cause = error.diag.message_primary or first_line(error)
            raise ConfigError(f"{self.name} cannot be the table of offenders: {cause}") from None
        session.connection.commit()


def forget_sources(
    session: Session, name: str, dataset: str, batch_id: str | None, picks: Callable[[str], bool]
) -> None:
    """Delete the batch's rows for the sources that `picks` selects. The batch id defaults to the source."""
    (parsed,) = session.fetch("offenders/begin", name=name)
    table = sql.Identifier(*parsed.parts)
    key = {"dataset": dataset, "batch_id": batch_id or ""}
    for row in session.fetch("offenders/sources", table=table, **key) if parsed.exists else ():
        if picks(row.source):
            own = {"batch_id": batch_id or row.source, "source": row.source}
            session.fetch("offenders/forget", table=table, **key | own)
    session.connection.commit()
