"""The state of a table's spatial index."""

from typing import Literal

from spatial_health.model.base import Frozen


class TableIndex(Frozen):
    """The health of one table's spatial index, from the catalogs and the query planner."""

    table: str
    required: bool
    """Whether the table is named in `index_tables`."""
    state: Literal["usable", "missing", "invalid", "unusable", "not_applicable"]
    detail: str = ""
    fix: str | None = None
    rows: int = 0
    index_scans: int = 0
    """Scans of the spatial indexes alone."""
    sequential_scans: int = 0
    tables: tuple[str, ...] = ()
    """The physical tables that the counts cover."""
