"""Tables of numbers inside a state: raw bytes in memory, and compressed text in JSON."""

import base64
import zlib
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

Layout = list[tuple[str, str]]
"""A numpy structured dtype, as (field name, type code) pairs."""


def _compress(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data)).decode()


def _expand(data: bytes | str) -> bytes:
    return zlib.decompress(base64.b64decode(data)) if isinstance(data, str) else data


Packed = Annotated[bytes, BeforeValidator(_expand), PlainSerializer(_compress, when_used="json")]


def pack(table: Any) -> bytes:
    """Byte-shuffle the records (all first bytes, then all second bytes...) to compress better."""
    return bytes(table.view("u1").reshape(len(table), table.itemsize).T.tobytes())


def unpack(data: bytes, layout: Layout) -> Any:
    import numpy as np

    width = np.dtype(layout).itemsize
    return np.frombuffer(np.frombuffer(data, "u1").reshape(width, -1).T.tobytes(), layout)


def table_of(layout: Layout, columns: Sequence[Any]) -> Any:
    import numpy as np

    table = np.zeros(len(columns[0]), layout)
    with np.errstate(over="ignore"):
        for (name, _), values in zip(layout, columns, strict=True):
            table[name] = values
    return table
