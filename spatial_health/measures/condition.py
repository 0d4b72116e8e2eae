"""Row conditions from the options. They are evaluated in a separate pass over the data."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from spatial_health.measures.base import Measure, Query, Table
from spatial_health.measures.flag import Flag

if TYPE_CHECKING:
    from spatial_health.geo.arrays import Indices
    from spatial_health.geo.rows import Rows


class Condition(Flag):
    """Flags the rows that break an expectation or a rule.

    It is built after profiling, so the batch's columns and CRSs are known. `sql` gives the
    condition for a table, and is None if only Python can evaluate it.
    """

    columns: Sequence[str]
    survey: Measure[Any] | None = None
    """A first pass over all rows that the mask depends on. Not needed in a database."""
    surveyed: Any = None
    functions: frozenset[str] = frozenset()
    """The functions that a user's SQL calls."""
    examples: Sequence[str] | None = None
    """Offending values, if they are known without another read."""

    def __init__(
        self,
        name: str,
        *,
        reason: str,
        sql: Callable[[Table], str] | None,
        mask: Callable[["Rows"], Any],
        columns: Sequence[str] = (),
    ) -> None:
        """`columns` are the columns that the condition reads."""
        super().__init__(name, reason=reason, sql="", mask=mask, reads_attributes=True)
        self.sql_for, self.columns = sql, columns

    def indices(self, rows: "Rows") -> "Indices":
        evaluated = rows.chunk.flags.get(self.name)
        return super().indices(rows) if evaluated is None else rows.indices[evaluated]

    @property
    def flags_nothing(self) -> bool:
        """Whether the survey has already shown that no row is flagged."""
        return False

    def learn(self, survey: Any) -> None:
        self.surveyed = survey


class Survey(Measure[Any]):
    """A first pass that a condition needs, outside a database only. Its state is never stored."""

    reads_attributes = True

    def query(self, table: Table) -> Query:
        raise NotImplementedError

    def of_groups(self, groups: Any, table: Table) -> Any:
        raise NotImplementedError
