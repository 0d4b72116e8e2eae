"""Writes attributes into a GeoPackage, and proves that they read back as they went in."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyogrio

from spatial_health.remedies.repair_attributes import MIXED, Attributes, as_json

_NATIVE_TYPES = (
    pa.types.is_boolean,
    pa.types.is_signed_integer,
    pa.types.is_float32,
    pa.types.is_float64,
    pa.types.is_date32,
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_binary,
    pa.types.is_large_binary,
)


class GeoPackageCopy:
    """Raises ValueError, with the reason, for attributes that a GeoPackage cannot keep."""

    def __init__(self, attributes: Attributes) -> None:
        self._attributes = attributes
        self._names: list[str] = []
        self._no_type_fits: set[str] = set()
        self.as_text: set[str] = set()
        """The columns whose values are kept as text, for want of a type."""
        for batch in attributes:
            self._names = batch.schema.names
            for field, column in zip(batch.schema, batch.columns, strict=True):
                _require_utf8(field.name, column)
                if _natively(column) is None:
                    self._no_type_fits.add(field.name)
                if field.name in self._no_type_fits or field.metadata == MIXED:
                    self.as_text.add(field.name)
        seen: dict[bytes, str] = {}
        for name in self._names:
            if (folded := name.encode().lower()) in seen:
                raise ValueError(
                    f"a GeoPackage cannot have both {seen[folded]!r} and {name!r}: rename one"
                )
            seen[folded] = name

    def write(self, path: Path, geometries: Iterator[bytes | None], **layer: Any) -> int:
        """Gives the number of rows."""
        geometry, keeps_ids = self._unused("geom"), self._attributes.first_is_row_id
        written = 0
        for batch in self._batches():
            values = pa.array([next(geometries, None) for _ in range(len(batch))], pa.binary())
            pyogrio.write_arrow(
                pa.table(
                    [*batch.columns, values], batch.schema.append(pa.field(geometry, values.type))
                ),
                path,
                geometry_name=geometry,
                geometry_type="Unknown",
                append=path.exists(),
                GEOMETRY_NAME=geometry,
                FID=self._names[0] if keeps_ids else self._unused("fid"),
                **layer,
            )
            written += len(batch)
        if written:
            self._require_the_same(path)
        return written

    def _unused(self, name: str) -> str:
        while name in map(str.lower, self._names):
            name += "_"
        return name

    def _batches(self) -> Iterator[pa.RecordBatch]:
        for batch in self._attributes:
            for i, field in enumerate(batch.schema):
                column = batch.column(i)
                column = _text(column) if field.name in self._no_type_fits else _natively(column)
                gdal = {k: v for k, v in (field.metadata or {}).items() if k.startswith(b"GDAL:")}
                batch = batch.set_column(i, pa.field(field.name, column.type, True, gdal), column)
            yield batch

    def _require_the_same(self, path: Path) -> None:
        fields: dict[str, pa.Field] = {}
        went_in = _digests(self._batches(), fields)
        with pyogrio.open_arrow(
            path, return_fids=True, read_geometry=False, datetime_as_string=True, use_pyarrow=True
        ) as (_, batches):
            came_out = _digests(batches, fields)
        for name, digest in went_in.items():
            if came_out.get(name) != digest:
                raise ValueError(f"a GeoPackage would change the values of {name!r}")


def _require_utf8(name: str, column: pa.Array) -> None:
    try:
        column.validate(full=True)
    except pa.ArrowInvalid:
        raise UnicodeError(f"in column {name!r}") from None


def _natively(column: pa.Array) -> Any:
    """The same values in a type that a GeoPackage has, or None if there is none."""
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if isinstance(column, pa.DictionaryArray):
        column = column.dictionary_decode()
    kind = column.type
    try:
        if pa.types.is_unsigned_integer(kind):
            return column.cast(pa.int64())
        if pa.types.is_timestamp(kind) and kind.tz in (None, "UTC"):
            return column.cast(pa.timestamp("ms", kind.tz))
    except pa.ArrowInvalid:  # a digit would be lost
        return None
    if pa.types.is_fixed_size_binary(kind):
        return column.cast(pa.binary())
    return column if any(is_native(kind) for is_native in _NATIVE_TYPES) else None


def _text(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type):
        return pa.array(map(as_json, column.to_pylist()), pa.string())
    if pa.types.is_duration(column.type):  # a cast would leave out the unit
        counts = column.cast(pa.int64()).to_pylist()
        return pa.array(
            [n if n is None else f"{n} {column.type.unit}" for n in counts], pa.string()
        )
    return column.cast(pa.string())


def _digests(batches: Iterable[pa.RecordBatch], fields: dict[str, pa.Field]) -> dict[str, bytes]:
    """A hash of each column's values. It is read as in `fields`, which gains the new columns."""
    hashes: dict[str, Any] = defaultdict(sha256)
    for batch in batches:
        for own_field, column in zip(batch.schema, batch.columns, strict=True):
            field = fields.setdefault(own_field.name, own_field)
            is_time = (field.metadata or {}).get(b"GDAL:OGR:type") == b"DateTime"
            values = column.cast(field.type).to_pylist()
            hashes[field.name].update("".join(_spelt(v, is_time) for v in values).encode())
    return {name: digest.digest() for name, digest in hashes.items()}


def _spelt(value: object, is_time: bool) -> str:
    """The same for two ways to write one value."""
    if isinstance(value, float):  # SQLite has no NaN and no negative zero
        value = None if math.isnan(value) else value + 0.0
    elif is_time and isinstance(value, str):
        value = datetime.fromisoformat(value).isoformat()
    return f"{value!r},"
