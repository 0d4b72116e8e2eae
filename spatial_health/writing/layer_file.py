"""Writes rows as GeoPackage or GeoParquet, and raises if a value would not round-trip."""

import json
import pickle
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import TypeVar

import numpy as np
import pyarrow as pa

from spatial_health.common import marks
from spatial_health.common.atomic_write import Draft
from spatial_health.common.names import unused_name
from spatial_health.editions.columns import (
    CannotKeep,
    Column,
    Part,
    parts_of,
    to_write,
)
from spatial_health.geo import wkb
from spatial_health.geo.arrays import Indices
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import as_written, described
from spatial_health.geo.faults import PLANAR_SPAN_DEGREES
from spatial_health.geo.rows import assess
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import Crs
from spatial_health.writing import geopackage, geoparquet

_T = TypeVar("_T")


class LayerFile(ExitStack):
    """Spools rows to a temporary file until all have been added and the column types are known."""

    def __init__(self) -> None:
        super().__init__()
        self.rows = 0
        self._spool = self.enter_context(TemporaryFile())  # noqa: SIM115 (closed with the stack)
        self._chunks, self._spherical = 0, False
        self._spherical_span = 0.0
        """The width or height, in degrees, of the largest shape that has spherical edges."""
        self._columns: dict[str, Column] = {}
        self._type_codes: set[int] = set()
        self._with_heights: set[str | None] = set()
        self._epochs: set[float | None] = set()
        self._secondary: dict[str, set[bytes]] = {}
        """The secondary geometry columns, each with the distinct CRS metadata seen for it."""
        self._secondary_codes: set[int] = set()

    def add(self, chunk: Chunk, indices: Indices, geometries: Sequence[bytes | None]) -> None:
        """Add the rows at `indices`, with `geometries` (ISO WKB) in place of their own."""
        parts = parts_of(chunk, indices)
        for name, part in parts.items():
            self._columns.setdefault(name, Column(name)).note(part)
            if marks.GEOMETRY in part.marks and len(indices):
                self._secondary.setdefault(name, set()).add(part.marks[marks.GEOMETRY])
                self._secondary_codes |= _type_codes(part.values.to_pylist())
        self._type_codes |= _type_codes(geometries)
        self._spherical |= chunk.spherical
        if chunk.spherical:
            rows = assess(chunk.geometries_at(indices))
            boxes = rows.bounds[rows.codes != wkb.TYPE_CODES["MULTIPOINT"]]
            spans = np.nan_to_num(boxes[:, 2:] - boxes[:, :2])
            self._spherical_span = spans.max(initial=self._spherical_span)
        if len(indices):
            self._with_heights.add(chunk.crs.with_heights)
            self._epochs.add(chunk.epoch)
            pickle.dump((pa.array(geometries, pa.binary()), parts), self._spool)
            self._chunks += 1
            self.rows += len(indices)

    def write(self, draft: Draft, crs: Crs, layer: str | None = None) -> list[str]:
        """Write in the format of the draft's extension, and return warnings for the user."""
        in_geopackage = draft.path.suffix.lower() == ".gpkg"
        definition = as_written(crs, self._with_heights)
        self._columns = to_write(self._columns)
        columns = list(self._columns.values())
        try:
            if in_geopackage and self._spherical_span > PLANAR_SPAN_DEGREES:
                raise CannotKeep("a GeoPackage cannot keep spherical edges: write .parquet")
            self._choose_types(in_geopackage)
            epoch = _only_one(self._epochs or [None], "coordinate epoch")
            secondary = {n: _only_one(own, f"CRS in {n!r}") for n, own in self._secondary.items()}
            for name, stated in secondary.items() if in_geopackage else ():
                # A layer has one geometry column. Others become blobs, with the CRS in a comment.
                column = self._columns[name]
                column.field = column.field.with_metadata({"GDAL:OGR:comment": stated})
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
                        epoch=epoch,
                        type_codes=self._type_codes,
                        id_column=next((c.name for c in columns if c.has(marks.ROW_ID)), None),
                    )
                else:
                    edges = "spherical" if self._spherical else None
                    geoparquet.write(
                        path,
                        schema,
                        self._batches(schema),
                        geometries={
                            geometry: described(definition, edges=edges, epoch=epoch),
                            **{name: json.loads(stated) for name, stated in secondary.items()},
                        },
                        type_codes=self._type_codes | self._secondary_codes,
                    )
        except CannotKeep as error:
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
                self._columns[name].check_conversion(parts[name])

    def _batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        for geometries, parts in self._spooled():
            values = [
                column.converted(parts[name])
                if name in parts
                else pa.nulls(len(geometries), column.field.type)
                for name, column in self._columns.items()
            ]
            yield pa.record_batch([*values, geometries], schema=schema)


def _type_codes(geometries: Iterable[bytes | None]) -> set[int]:
    return {code for geometry in geometries if geometry for code in wkb.type_codes(geometry)}


def _only_one(found: Collection[_T], what: str) -> _T:
    if len(found) > 1:
        raise CannotKeep(f"the rows have more than one {what}: take their files one at a time")
    return next(iter(found))
