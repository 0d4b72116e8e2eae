"""Whether a bounding box query on a table or view can use a spatial index, and its usage."""

from collections.abc import Iterator, Sequence
from typing import Any

import psycopg
from psycopg import sql

from spatial_health.common.quoting import sql_quoted
from spatial_health.model.errors import CouldNotCheck
from spatial_health.model.indexes import TableIndex
from spatial_health.sources.postgis.catalog import find_relation
from spatial_health.sources.postgis.connection import Session
from spatial_health.sources.postgis.selection import Selection

_Node = dict[str, Any]


def inspect_indexes(
    session: Session, watched: Sequence[Selection], required: Sequence[str]
) -> tuple[TableIndex, ...]:
    """One result for each table that the check reads, and for each that is named as required."""
    by_label = {rows.relation.label: rows for rows in watched}
    found = {}
    for name in required:
        relation = find_relation(session, name)
        # Of several spatial columns, it is enough that one is indexed, unless the check reads one.
        columns = relation.spatial_columns or [relation.geometry_column(None)]
        candidates = [Selection(relation=relation, geometry_column=column) for column in columns]
        if relation.label in by_label:
            candidates = [by_label[relation.label]]
        results = (_inspect(session, rows, required=True) for rows in candidates)
        found[relation.label] = max(results, key=lambda result: result.state == "usable")
    for label, rows in by_label.items():
        if label not in found:
            found[label] = _inspect(session, rows, required=False)
    return tuple(found.values())


def _inspect(session: Session, selection: Selection, *, required: bool) -> TableIndex:
    """The plan names the tables beneath a view or a partitioned table; each needs an index."""
    label = selection.relation.label
    scans = _box_scans(session, selection)
    if not scans:
        detail = "a box query on it reads no local table's geometry"
        state = "missing" if required else "not_applicable"
        return TableIndex.model_validate(
            {"table": label, "required": required, "state": state, "detail": detail}
        )

    if not all(row.locked for row in session.fetch("share_index_lock", tables=list(scans))):
        raise CouldNotCheck(f"`spatial-health reindex` is rebuilding an index of {label}")
    indexes = session.fetch("spatial_indexes", tables=list(scans))
    tables = {row.table: row for row in indexes}.values()
    found = TableIndex(
        table=label,
        required=required,
        state="usable",
        rows=sum(table.rows for table in tables),
        sequential_scans=sum(table.sequential_scans for table in tables),
        index_scans=sum(index.index_scans for index in indexes),
        tables=tuple(scans),
    )
    if unindexed := [name for name, indexed in scans.items() if not indexed]:
        own = session.fetch("spatial_indexes", tables=unindexed[:1])
        return found.model_copy(update=_diagnose(selection, own))
    return found


def own_scans(session: Session, before: TableIndex) -> tuple[int, int]:
    """The sequential and the index scans that this session has made since `before` was read."""
    session.fetch("refresh_statistics")
    indexes = session.fetch("spatial_indexes", tables=list(before.tables))
    tables = list({row.table: row for row in indexes}.values())

    def own(rows: list[Any], counter: str) -> int:
        leader = sum(getattr(row, f"own_{counter}") for row in rows)
        # Attribute other new scans to this session's parallel workers, up to their number.
        others = sum(getattr(row, counter) for row in rows) - getattr(before, counter)
        most = max(leader, len(tables)) * rows[0].workers if leader else 0
        return int(leader + max(0, min(others, most)))

    return own(tables, "sequential_scans"), own(indexes, "index_scans")


def _diagnose(selection: Selection, indexes: list[Any]) -> dict[str, str]:
    table = indexes[0].table
    where = "" if table == selection.relation.label else f" on {table}"
    table = table if where else selection.relation.printable_sql
    column = sql_quoted(selection.geometry_column, '"')
    if selection.relation.kind == "v":
        create = f"Create a GiST index on the geometry of {table}."
    else:
        concurrently = "" if selection.relation.kind == "p" and not where else " CONCURRENTLY"
        create = f"CREATE INDEX{concurrently} ON {table} USING gist ({column});"
    if invalid := [index.index for index in indexes if index.valid is False]:
        return {
            "state": "invalid",
            "detail": f"the spatial index {invalid[0]}{where} is invalid",
            "fix": f"REINDEX INDEX CONCURRENTLY {invalid[0]};",
        }
    if indexes[0].index is None:
        return {"state": "missing", "detail": f"no spatial index{where}", "fix": create}
    detail = f"the planner cannot use {indexes[0].index}{where} for a box query on {column}"
    return {"state": "unusable", "detail": detail, "fix": create}


def _box_scans(session: Session, selection: Selection) -> dict[str, bool]:
    """For each table that a bounding box query reads, whether the plan uses a spatial index."""
    unfiltered = Selection(relation=selection.relation, geometry_column=selection.geometry_column)
    whole = _planned(session, unfiltered)
    if not selection.where or all(whole.values()):
        return whole
    # With the filter, the planner may pick another index. But a partial index needs the filter.
    return {t: whole.get(t) or used for t, used in _planned(session, selection).items()}


def is_indexed(session: Session, selection: Selection) -> bool:
    scans = _box_scans(session, selection)
    return bool(scans) and all(scans.values())


def _planned(session: Session, selection: Selection) -> dict[str, bool]:
    try:
        with session.planning(enable_seqscan="off", enable_indexscan="on", enable_bitmapscan="on"):
            (((plan,),),) = session.fetch(
                "explain_box_query",
                **selection.variables,
                spatial_type=sql.SQL(selection.spatial_type),
            )
    except psycopg.Error as error:
        raise selection.blame(error) from None

    scans: dict[str, bool] = {}
    for node in _nodes(plan["Plan"]):
        if "Relation Name" not in node or node["Node Type"] == "Foreign Scan":
            continue
        indexed = any(" && " in node.get(key, "") for key in ("Index Cond", "Recheck Cond"))
        if indexed or " && " in node.get("Filter", ""):
            table = sql.Identifier(node["Schema"], node["Relation Name"]).as_string()
            scans[table] = indexed and scans.get(table, True)
    return scans


def _nodes(node: _Node) -> Iterator[_Node]:
    yield node
    for child in node.get("Plans", ()):
        yield from _nodes(child)
