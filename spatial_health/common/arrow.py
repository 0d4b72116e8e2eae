"""Helpers for Arrow columns. pyarrow is imported only where needed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def plain(column: Any) -> Any:
    """An Arrow column without its extension type or its dictionary."""
    column = getattr(column, "storage", column)
    return plain(column.dictionary_decode()) if hasattr(column, "dictionary_decode") else column


def take(column: Any, rows: NDArray[np.intp]) -> Any:
    """Like `column.take`, but consecutive rows are a slice, which copies nothing."""
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
        return column.slice(rows[0], len(rows))
    return column.take(rows)


def is_text(column: Any) -> bool:
    return str(column.type).removeprefix("large_").removesuffix("_view") in ("string", "binary")


def valid(column: Any) -> NDArray[np.bool_]:
    if column.null_count in (0, len(column)):
        return np.full(len(column), not column.null_count)
    bits = np.unpackbits(np.frombuffer(column.buffers()[0], np.uint8), bitorder="little")
    return bits[column.offset : column.offset + len(column)].astype(bool)


def null_if_empty(texts: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    filled = pc.binary_length(texts).cast(pa.bool_())
    nulls = pa.scalar(None, texts.type)
    return pc.if_else(filled, texts, nulls) if filled.false_count else texts


def numbers_in(column: Any) -> Any:
    """A numpy view of an Arrow column of numbers, times or booleans. None for other types."""
    import pyarrow as pa

    kind = (column := column.cast(pa.int8()) if column.type == pa.bool_() else column).type
    if not pa.types.is_primitive(kind) or kind == pa.null() or kind.bit_width > 64:
        return None
    layout = f"{'f' if pa.types.is_floating(kind) else 'i'}{kind.bit_width // 8}"
    return np.frombuffer(column.buffers()[1], layout, column.offset + len(column))[column.offset :]
