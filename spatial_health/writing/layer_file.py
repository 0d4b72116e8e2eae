"""Writes rows as GeoPackage or GeoParquet. Each value comes out as it went in, or is refused."""

import json
import pickle
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pyproj

from spatial_health.common import marks
from spatial_health.common.atomic_write import Draft
from spatial_health.geo.arrays import Indices
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import as_written
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import Crs
from spatial_health.writing import geopackage
from spatial_health.writing.columns import Column, Part, parts_of, unused_name


class LayerFile(ExitStack):
    """Keeps the rows in a temporary file until all are in, and each column's type is known."""

    def __init__(self) -> None:
        super().__init__()
        self.rows = 0
        self._spool = self.enter_context(TemporaryFile())  # noqa: SIM115 (closed with the stack)
        self._chunks, self._spherical = 0, False
        self._columns: dict[str, Column] = {}
        self._type_codes: set[int] = set()
        self._with_heights: set[str | None] = set()

    def add(self, chunk: Chunk, indices: Indices, geometries: Sequence[bytes | None]) -> None:
        """Some rows of a chunk, and a geometry for each of them, as ISO WKB."""
        parts = parts_of(chunk, indices)
        for name, part in parts.items():
            self._columns.setdefault(name, Column(name)).note(part)
        self._type_codes |= {
            int.from_bytes(wkb[1:5], "little" if wkb[0] else "big") for wkb in geometries if wkb
        }
        self._spherical |= chunk.spherical
        if len(indices):
            self._with_heights.add(chunk.crs.with_heights)
            pickle.dump((pa.array(geometries, pa.binary()), parts), self._spool)
            self._chunks += 1
            self.rows += len(indices)

    def write(self, draft: Draft, crs: Crs, layer: str | None = None) -> list[str]:
        """The draft's name says which format. Gives what a person should know of the result."""
        in_geopackage = draft.path.suffix.lower() == ".gpkg"
        definition = as_written(crs, self._with_heights)
        self._columns = {n: c for n, c in self._columns.items() if not c.has(marks.REDUNDANT)}
        columns = list(self._columns.values())
        for column in (c for c in columns if c.name.startswith(marks.SPARE_NAME)):
            column.name = unused_name(column.name[1:], self._columns)
        try:
            self._choose_types(in_geopackage)
            geometry = unused_name("geom" if in_geopackage else "geometry", self._columns)
            schema = pa.schema([*(column.field for column in columns), (geometry, pa.binary())])
            with draft.writing(*geopackage.ERRORS, pa.ArrowException) as path:
                if in_geopackage:
                    geopackage.write(
                        path,
                        schema,
                        lambda: self._batches(schema),
                        layer=layer or draft.path.stem,
                        crs=definition,
                        type_codes=self._type_codes,
                        id_column=next((c.name for c in columns if c.has(marks.ROW_ID)), None),
                    )
                else:
                    self._write_parquet(path, schema, definition)
        except geopackage.CannotKeep as error:
            raise ConfigError(f"cannot write {draft.path}: {error}") from None
        remarks = {
            "are text, since no one type fits them": [c.name for c in columns if c.as_text],
            "have null for NaN": [c.name for c in columns if c.has_nan and in_geopackage],
        }
        return [
            f"in {draft.path.name}, these columns {what}: {', '.join(map(repr, sorted(names)))}"
            for what, names in remarks.items()
            if names
        ]

    def _spooled(self) -> Iterator[tuple[pa.Array, dict[str, Part]]]:
        self._spool.seek(0)
        for _ in range(self._chunks):
            yield pickle.load(self._spool)

    def _choose_types(self, in_geopackage: bool) -> None:
        for column in self._columns.values():
            column.propose_type(in_geopackage)
        for _, parts in self._spooled():
            for name in parts.keys() & self._columns.keys():
                self._columns[name].try_out(parts[name])

    def _batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        for geometries, parts in self._spooled():
            values = [
                column.converted(parts[name])
                if name in parts
                else pa.nulls(len(geometries), column.field.type)
                for name, column in self._columns.items()
            ]
            yield pa.record_batch([*values, geometries], schema=schema)

    def _write_parquet(self, path: Path, schema: pa.Schema, crs: str | None) -> None:
        column: dict[str, Any] = {"encoding": "WKB", "geometry_types": [], "crs": None}
        if crs:
            column["crs"] = pyproj.CRS(crs).to_json_dict()
        column |= {"edges": "spherical"} if self._spherical else {}
        name = schema.names[-1]
        geo = {"version": "1.1.0", "primary_column": name, "columns": {name: column}}
        metadata = {"geo": json.dumps(geo), "description": marks.WRITTEN}
        with pq.ParquetWriter(path, schema.with_metadata(metadata)) as writer:
            for batch in self._batches(schema):
                writer.write_batch(batch)
