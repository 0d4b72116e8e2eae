"""Writes GeoParquet, in the lowest version that supports the geometries."""

import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from spatial_health.common import marks
from spatial_health.editions.columns import CannotKeep
from spatial_health.geo.wkb import TYPE_NAMES


class _Wkb(pa.ExtensionType):  # type: ignore[misc]
    """Makes Arrow write Parquet's native geometry type. Not registered, since that would affect reads."""

    def __init__(self, metadata: bytes) -> None:
        self._metadata = metadata
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self) -> bytes:
        return self._metadata

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: pa.DataType, serialized: bytes) -> "_Wkb":
        return cls(serialized)


def write(
    path: Path,
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    *,
    geometries: Mapping[str, dict[str, Any]],
    type_codes: Collection[int],
) -> None:
    """`geometries` has the `crs`, `edges` and `epoch` of each WKB column. The last column is primary."""
    for code in sorted(code % 1000 for code in type_codes if code % 1000 > 7):
        raise CannotKeep(f"GeoParquet cannot have a {TYPE_NAMES[code]}: write .gpkg")
    has_m = any(code >= 2000 for code in type_codes)
    for name, stated in geometries.items() if has_m else ():
        native = {key: stated[key] for key in ("crs", "edges") if stated.get(key)}
        kind = _Wkb(json.dumps(native).encode())
        schema = schema.set(schema.get_field_index(name), pa.field(name, kind))
    geo = {
        "version": "2.0.0" if has_m else "1.1.0",
        "primary_column": schema.names[-1],
        "columns": {
            name: {"encoding": "WKB", "geometry_types": [], **stated}
            for name, stated in geometries.items()
        },
    }
    metadata = {"geo": json.dumps(geo), "description": marks.WRITTEN}
    with pq.ParquetWriter(path, schema.with_metadata(metadata)) as writer:
        for batch in batches:
            writer.write_batch(batch.cast(schema) if has_m else batch)
