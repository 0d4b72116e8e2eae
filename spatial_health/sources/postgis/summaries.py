"""The summary of each row of a table. PostGIS measures the shapes, and the values are hashed here,
by the same code as those of a file."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from spatial_health.common.names import find_column
from spatial_health.common.parallel import on_all_cores
from spatial_health.common.statements import Template
from spatial_health.measures import meaning, summary_table
from spatial_health.measures.base import Column, Request, Table
from spatial_health.measures.columns import MOST_TABLE_COLUMNS
from spatial_health.measures.summaries import SUMMARIES, Summaries
from spatial_health.model.places import LARGEST_CENTRE
from spatial_health.sources import CHUNK_BYTES
from spatial_health.sources.postgis.connection import Session
from spatial_health.sources.postgis.selection import Selection

_FACTS = (
    *("srid", "xmin", "ymin", "xmax", "ymax"),
    *("dimension", "size", "vertices", "parts", "height", "east", "north"),
)
_TYPES = {
    **dict.fromkeys(("bool", "int2", "int4", "int8"), pa.int64()),
    **dict.fromkeys(("float4", "float8"), pa.float64()),
}


def read(
    session: Session,
    selection: Selection,
    request: Request,
    table: Table,
    progress: Callable[[int], None],
) -> Summaries:
    """`request.rows_known` is how many rows there are."""
    by_name = {column.name: column for column in table.columns}
    key = find_column(request.id_column, list(by_name))
    compared = [column for column in table.columns[:MOST_TABLE_COLUMNS] if not column.generated]
    compared = [column for column in compared if request.summarises(column.name)]
    columns = list(dict.fromkeys([*compared, *([by_name[key]] if key else [])]))
    request = request if key or selection.geometry_column else request.of_every_row
    rate, done = min(1, request.most_rows / max(request.rows_known, 1)), 0
    variables = selection.variables | {
        "values": Template("".join(f", {_value(c)} AS value_{n}" for n, c in enumerate(columns))),
        "names": Template("".join(f", value_{n}" for n in range(len(columns)))),
        "key": Template(id_text(by_name[key]) if key and rate < 1 else "NULL::text"),
        "rate": rate,
        "with_vertices": bool(request.frame),
        "column": _cell("X"),
        "row": _cell("Y"),
        "largest_centre": LARGEST_CENTRE,
        "cells": summary_table.CELLS_IN_A_UNIT,
        "offset": summary_table.CELL_OFFSET,
        "spread": summary_table.CELL_SPREAD,
        # A database without an encoding may have any bytes in its text.
        "encoding": "SQL_ASCII"
        if session.connection.info.parameter_status("server_encoding") == "SQL_ASCII"
        else "UTF8",
    }
    if key:
        variables["row_id"] = Template("NULL")
    parts = [Summaries(rows=request.rows_known, most_rows=request.most_rows, drawn=rate)]
    with closing(session.copy("summaries", CHUNK_BYTES // 2, **variables)) as blocks:
        for part in on_all_cores(partial(_summarised, columns, key, table, request), blocks):
            parts.append(part)
            progress(done := done + len(part.parts[0]))
    return SUMMARIES.merged(parts)


def _cell(axis: str) -> Template:
    centre = f"ST_{axis}Min(box) / 2 + ST_{axis}Max(box) / 2"
    return Template(Template.of_file("postgis/facts/cell").replace(":centre", centre))


def _value(column: Column) -> str:
    return f"{column.sql}::int" if column.type == "bool" else column.stable


def id_text(column: Column) -> str:
    """As `meaning.as_ids` has it."""
    if column.type in ("int2", "int4", "int8", "uuid"):
        return f"{column.sql}::text"
    exact = f"{column.sql}::numeric" if column.category == "N" else column.in_utc
    text = f"""btrim({exact}::text COLLATE "C")"""
    return f"nullif(regexp_replace({text}, '^(-?[0-9]+)[.]0*$', '\\1'), '')"


def _summarised(
    columns: list[Column], key: str | None, table: Table, request: Request, block: bytes
) -> Summaries:
    types = {"id": pa.binary()} | dict.fromkeys(_FACTS, pa.float64()) | {"points": pa.string()}
    types |= {str(n): _TYPES.get(column.type, pa.binary()) for n, column in enumerate(columns)}
    found = csv.read_csv(
        pa.BufferReader(block),
        csv.ReadOptions(column_names=list(types), block_size=len(block) + 1, use_threads=False),
        csv.ParseOptions(newlines_in_values=True),
        csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
    )
    values = {c.name: _decoded(found[str(n)]) for n, c in enumerate(columns)}

    def numbers(*names: str) -> Any:
        return np.column_stack([found[name].to_numpy() for name in names])

    srids, which = np.unique(numbers("srid")[:, 0], return_inverse=True)
    facts = {
        "id": meaning.as_ids(values[key]) if key else meaning.as_text(_decoded(found["id"])),
        "file": pa.nulls(len(found), pa.string()),
        "position": np.full(len(found), -1),
        "crs": np.array([*_crs_numbers(srids, table)])[which],
        "bounds": numbers("xmin", "ymin", "xmax", "ymax"),
        "chord": numbers("east", "north"),
        "height": found["height"].to_numpy(),
        **{n: found[n].fill_null(0).to_numpy() for n in ("dimension", "size", "vertices", "parts")},
    }
    if request.frame:
        import shapely

        shapes = shapely.from_wkb(found["points"].to_numpy(zero_copy_only=False))
        known = (n for n, srid in enumerate(srids) if not np.isnan(srid))
        by_crs = [(table.crs_of(int(srids[n])), np.flatnonzero(which == n)) for n in known]
        facts["framed"] = summary_table.framed(shapes.take, by_crs, request.frame, len(found))
    return summary_table.of_facts(facts, values, key, request)


def _decoded(column: Any) -> Any:
    """Text is read as bytes, since a database without an encoding may have any."""
    if not pa.types.is_binary((column := column.combine_chunks()).type):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:
        texts = (
            v if v is None else v.decode(errors="backslashreplace") for v in column.to_pylist()
        )
        return pa.array(texts, pa.string())


def _crs_numbers(srids: Any, table: Table) -> Iterator[int]:
    """The scan has looked each of them up already, so this asks the database nothing."""
    for srid in srids.tolist():
        yield 0 if np.isnan(srid) else summary_table.crs_number(table.crs_of(int(srid)))
