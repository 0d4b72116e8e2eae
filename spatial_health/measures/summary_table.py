"""The table of row summaries: how it is made, sampled and stored.

| column | what it is |
|---|---|
| `id`, `file`, `position` | how to find the row again. `id` is null where its position stands for it |
| `crs`, `x`, `y` | the centre of its box. NaN if it has no place on Earth |
| `reach` | from there to the box's corner |
| `dimension`, `size` | 1 with a length, 2 with an area, else 0 |
| `vertices`, `parts` | 0 for curves and collections, which engines measure differently |
| `direction` | of a line, from its start to its end, from 1 to 255. 0 if it has none |
| `height` | halfway between its least and greatest Z, or NaN |
| `decimals` | how many it takes to write the corner of its box |
| `values` | a hash of all its values but the id |
| `column NAME` | a hash of that value, or 0 for a blank. Once stored it is one byte |
| `framed x N`, `framed y N` | the centre of its box in the earlier rows' CRS. Not stored |
"""

import io
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from spatial_health.common import hashing
from spatial_health.common.names import find_column
from spatial_health.geo.arrays import Floats, Indices, Mask, centres_of
from spatial_health.measures import distinct, meaning
from spatial_health.measures.base import Request
from spatial_health.measures.places import needs_framing
from spatial_health.measures.summaries import Summaries
from spatial_health.model.places import Crs

COLUMN, _FRAMED = "column ", "framed "
FINE_DECIMALS = 5
"""Stands for that many or more."""
# Without an id, rows are drawn by cells of 2^-12 units, whose edges no round number lies on.
CELLS_IN_A_UNIT, CELL_OFFSET, CELL_SPREAD = 4096, 0.37, 1009
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "file": pa.dictionary(pa.int32(), pa.string()),
        "position": pa.int64(),
        "crs": pa.uint32(),
        "x": pa.float64(),
        "y": pa.float64(),
        "reach": pa.float32(),
        "dimension": pa.uint8(),
        "size": pa.float32(),
        "vertices": pa.uint32(),
        "parts": pa.uint32(),
        "direction": pa.uint8(),
        "height": pa.float32(),
        "decimals": pa.int8(),
        "values": pa.uint64(),
    }
)


def crs_number(crs: Crs) -> int:
    """Stands for a CRS in the table. The profile's groups have the CRS itself."""
    return zlib.crc32(crs.label.encode(errors="replace"))


def of_rows(rows: Any, request: Request) -> Summaries:
    """`rows` is a `Rows`."""
    if not len(rows):
        return Summaries()
    key, first = find_column(request.id_column, list(rows.columns)), rows.chunk.row(0)
    ids = meaning.as_ids(rows.columns[key]) if key else None
    request = request if key or rows.chunk.has_geometry else request.of_every_row
    # The batch has at least the rows so far, so a higher hash could not stay in its sample.
    rate = min(1, request.most_rows / max(request.rows_known, first.position + len(rows)))
    at = np.flatnonzero(_draws(ids, *rows.centres.T) < rate * 2**32) if rate < 1 else rows.indices
    systems = np.zeros(len(rows), dtype=np.uint32)
    for crs, indices in rows.by_crs.items():
        systems[indices] = crs_number(crs)
    codes, bounds = rows.codes[at], rows.bounds.take(at, axis=0)
    bounds[~rows.located[at]] = np.nan
    facts = {
        "id": ids.take(at) if ids is not None else meaning.as_ids(rows.labels(at)),
        "file": pa.repeat(pa.scalar(first.file, pa.string()), len(at)),
        "position": first.position + at,
        "crs": systems[at],
        "bounds": bounds,
        "dimension": np.where((codes > 0) & (codes <= 6), (codes - 1) % 3, 0),
        "size": rows.sizes[at],
        "vertices": rows.vertices[at],
        **rows.shapes_at(at),
    }
    if request.frame:
        own = ((crs, some[rows.vertices[some] > 1]) for crs, some in rows.by_crs.items())
        centres = framed(rows.geometries_at, own, request.frame, len(rows))
        facts["framed"] = None if centres is None else centres[at]
    compared = [name for name in rows.attribute_names if name not in rows.chunk.generated_columns]
    compared = [*filter(request.summarises, compared)]
    columns = {name: rows.columns[name] for name in [*compared, *filter(None, [key])]}
    columns = {name: column.take(at) for name, column in columns.items()} if rate < 1 else columns
    return of_facts(facts, columns, key, request).changed(
        rows=len(rows), most_rows=request.most_rows, drawn=rate
    )


