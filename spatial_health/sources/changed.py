"""A source that reads its rows from an `Edition` in memory, not from files or a table."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from spatial_health.editions.arrays import COLUMN
from spatial_health.editions.cache import Cache
from spatial_health.editions.edition import Edition
from spatial_health.editions.measure import EDITION, with_edition
from spatial_health.geo.chunk import Chunk, LazyShapes
from spatial_health.measures.base import Request
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.measures.condition import Condition
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile, Stored
from spatial_health.model.rows import Row, position_label
from spatial_health.sources import MAX_CHUNK_ROWS, Source
from spatial_health.sources.local import LocalSource, measure_stream


@dataclass
class ChangedSource(LocalSource):
    edition: Edition
    changes: Source

    @property
    def label(self) -> str:
        return self.changes.label

    @property
    def identity(self) -> str:
        return self.changes.identity

    @property
    def stored(self) -> Stored:
        return Stored(
            format=self.edition.description.format, has_geometry=self.edition.has_geometry
        )

    def crs_of(self, srid: int) -> Crs:
        return self.changes.crs_of(srid)

    def measure(self, request: Request) -> Profile:
        """Uses the edition's facts, so that valid geometries usually need not be loaded."""
        measures = tuple(m for m in request.measures if m not in (EDITION, CHECKSUM))
        request = replace(request, measures=measures, cache=Cache(self.edition))
        # Without geometries, rows are small.
        profile = measure_stream(self._chunks(4 * MAX_CHUNK_ROWS, attributes=True), request)
        return with_edition(profile.stored_as(self.stored), self.edition)

    def chunks(
        self, *, attributes: bool = False, conditions: Sequence[Condition] = ()
    ) -> Generator[Chunk, None, None]:
        return self._chunks(MAX_CHUNK_ROWS, attributes)

    def _chunks(self, step: int, attributes: bool) -> Generator[Chunk, None, None]:
        systems, positions = self.edition["system"], self.edition["position"]
        in_next_file = (np.diff(positions) != 1) & (positions[1:] >= 0)
        breaks = np.flatnonzero((np.diff(systems) != 0) | in_next_file) + 1
        edges = {*range(0, len(systems), step), *breaks.tolist(), len(systems)}
        for start, end in pairwise(sorted(edges)):
            yield self._chunk(start, end, attributes)

    def _chunk(self, start: int, end: int, attributes: bool) -> Chunk:
        own = self.edition
        rows = np.arange(start, end)
        values = [own.array(COLUMN + name)[start:end] for name in own.schema.names if attributes]
        ids = own.array("id")[start:end]
        file = own.array("file", rows[:1])[0].as_py()
        first = int(own["position"][start])

        def row(i: int) -> Row:
            position = first + i if first >= 0 else 0
            value = ids[i].as_py()
            by_position = position_label(position) if first >= 0 else None
            return Row(
                id=by_position if value is None else str(value), file=file, position=position
            )

        return Chunk(
            shapes=LazyShapes(len(rows), lambda some: own.shapes(rows[some])),
            row=row,
            crs=own.description.systems[own["system"][start]],
            spherical=own.description.spherical,
            epoch=own.description.epoch,
            has_geometry=own.has_geometry,
            untyped=own.description.untyped,
            attributes=pa.record_batch(values, schema=own.schema) if attributes else None,
            shape_keys=own["shape_key"][start:end],
            cached_rows=np.where(own["reusable"][start:end] > 0, rows, -1),
        )
