"""How a report names a row."""

from collections.abc import Iterable

from spatial_health.model.base import Frozen

MAX_OFFENDERS = 10
# Ids are padded to this width for sorting, so that 9 comes before 10.
ID_WIDTH = 20


class Row(Frozen):
    """How to find a row again."""

    id: str | None
    file: str | None = None
    position: int = 0
    """The row's place in its file. Tables have no order, so there it is 0."""

    @property
    def order(self) -> tuple[str, int, str]:
        return self.file or "", self.position, (self.id or "").rjust(ID_WIDTH)


class Offender(Row):
    reason: str
    location: tuple[float, float] | None = None
    other_id: str | None = None
    """The second row, of a fault between two."""


def label_key(file: str | None, row_id: str | None) -> str:
    """Under which a report has a row's label."""
    return f"{file or ''}\t{row_id}"


def first_row(*rows: Row | None) -> Row | None:
    return min((row for row in rows if row), key=lambda row: row.order, default=None)


def first_offenders(offenders: Iterable[Offender]) -> tuple[Offender, ...]:
    return tuple(sorted(offenders, key=lambda row: (row.order, row.reason))[:MAX_OFFENDERS])


def position_label(position: int) -> str:
    """The id of a row that has none."""
    return f"row {position + 1}"
