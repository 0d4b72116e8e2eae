"""Turns PostgreSQL's cumulative scan counters into counts since a dataset's previous run."""

from spatial_health.ledger.database import Transaction
from spatial_health.profile import TableIndex

_GATES = ""  # no dataset has an empty name
# Gates that run at once record their scans a little before or after PostgreSQL counts them.
_SLACK = 100


def advance(sql: Transaction, dataset: str, table: TableIndex, own: tuple[int, int]) -> TableIndex:
    """`table` with only the scans that others have made since the previous run.

    `own` is this run's sequential and index scans. Every gate's are kept, so that datasets which
    share a reference do not count each other's.
    """

    def stored(name: str) -> tuple[int, int]:
        row = sql.one("scans_get", dataset=name, table=table.table)
        return (row.sequential_scans, row.index_scans) if row else (0, 0)

    def save(name: str, counts: list[int]) -> None:
        sql("scans_save", dataset=name, table=table.table, sequential=counts[0], indexed=counts[1])

    by_gates = stored(_GATES)
    others = [table.sequential_scans - by_gates[0], table.index_scans - by_gates[1]]
    # A counter that was reset gives an empty window, and is judged again from the next run.
    sequential, indexed = (now - then for now, then in zip(others, stored(dataset), strict=True))
    if min(sequential, indexed) < -_SLACK:
        sequential = indexed = 0
    save(dataset, others)
    save(_GATES, [total + more for total, more in zip(by_gates, own, strict=True)])
    return table.model_copy(
        update={"sequential_scans": max(sequential, 0), "index_scans": max(indexed, 0)}
    )
