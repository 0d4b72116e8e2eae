"""How a report identifies a row."""

from collections.abc import Iterable

from spatial_health.model.base import Frozen

MAX_OFFENDERS = 10
# Ids are padded to this width for sorting, so that 9 comes before 10.
ID_WIDTH = 20


class Row(Frozen):
    """A reference to a row."""

    id: str | None
    file: str | None = None
    position: int = 0
    """The row's index in its file. Always 0 for tables, which are unordered."""

    @property
    def order(self) -> tuple[str, int, str]:
        return self.file or "", self.position, (self.id or "").rjust(ID_WIDTH)


class Offender(Row):
    reason: str
    location: tuple[float, float] | None = None
    other_id: str | None = None
    """The other row, for a fault between two rows."""


def label_key(file: str | None, row_id: str | None) -> str:
    """The row's key in `Report.labels`."""
    return f"{file or ''}\t{row_id}"


def first_row(*rows: Row | None) -> Row | None:
    return min((row for row in rows if row), key=lambda row: row.order, default=None)


def first_offenders(offenders: Iterable[Offender]) -> tuple[Offender, ...]:
    return tuple(sorted(offenders, key=lambda row: (row.order, row.reason))[:MAX_OFFENDERS])


def position_label(position: int) -> str:
    """The fallback id for a row without one."""
    return f"row {position + 1}"
