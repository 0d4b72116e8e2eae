"""The simplest measure: counts the rows that meet a condition, and keeps the first few."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from spatial_health.geo.faults import finite_point
from spatial_health.measures.base import Group, Measure, Query, Request, Table, id_of
from spatial_health.model.base import State
from spatial_health.model.rows import MAX_OFFENDERS, Offender, first_offenders

if TYPE_CHECKING:
    from spatial_health.geo.arrays import Indices
    from spatial_health.geo.rows import Rows


class Flagged(State):
    count: int = 0
    offenders: tuple[Offender, ...] = ()

    def merge(self, other: "Flagged") -> "Flagged":
        offenders = first_offenders(self.offenders + other.offenders)
        return Flagged(count=self.count + other.count, offenders=offenders)


class Flag(Measure[Flagged]):
    """Flags the rows that meet a condition, which is written twice: in SQL and in Python.

    `sql` is a condition on a table row, in which `:geometry` is the geometry. `mask` maps `Rows` to
    a boolean mask. In both, a null result flags the row, so that no row passes unchecked. `reason`
    is how reports describe a flagged row.
    """

    state = Flagged
    columns: Sequence[str] | None
    """The columns that the condition reads. None if it may read any."""

    def __init__(
        self,
        name: str,
        *,
        reason: str,
        sql: str,
        mask: Callable[["Rows"], Any],
        reads_attributes: bool = False,
    ) -> None:
        self.name, self.reason, self.reads_attributes = name, reason, reads_attributes
        self._sql = sql
        self._mask = mask
        self.columns = None if reads_attributes else ()

    def indices(self, rows: "Rows") -> "Indices":
        import numpy as np

        mask = np.asarray(self._mask(rows))
        if mask.shape != (len(rows),):
            raise ValueError(f"the mask of {self.name!r} must have one value for each row")
        return np.flatnonzero(mask != False)  # noqa: E712 (None is not False)

    def involves(self, rows: "Rows", index: int) -> object:
        """Anything outside the row that is part of a flagged row's fault. None by default."""
        return None

    def of_rows(self, rows: "Rows", request: Request) -> Flagged:
        flagged = self.indices(rows).tolist()
        offenders = (rows.offender(i, self.reason) for i in flagged[:MAX_OFFENDERS])
        return Flagged(count=len(flagged), offenders=first_offenders(offenders))

    def query(self, table: Table) -> Query:
        fact = f"flag_{self.name}"
        # Rows that PostGIS cannot assess are measured in Python, so the SQL must skip them.
        condition = f"CASE WHEN :undecided IS NULL THEN ({self._sql}\n) IS NOT FALSE END"
        return Query(
            facts={fact: condition},
            keys={"id": f"CASE WHEN {fact} THEN row_id END"},
            minimums={"xmin": "xmin", "ymin": "ymin"},
            summary="SELECT *, sum(features) OVER () AS total FROM groups WHERE id IS NOT NULL "
            f"ORDER BY id LIMIT {MAX_OFFENDERS}",
        )

    def of_groups(self, groups: Sequence[Group], table: Table) -> Flagged:
        def offender(group: Group) -> Offender:
            corner = (
                finite_point(*(float(group[n]) for n in ("xmin", "ymin")))
                if group["xmin"] is not None
                else None
            )
            return Offender(id=id_of(group["id"]), reason=self.reason, location=corner)

        count = groups[0]["total"] if groups else 0
        return Flagged(count=count, offenders=first_offenders(map(offender, groups)))
