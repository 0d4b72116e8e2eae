"""Packs GeoArrow's native coordinates into WKB.

They are not built into shapely geometries, which would close an unclosed ring without a word.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spatial_health.sources.geometry import wkb


def to_wkb(array: pa.Array, code: int) -> pa.Array:
    """`code` is the WKB type. Only x and y are kept."""
    return pc.if_else(array.is_valid(), _encode(array, code), None)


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
