"""Lists the batches of a table that has several."""

from typing import Any

from spatial_health.common.quoting import batch_id_sql
from spatial_health.common.statements import Template
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.sources.postgis.source import TableSource


def batches_of(source: TableSource) -> list[Any]:
    """For each: `batch_id`, `features`, the checksums `geometry` and `content`, and `age`."""
    table = source.table()
    relation = source.selection.relation
    query = CHECKSUM.query(table)
    source.progress(f"the batches of {relation.label}", 0, None)
    return source.session.fetch(
        "batches",
        **source.selection.variables,
        id=Template(batch_id_sql(table.other_columns[1].in_utc)),
        written_by=Template("xmin" if relation.has_system_columns else "NULL::xid"),
        **{f"{name}_fact": Template(fact) for name, fact in query.facts.items()},
        **{f"{name}_term": Template(term) for name, term in query.sums.items()},
    )
