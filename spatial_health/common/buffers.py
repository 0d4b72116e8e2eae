"""Vectorised access to variable-length values stored in one contiguous buffer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]


def as_bytes(array: Any) -> tuple[Bytes, NDArray[np.int64]]:
    """The data buffer and the offsets of an Arrow array of text or bytes."""
    if not len(array):
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    if str(array.type).endswith("_view"):
        array = array.cast("large_binary")
    _, offsets, data = array.buffers()
    layout = np.dtype(np.int64 if str(array.type).startswith("large") else np.int32)
    edges = np.frombuffer(offsets, layout, len(array) + 1, layout.itemsize * array.offset)
    own = np.frombuffer(data or b"", np.uint8)[edges[0] : edges[-1]]
    return own, edges - np.int64(edges[0])


def pieces(data: Bytes, starts: Any, length: int) -> Bytes:
    """A row of `length` bytes from each of `starts`."""
    from_each_byte: Any = np.ndarray(len(data) - length + 1, f"V{length}", data, strides=(1,))
    return np.asarray(from_each_byte[starts].view(np.uint8).reshape(-1, length))
