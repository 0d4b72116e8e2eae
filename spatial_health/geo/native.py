"""Converts between WKB and GeoArrow's nested lists of coordinates."""

from types import SimpleNamespace

import pyarrow as pa

_GEOARROW_WKB = 100_001  # its number among the types of geoarrow-c


def to_wkb(array: pa.Array, encoding: str) -> pa.Array:
    """Avoids shapely, which would silently close an unclosed ring."""
    return _converted(array.cast(_with_plain_lists(array.type)), encoding, _GEOARROW_WKB)


def from_wkb(array: pa.Array, code: int) -> pa.Array:
    """Valid WKB as nested lists of x and y. `code` is that of a Multi type, which all rows fit."""
    return _converted(array.cast(pa.binary()), "wkb", int(code))


def _converted(array: pa.Array, encoding: str, code: int) -> pa.Array:
    # Not geoarrow-pyarrow: importing it changes how the whole process reads Arrow data.
    from geoarrow.c import ScalarFunction

    field = pa.field("", array.type, metadata={"ARROW:extension:name": f"geoarrow.{encoding}"})
    capsules = field.__arrow_c_schema__(), array.__arrow_c_array__()[1]
    tagged = SimpleNamespace(__arrow_c_array__=lambda *_, **__: capsules)
    converted = pa.array(ScalarFunction("as_geoarrow", type=code)(tagged))
    return getattr(converted, "storage", converted)


def _with_plain_lists(kind: pa.DataType) -> pa.DataType:
    """The library does not take the large lists that Polars writes."""
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    return pa.list_(_with_plain_lists(kind.value_type)) if is_list else kind
