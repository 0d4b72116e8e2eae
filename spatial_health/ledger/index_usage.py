"""Turns PostgreSQL's cumulative scan counters into counts since a dataset's previous run."""

from spatial_health.ledger.transaction import Transaction
from spatial_health.model.indexes import TableIndex

Scans = tuple[int, int]
"""Sequential scans, and scans of the spatial index."""

_GATES = ""  # no dataset has an empty name
# Concurrent gates may record their scans slightly before or after PostgreSQL counts them.
_SLACK = 100


def since_last_run(sql: Transaction, dataset: str, table: TableIndex) -> TableIndex:
    """`table` with the scan counts since the previous run, excluding the gates' own scans."""
    now = _by_others(sql, table)
    then = _stored(sql, dataset, table)
    sequential, indexed = now[0] - then[0], now[1] - then[1]
    # The counters were reset. Report no scans, and resume from the next run.
    if min(sequential, indexed) < -_SLACK:
        sequential = indexed = 0
    return table.model_copy(
        update={"sequential_scans": max(sequential, 0), "index_scans": max(indexed, 0)}
    )


def save(sql: Transaction, dataset: str, table: TableIndex, own: Scans) -> None:
    """Save the counters. `own` goes into a shared total, so that no dataset counts gate scans."""
    by_gates = _stored(sql, _GATES, table)
    totals = {dataset: _by_others(sql, table), _GATES: (by_gates[0] + own[0], by_gates[1] + own[1])}
    for name, (sequential, indexed) in totals.items():
        sql("scans_save", dataset=name, table=table.table, sequential=sequential, indexed=indexed)


def _stored(sql: Transaction, name: str, table: TableIndex) -> Scans:
    row = sql.one("scans_get", dataset=name, table=table.table)
    return (row.sequential_scans, row.index_scans) if row else (0, 0)


def _by_others(sql: Transaction, table: TableIndex) -> Scans:
    sequential, indexed = _stored(sql, _GATES, table)
    return table.sequential_scans - sequential, table.index_scans - indexed
