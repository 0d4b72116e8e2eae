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
    """Flags the rows that meet a condition, which is given once for each engine.

    `sql` is a condition on a row of the table, in which `:geometry` is its geometry. `mask` gives
    a boolean for each of some `Rows`. A null flags its row in both, so that none passes unjudged.
    `reason` is how reports describe a flagged row.
    """

    state = Flagged
    columns: Sequence[str] | None
    """The columns that it reads. None if it may read any."""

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
        # The rows that PostGIS cannot judge go to the kernel, and must not reach the condition.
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
