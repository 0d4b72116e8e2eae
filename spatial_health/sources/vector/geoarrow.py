"""Arrow columns of any GeoArrow encoding, as chunks of WKB."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from spatial_health.common import arrow, marks
from spatial_health.geo import crs as crs_tools
from spatial_health.geo import native, wkb, wkt
from spatial_health.geo.arrays import Indices, Objects
from spatial_health.geo.chunk import Chunk, Columns
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import Crs
from spatial_health.sources import MAX_CHUNK_ROWS
from spatial_health.sources import reading as limits
from spatial_health.sources.attributes import (
    Original,
    decoded,
    named_batch,
    originals,
    screened,
    without_views,
)
from spatial_health.sources.reading import NotSpatial, Reading, ReadOptions, require_column

_NATIVE = [name.lower() for code, name in wkb.TYPE_NAMES.items() if code <= 6]


@dataclass(frozen=True)
class GeometryColumn:
    name: str
    encoding: str
    crs: Any = None
    """PROJJSON, or any text that PROJ reads."""
    edges: str | None = None
    epoch: float | None = None
    covering: str | None = None
    """The column of its bounding boxes. That is an index, and not an attribute."""
    others: tuple["GeometryColumn", ...] = ()
    """The secondary geometry columns, which are checked as attributes."""

    @property
    def declared_crs(self) -> Crs:
        return crs_tools.from_definition(
            json.dumps(self.crs) if isinstance(self.crs, dict) else self.crs
        )

    @property
    def mark(self) -> dict[bytes, bytes]:
        crs = self.declared_crs
        whole = crs.with_heights or crs.definition
        stated = crs_tools.described(whole, edges=self.edges, epoch=self.epoch)
        return {marks.GEOMETRY: json.dumps(stated).encode()}


def tagged_columns(schema: pa.Schema) -> dict[str, GeometryColumn]:
    """The columns that carry a GeoArrow extension type, whether or not it is registered."""
    columns = {}
    for field in schema:
        tags = field.metadata or {}
        name = tags.get(b"ARROW:extension:name", b"")
        details = tags.get(b"ARROW:extension:metadata")
        if isinstance(field.type, pa.ExtensionType):
            name = field.type.extension_name.encode()
            details = field.type.__arrow_ext_serialize__()
        family, _, encoding = name.decode().partition(".")
        if family in ("geoarrow", "ogc"):
            stated = json.loads(details or b"{}")
            columns[field.name] = GeometryColumn(
                field.name, encoding, stated.get("crs"), stated.get("edges")
            )
    return columns


def choose_column(
    reading: Reading,
    schema: pa.Schema,
    declared: Mapping[str, GeometryColumn],
    primary: str | None = None,
) -> GeometryColumn:
    """The column that the options name, or else the one that the data declares."""
    name = reading.options.geometry_column or primary
    if name is None and len(declared) > 1:
        raise ConfigError(
            f"{reading.name} has several geometry columns {[*declared]}: set geometry_column"
        )
    name = name or next(iter(declared), "geometry" if "geometry" in schema.names else None)
    if name is None:
        raise NotSpatial(
            f"{reading.name} declares no geometry column: name one with geometry_column"
        )
    name = require_column(name, schema.names, reading.name)
    others = tuple(column for column in declared.values() if column.name != name)
    if name in declared:
        return replace(declared[name], others=others)
    kind = str(schema.field(name).type)
    if "binary" not in kind and "string" not in kind:
        raise NotSpatial(f"column {name!r} of {reading.name} is {kind}, not WKB or WKT")
    bare = bare_column(reading.options, name, "wkb" if "binary" in kind else "wkt")
    return replace(bare, others=others)


def bare_column(options: ReadOptions, name: str, encoding: str) -> GeometryColumn:
    """A column that cannot declare a CRS. It takes one from the options, as a CSV does."""
    crs = options.assumed_crs or options.expected_crs
    return GeometryColumn(name, encoding, crs and crs.definition)


def or_empty(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """The batches, or else one without rows, so that a copy still gets the columns."""
    rest = iter(batches)
    if (first := next(rest, None)) is None:
        first = pa.record_batch([pa.nulls(0, field.type) for field in schema], schema=schema)
    yield first
    yield from rest


def chunks(
    reading: Reading,
    batches: Iterable[pa.RecordBatch],
    column: GeometryColumn,
    id_column: str | None,
) -> Iterator[Chunk]:
    for batch in batches:
        for start in range(0, len(batch) or 1, MAX_CHUNK_ROWS):
            yield to_chunk(reading, batch.slice(start, MAX_CHUNK_ROWS), column, id_column)


def to_chunk(
    reading: Reading,
    batch: pa.RecordBatch,
    column: GeometryColumn,
    id_column: str | None,
    row_numbers: str | None = None,
) -> Chunk:
    """`row_numbers` names the first column if it is only a FID, and so not an attribute."""
    names = batch.schema.names
    apart = {
        n: batch.column(names.index(n)) for n in (row_numbers, column.covering) if n and n in names
    }
    others = [i for i, name in enumerate(names) if name != column.name and name not in apart]
    ids = decoded(batch.column(names.index(id_column)), reading) if id_column else None
    attributes = None
    if reading.options.attributes:
        attributes = screened(_tidied(batch.select(others), reading), reading)
    has_geometry = reading.has_geometry
    values = plain(batch.column(column.name)) if has_geometry else pa.nulls(len(batch), pa.binary())
    rows = (values.slice(i, 1) for i in range(len(values)))
    if values.nbytes > limits.MAX_GEOMETRY_BYTES and any(
        row.nbytes > limits.MAX_GEOMETRY_BYTES for row in rows
    ):
        raise limits.too_large(reading.name)
    return Chunk(
        shapes=_to_wkb(values, column.encoding.lower()),
        row=reading.next_rows(len(batch), lambda i: None if ids is None else _text(ids[i])),
        ids=lambda at: pa.nulls(len(at), pa.string()) if ids is None else ids.take(at),
        crs=reading.options.or_assumed(column.declared_crs),
        spherical=column.edges not in (None, "planar"),
        epoch=column.epoch,
        attributes=attributes,
        originals=None if attributes is None else partial(_originals, reading, attributes, column),
        other_columns=apart,
        geometry_column=column.name if has_geometry else None,
        has_geometry=has_geometry,
    )


def _tidied(batch: pa.RecordBatch, reading: Reading) -> pa.RecordBatch:
    """The batch with unique names, decoded text and no view types, which few kernels support."""
    arrays = [decoded(column, reading) for column in batch.columns]
    return named_batch(arrays, batch.schema.names) if arrays else batch


def _originals(
    reading: Reading, attributes: pa.RecordBatch, column: GeometryColumn, indices: Indices
) -> Columns:
    """The attributes, with the secondary geometry columns as marked WKB."""
    found = {
        name: Original(name, arrow.take(values, indices))
        for name, values in zip(attributes.schema.names, attributes.columns, strict=True)
    }
    for other in column.others:
        if other.name in found and (encoding := other.encoding.lower()) in ("wkb", *_NATIVE):
            values = pa.array(_to_wkb(plain(found[other.name].values), encoding), pa.binary())
            found[other.name] = Original(other.name, values, other.mark)
    return originals(reading, list(found.values()))


def plain(values: pa.Array) -> pa.Array:
    """Strip extension and view types, whose size older Arrow cannot compute."""
    return without_views(getattr(values, "storage", values))


def _text(value: pa.Scalar) -> object:
    try:
        return value.as_py()
    except (OverflowError, ValueError):  # a date outside Python's range
        return None


def _to_wkb(array: pa.Array, encoding: str) -> Objects | pa.Array:
    if encoding == "wkt":
        return np.array(wkt.to_wkb(array.to_pylist()), dtype=object)
    if encoding in _NATIVE:
        array = native.to_wkb(array, encoding)
    elif encoding != "wkb":
        raise ConfigError(f"the geometry encoding {encoding!r} is not supported: write it as WKB")
    is_bytes = array.type in (pa.binary(), pa.large_binary())
    return array if is_bytes else array.to_numpy(zero_copy_only=False)
