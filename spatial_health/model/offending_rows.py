"""The offending rows of a held run, in the form in which they can become known exceptions."""

from collections.abc import Sequence

from spatial_health.model.base import Frozen
from spatial_health.model.rows import Offender

MOST_EXCEPTIONS = 10_000
"""Of one run."""


class OffendingRow(Frozen):
    layer: str = ""
    """As the ledger names it."""
    check: str
    key: str
    """A hash of what makes it offend. A row that changes in this gets another."""
    number: int = 1
    """Among the rows with that key, those that were known already coming first."""
    offender: Offender


class OffendingRows(Frozen):
    rows: Sequence[OffendingRow] = ()
    too_many: bool = False
    """Whether there are more than can be kept, or than a sample shows. Then none are."""

    def merge(self, other: "OffendingRows") -> "OffendingRows":
        rows = [*self.rows, *other.rows]
        too_many = self.too_many or other.too_many or len(rows) > MOST_EXCEPTIONS
        return OffendingRows(rows=() if too_many else rows, too_many=too_many)
