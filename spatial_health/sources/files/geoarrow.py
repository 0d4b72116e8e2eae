"""Arrow columns of any GeoArrow encoding, as chunks of WKB.

Native coordinates are packed into WKB, not built into shapely geometries: shapely would close an
unclosed ring without a word.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spatial_health import crs as crs_tools
from spatial_health.errors import CouldNotCheck
from spatial_health.profile import Crs
from spatial_health.sources.files.base import NotSpatial, Reading, require_column
from spatial_health.sources.geometry import wkb, wkt
from spatial_health.sources.geometry.judging import Chunk

_NATIVE = {name.lower(): code for code, name in wkb.TYPE_NAMES.items() if code <= 6}


@dataclass(frozen=True)
class GeometryColumn:
    name: str
    encoding: str
    crs: Any = None
    """PROJJSON, or any text that PROJ reads."""
    edges: str | None = None

    @property
    def declared_crs(self) -> Crs:
        return crs_tools.from_definition(
            json.dumps(self.crs) if isinstance(self.crs, dict) else self.crs
        )


def tagged_columns(schema: pa.Schema) -> dict[str, GeometryColumn]:
    """The columns that carry a GeoArrow extension type, whether or not it is registered."""
    columns = {}
    for field in schema:
        tags = field.metadata or {}
        name, details = (
            tags.get(b"ARROW:extension:name", b""),
            tags.get(b"ARROW:extension:metadata"),
        )
        if isinstance(field.type, pa.ExtensionType):
            name, details = field.type.extension_name.encode(), field.type.__arrow_ext_serialize__()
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
        raise NotSpatial(
            f"{reading.name} has several geometry columns {[*declared]}: set geometry_column"
        )
    name = name or next(iter(declared), "geometry" if "geometry" in schema.names else None)
    if name is None:
        raise NotSpatial(
            f"{reading.name} declares no geometry column: name one with geometry_column"
        )
    name = require_column(name, schema.names, reading.name)
    if name in declared:
        return declared[name]
    kind = str(schema.field(name).type)
    if "binary" not in kind and "string" not in kind:
        raise NotSpatial(f"column {name!r} of {reading.name} is {kind}, not WKB or WKT")
    return GeometryColumn(name, "wkb" if "binary" in kind else "wkt")


def to_chunk(
    reading: Reading, batch: pa.RecordBatch, column: GeometryColumn, id_column: str | None
) -> Chunk:
    ids = batch.column(id_column) if id_column else None
    return Chunk(
        wkb=to_wkb(batch.column(column.name), column.encoding.lower()),
        row=reading.next_rows(len(batch), lambda i: None if ids is None else _text(ids[i])),
        crs=reading.options.or_assumed(column.declared_crs),
        spherical=column.edges not in (None, "planar"),
    )


def _text(value: pa.Scalar) -> object:
    if value.is_valid and pa.types.is_string(value.type):  # a DBF's text is often not UTF-8
        return value.as_buffer().to_pybytes().decode(errors="replace")
    return value.as_py()


def to_wkb(array: pa.Array, encoding: str) -> NDArray[np.object_]:
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if encoding == "wkt":
        return np.array(wkt.to_wkb(array.to_pylist()), dtype=object)
    if encoding in _NATIVE:
        array = pc.if_else(array.is_valid(), _encode(array, _NATIVE[encoding]), None)
    elif encoding != "wkb":
        raise CouldNotCheck(f"the geometry encoding {encoding!r} is not supported: write it as WKB")
    values: NDArray[np.object_] = array.to_numpy(zero_copy_only=False)
    return values


def _encode(array: pa.Array, code: int) -> pa.Array:
    return _concatenate(pa.scalar(wkb.header(code)), _body(array, code))


def _body(array: pa.Array, code: int) -> pa.Array:
    if code == 1:
        return _as_binary(_xy(array))
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    members = array.flatten()
    packed = _encode(members, code - 3) if code > 3 else _body(members, code - 1)
    offsets = pa.array(np.concatenate([[0], np.cumsum(lengths)]), pa.int32())
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets, packed), pa.scalar(b""))
    return _concatenate(_as_binary(lengths.astype("<u4")[:, np.newaxis]), joined)


def _xy(points: pa.Array) -> NDArray[np.float64]:
    if pa.types.is_struct(points.type):
        axes = points.flatten()[:2]
    else:
        size = points.type.list_size
        values = points.values.slice(points.offset * size, len(points) * size)
        axes = [values[0::size], values[1::size]]
    return np.column_stack([axis.to_numpy(zero_copy_only=False) for axis in axes]).astype("<f8")


def _as_binary(table: NDArray[Any]) -> pa.Array:
    """Each row's bytes as one value."""
    kind = pa.binary(table.shape[1] * table.itemsize)
    return pa.Array.from_buffers(kind, len(table), [None, pa.py_buffer(table.tobytes())]).cast(
        pa.binary()
    )


def _concatenate(left: Any, right: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(left, right, pa.scalar(b""))