def framed(
    shapes_at: Callable[[Indices], Any],
    by_crs: Iterable[tuple[Crs, Indices]],
    frame: Crs,
    rows: int,
) -> Floats | None:
    """The centre that each row's box has in `frame`, if any row is in another CRS.

    A box does not turn with its shape, so transforming its centre would be off by a part of its size.
    """
    found = None
    for crs, own in (pair for pair in by_crs if needs_framing(pair[0], frame)):
        import shapely

        from spatial_health.geo.nearby import converted

        points, row = shapely.get_coordinates(shapes_at(own), return_index=True)
        found = np.full((rows, 2), np.nan) if found is None else found
        if len(row):
            points, starts = converted(points, crs, frame), np.flatnonzero(np.diff(row, prepend=-1))
            corners = [extreme.reduceat(points, starts) for extreme in (np.minimum, np.maximum)]
            found[own[row[starts]]] = centres_of(np.hstack(corners))
    return found


def framed_names(frame: Crs) -> list[str]:
    return [f"{_FRAMED}{axis} {crs_number(frame)}" for axis in "xy"]


def _numpy_type(kind: pa.DataType) -> Any:
    """Not `to_pandas_dtype`, which imports pandas up to pyarrow 25."""
    return np.dtype({"float": "float32"}.get(str(kind), str(kind)))


def of_facts(
    facts: Mapping[str, Any], columns: Mapping[str, Any], key: str | None, request: Request
) -> Summaries:
    """Of rows whose shapes have been measured, by a kernel or in the database."""
    meanings = {name: meaning.of(column) for name, column in columns.items()}
    bounds, rows = facts["bounds"], len(facts["bounds"])
    with np.errstate(all="ignore"):
        centres = centres_of(bounds)
        derived = {
            "x": centres[:, 0],
            "y": centres[:, 1],
            "reach": np.nan_to_num(np.hypot(*(bounds[:, n + 2] - centres[:, n] for n in (0, 1)))),
            "size": np.where(facts["size"] < 1e30, facts["size"], 0),
            "direction": _directions(*facts["chord"].T),
            "decimals": _decimals(bounds[:, :2].T.copy()),
            "values": row_hashes({n: m.hashes for n, m in meanings.items() if n != key}, rows),
        }
        arrays = {
            field.name: values.cast(field.type)
            if isinstance(values := {**facts, **derived}[field.name], pa.Array)
            else pa.array(values.astype(_numpy_type(field.type), copy=False))
            for field in _SCHEMA
        }
    if request.frame and (others := facts.get("framed")) is not None:
        arrays |= dict(zip(framed_names(request.frame), map(pa.array, others.T), strict=True))
    kept = meanings if request.with_values else {}
    return Summaries(
        id_column=key,
        values={
            name: (distinct.of(hashing.plain(columns[name]), own),) for name, own in kept.items()
        },
        parts=(pa.table(arrays | {COLUMN + name: m.hashes for name, m in meanings.items()}),),
    )


def row_hashes(columns: Mapping[str, Any], rows: int) -> NDArray[np.uint64]:
    """The order of the columns does not matter, and a blank is like a column that is not there.

    One half is a sum of the columns' terms, and the other a sum with a weight for each column. So
    where only one column differs, the two differences tell which it is.
    """
    sums = np.zeros((rows, 2), dtype=np.uint32)
    for name, hashes in columns.items():
        sums[:, 0] += (own := term(name, hashes))
        sums[:, 1] += own * weight(name)
    return sums.view(np.uint64)[:, 0]


def weight(column: str) -> np.uint32:
    return np.uint32(zlib.crc32(column.encode(errors="replace")) | 1)


def term(column: str, hashes: Any) -> NDArray[np.uint32]:
    mixed = hashing.mixed(hashes + (np.uint64(weight(column)) << np.uint64(32)))
    return np.asarray(mixed.astype(np.uint32) * (hashes > 0))


def shortened(hashes: Any, salts: Any) -> NDArray[np.uint8]:
    """One byte, which differs from row to row for one value, and so tells little of it."""
    short = 1 + hashing.mixed(hashes + salts) % np.uint64(255)
    return np.asarray(short.astype(np.uint8) * (hashes > 0))


