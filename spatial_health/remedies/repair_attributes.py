"""A file's attributes, exactly as it has them.

The gate's own readers tidy them: they trim cells, and replace bytes that are not UTF-8.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio

from spatial_health.sources import CHUNK_BYTES, MAX_CHUNK_ROWS
from spatial_health.sources.reading import Reading
from spatial_health.sources.vector import geojson

# Marks a column whose values had no one type, and are given as JSON.
MIXED = {b"spatial_health": b"mixed"}


@dataclass(frozen=True)
class Attributes:
    """Every column but the geometry, in batches. It can be read more than once."""

    reading: Reading

    @property
    def first_is_row_id(self) -> bool:
        """Only the formats with layers store their rows' ids."""
        return self.reading.format == "vector.gdal" and self.reading.layer is not None

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        kind = self.reading.format
        if kind not in ("vector.parquet", "vector.geojson"):
            # Named, so that GDAL does not pick a driver by content.
            yield from self._through_gdal("CSV:" if kind == "vector.delimited" else "")
            return
        with _on_disk(self.reading) as reading:
            yield from _of_parquet(reading) if kind == "vector.parquet" else _of_geojson(reading)

    def _through_gdal(self, driver: str) -> Iterator[pa.RecordBatch]:
        reading = self.reading
        with pyogrio.open_arrow(
            reading.gdal_path or f"{driver}{reading.path}",
            layer=reading.layer,
            return_fids=self.first_is_row_id,
            datetime_as_string=True,  # keeps each value's own time zone
            use_pyarrow=True,
            **reading.open_options,
        ) as (meta, batches):
            for batch in batches:
                yield batch.select(range(batch.num_columns - bool(meta["geometry_type"])))


@contextmanager
def _on_disk(reading: Reading) -> Iterator[Reading]:
    """A member of an archive is unpacked again, since the copy that was measured is gone."""
    if reading.gdal_path is None:
        yield reading
        return
    member = Path(reading.gdal_path.removeprefix("/vsizip/"))
    archive = next(parent for parent in member.parents if parent.is_file())
    with ZipFile(archive) as file, TemporaryDirectory(prefix="spatial-health-") as folder:
        unpacked = file.extract(member.relative_to(archive).as_posix(), folder)
        yield replace(reading, path=Path(unpacked))


def _of_parquet(reading: Reading) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(reading.path) as file:
        names = [name for name in file.schema_arrow.names if name != reading.geometry_column]
        yield from file.iter_batches(columns=names)


def _of_geojson(reading: Reading) -> Iterator[pa.RecordBatch]:
    """Not through GDAL, which renumbers ids and takes some texts for dates."""
    with reading.path.open(encoding="utf-8") as file:
        while file.read(CHUNK_BYTES):  # raises on bytes that the reader would replace
            pass
    kinds: dict[str, set[str]] = defaultdict(set)
    for row in _features(reading):
        for name, value in row.items():
            kinds[name] |= _kinds(value)
    schema = pa.schema(_field(name, found) for name, found in kinds.items())
    mixed = {field.name for field in schema if field.metadata == MIXED}
    rows = (
        {name: as_json(value) if name in mixed else value for name, value in row.items()}
        for row in _features(reading)
    )
    while some := list(islice(rows, MAX_CHUNK_ROWS)):
        yield pa.RecordBatch.from_struct_array(pa.array(some, pa.struct(schema)))


def _features(reading: Reading) -> Iterator[dict[str, Any]]:
    by_own_id = replace(reading, options=replace(reading.options, id_column=None), pages=[])
    for _, _, own_id, values in geojson.Document(by_own_id).records():
        if own_id is not None and values.get("id", own_id) != own_id:
            raise ValueError(f"feature {own_id!r} has a property 'id' that differs from its id")
        yield values


def as_json(value: Any) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False, default=str)


def _kinds(value: Any) -> set[str]:
    if type(value) is int and abs(value) > 2**53:  # past what a float can hold
        return {"int", "long"} if abs(value) < 2**63 else {"too long"}
    return set() if value is None else {type(value).__name__}


def _field(name: str, kinds: set[str]) -> pa.Field:
    for allowed, kind in (
        ({"str"}, pa.string()),
        ({"bool"}, pa.bool_()),
        ({"int", "long"}, pa.int64()),
        ({"int", "float"}, pa.float64()),
    ):
        if kinds <= allowed:
            return pa.field(name, kind)
    return pa.field(name, pa.string(), metadata=MIXED)
