"""Gathers the records of a JSON or XML format into chunks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from spatial_health.common import marks
from spatial_health.common.names import ID_COLUMNS
from spatial_health.geo.arrays import Indices
from spatial_health.geo.chunk import Chunk, Columns
from spatial_health.model.places import Crs
from spatial_health.sources import CHUNK_BYTES, MAX_CHUNK_ROWS
from spatial_health.sources.attributes import Original, exact, originals, record_batch, screened
from spatial_health.sources.paging import Page
from spatial_health.sources.reading import Reading, does_not_open, find_name, require_column

Record = tuple[bytes | str | None, Crs, Any, dict[str, Any]]
"""(geometry, CRS, id, attributes).

The geometry is WKB, or text in the file's own format that is parsed a chunk at a time.
"""
Build = Callable[[list[str]], list[bytes]]

# Rows that each have different keys would otherwise make a huge table of nulls.
_MAX_CHUNK_CELLS = 2 << 20
_MOST_NAMES = 5000


class _Attributes(dict[str, Any]):
    hidden: dict[str, tuple[str, Any]]
    """Values shadowed by a duplicate name: fallback name -> (original name, value)."""


class Trimmed(str):
    """Trimmed text that remembers its original form."""

    stored: str


def with_own(
    own: dict[str, Any], properties: dict[str, Any], spare: str = "{}_1"
) -> dict[str, Any]:
    """Add the fields that the format gives every feature, such as its id, to its properties.

    A field that a property shadows goes to `hidden`, under the name `spare.format(name)`.
    """
    if own.keys().isdisjoint(properties):
        return own | properties
    attributes = _Attributes(own | properties)
    attributes.hidden = {spare.format(n): (n, value) for n, value in own.items() if n in properties}
    return attributes


def with_own_id(own_id: Any, properties: dict[str, Any]) -> dict[str, Any]:
    return with_own({"id": own_id}, properties, "feature_{}")


def numbered(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """A dict of all the values. The last `use` keeps its name, and the first is `use_1`."""
    found = dict(pairs)
    if len(found) < len(pairs):
        counts = Counter(name for name, _ in pairs)
        seen = Counter[str]()
        for name, value in pairs:
            seen[name] += 1
            if seen[name] < counts[name]:
                free = f"{name}_{seen[name]}"
                while free in found:
                    free += "_"
                found[free] = value
    return found


class BrokenText(Exception):
    """The file stops being valid JSON or XML at this point."""

    def __init__(self, where: str, *, cut_short: bool) -> None:
        super().__init__(where)
        self.cut_short = cut_short


def id_among(reading: Reading, attributes: dict[str, Any]) -> Any:
    """A record's id, if it has one."""
    if wanted := reading.options.id_column:
        return attributes.get(find_name(wanted, list(attributes)) or "")
    folded = {name.lower(): value for name, value in attributes.items()}
    return next((folded[name] for name in ID_COLUMNS if name in folded), None)


def note_page(
    reading: Reading,
    rows: int,
    first: Record | None,
    *,
    matched: int | None,
    returned: int | None,
    more_follow: bool,
) -> None:
    """Record a reply of `rows` rows. The keyword arguments are what it says of itself."""
    # Without an id, the first rows of distinct pages may be equal.
    key = hash((first[0], repr(first[1:]))) if first and first[2] is not None else None
    reading.pages.append(
        Page(file=reading.name, rows=rows, matched=matched, more_follow=more_follow, first_row=key)
    )
    if returned and rows < returned:
        reading.damaged(f"has {rows:,} of the {returned:,} rows that it declares")


def chunks(
    reading: Reading, records: Iterable[Record], build: Build | None = None
) -> Iterator[Chunk]:
    """`build` turns the geometries that are text into WKB."""
    rows: list[Record] = []
    names: dict[str, Any] = {}
    size, broken, named = 0, None, False
    first_names: dict[str, Any] = {}
    try:
        for record in records:
            geometry, crs, row_id, attributes = record
            named = named or row_id is not None
            if not named and reading.options.id_column and len(first_names) < _MOST_NAMES:
                first_names |= attributes
            if rows and (
                (crs is not rows[0][1] and crs != rows[0][1])
                or size > CHUNK_BYTES // 4  # parsed text takes far more memory
                or len(rows) >= MAX_CHUNK_ROWS
                or len(rows) * len(names) > _MAX_CHUNK_CELLS
            ):
                yield _chunk(reading, rows, names, build)
                rows, names, size = [], {}, 0
            rows.append(record)
            names |= attributes
            size += len(geometry or b"")
    except BrokenText as error:
        broken = error
    if rows:
        yield _chunk(reading, rows, names, build)
    if reading.options.id_column and reading.rows_read and not (named or broken):
        require_column(reading.options.id_column, list(first_names), reading.name)
    if broken and not reading.rows_read:
        raise does_not_open(reading.name, str(broken), cut_short=broken.cut_short)
    if broken:
        reading.damaged(f"breaks off at {broken}")


def _chunk(
    reading: Reading, rows: list[Record], names: Iterable[str], build: Build | None
) -> Chunk:
    geometries, systems, ids, values = zip(*rows, strict=True)
    wkb = np.array(geometries, dtype=object)
    if build and (texts := [i for i, own in enumerate(geometries) if isinstance(own, str)]):
        wkb[texts] = np.array(build(wkb[texts].tolist()), dtype=object)
    columns = ((name, [own.get(name) for own in values]) for name in names)
    wanted = reading.options.attributes
    return Chunk(
        shapes=wkb,
        row=reading.next_rows(len(rows), ids.__getitem__),
        ids=_no_ids if ids.count(None) == len(ids) else None,
        crs=reading.options.or_assumed(systems[0]),
        attributes=screened(record_batch(columns), reading) if wanted else None,
        originals=partial(_originals, reading, values, [*names]) if wanted else None,
    )


def _no_ids(indices: Indices) -> pa.Array:
    return pa.nulls(len(indices), pa.string())


def _originals(
    reading: Reading, values: Sequence[dict[str, Any]], names: list[str], indices: Indices
) -> Columns:
    def column(name: str, own: list[Any]) -> Original:
        return exact(reading, name, [v.stored if type(v) is Trimmed else v for v in own])

    rows = [values[index] for index in indices.tolist()]
    hidden = [getattr(row, "hidden", {}) for row in rows]
    columns = {name: [row.get(name) for row in rows] for name in names}
    found = [column(name, own) for name, own in columns.items()]
    for name, taken in {name: own[name][0] for own in hidden for name in own}.items():
        shadowed = [own[name][1] if name in own else None for own in hidden]
        spare = column(marks.SPARE_NAME + name, shadowed)
        pairs = zip(shadowed, columns[taken], strict=True)
        if all(value is None or repr(value) == repr(other) for value, other in pairs):
            spare = spare._replace(marks={**spare.marks, **marks.REDUNDANT})
        found.append(spare)
    return originals(reading, found)