def salts(table: Any) -> NDArray[np.uint64]:
    return salted(table["values"].to_numpy(), table["x"].to_numpy())


def salted(values: Any, x: Floats) -> NDArray[np.uint64]:
    return np.asarray(values + hashing.mixed(x))


def _directions(east: Floats, north: Floats) -> NDArray[np.uint8]:
    found, at = np.zeros(len(east), np.uint8), np.flatnonzero(np.abs(east) + np.abs(north) > 0)
    found[at] = 1 + np.round(np.arctan2(north[at], east[at]) / (2 * np.pi) * 255) % 255
    return found


def _decimals(corners: Floats) -> Any:
    """`corners` are by axis. Negative for whole tens, hundreds and thousands."""
    found, at = np.full(corners.shape[1], FINE_DECIMALS), np.arange(corners.shape[1])
    for decimals in range(FINE_DECIMALS - 1, -4, -1):
        off = np.abs(np.round(corners, decimals) - corners) - 1e-14 * np.abs(corners)
        on_grid = np.flatnonzero(np.maximum(*off) < 1e-10)
        at, corners = at[on_grid], corners.take(on_grid, axis=1)
        found[at] = decimals
    return found


def _draws(ids: Any, x: Floats, y: Floats) -> NDArray[np.uint32]:
    """sql/postgis/summaries.sql has the same."""
    if ids is not None and not ids.null_count:
        return np.asarray(hashing.of_texts(ids))
    by_place = np.floor(x * CELLS_IN_A_UNIT + CELL_OFFSET) * CELL_SPREAD
    by_place += np.floor(y * CELLS_IN_A_UNIT + CELL_OFFSET)
    draws = hashing.of_integers(np.nan_to_num(by_place).astype(np.int64))
    return draws if ids is None else np.where(hashing.valid(ids), hashing.of_texts(ids), draws)


def drawn(table: Any, rate: float, *, keyed: bool) -> Mask:
    """Which rows a sample of this rate has."""
    ids = table["id"].combine_chunks() if keyed else None
    return _draws(ids, table["x"].to_numpy(), table["y"].to_numpy()) < rate * 2**32


def thinned(table: Any, rate: float, *, keyed: bool) -> Any:
    return table if rate == 1 else table.filter(drawn(table, rate, keyed=keyed))


def joined(parts: Sequence[Any]) -> Any:
    """Records of JSON may lack a column that others have."""
    parts = [PackedTable(part).whole() if isinstance(part, bytes) else part for part in parts]
    whole = pa.concat_tables(parts or [_SCHEMA.empty_table()], promote_options="default")
    own = [name for name in whole.column_names if name.startswith(COLUMN)]
    facts = [name for name in whole.column_names if name not in own]
    return pa.table({name: whole[name] for name in facts} | {n: whole[n].fill_null(0) for n in own})


def packed(table: Any) -> bytes:
    """As the ledger keeps it: in Parquet, with one byte for each column of a row."""
    import pyarrow.parquet as pq

    own = salts(table)
    table = table.drop_columns([name for name in table.column_names if name.startswith(_FRAMED)])
    for number, field in enumerate(table.schema):
        if field.name.startswith(COLUMN) and field.type != pa.uint8():
            short = shortened(table[number].to_numpy(), own)
            table = table.set_column(number, field.name, pa.array(short))
    floats = dict.fromkeys(("x", "y", "reach", "size", "height"), "BYTE_STREAM_SPLIT")
    encodings = floats | {"id": "DELTA_BYTE_ARRAY", "position": "DELTA_BINARY_PACKED"}
    pq.write_table(
        table,
        file := io.BytesIO(),
        compression="zstd",
        column_encoding=encodings,
        use_dictionary=[name for name in table.column_names if name not in (*encodings, "values")],
        write_statistics=False,
    )
    return file.getvalue()


class PackedTable:
    """What `packed` has made, with as much of an Arrow table as is needed to read a column."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.column_names: list[str] = self._file().schema_arrow.names

    def _file(self) -> Any:
        import pyarrow.parquet as pq

        return pq.ParquetFile(pa.BufferReader(self._data), pre_buffer=False)

    def __getitem__(self, name: str) -> Any:
        # By number, since a name with a dot would be read as a path.
        return self._file().reader.read_column(self.column_names.index(name))

    def whole(self) -> Any:
        return self._file().read()
