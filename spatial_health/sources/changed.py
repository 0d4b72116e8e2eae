"""A source for the result of applying a load of changes. It is judged like any snapshot."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from spatial_health.editions.cache import Cache
from spatial_health.editions.edition import COLUMN, Edition
from spatial_health.editions.measure import EDITION, with_edition
from spatial_health.geo.arrays import Indices
from spatial_health.geo.chunk import Chunk
from spatial_health.measures.base import Request
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.condition import Condition
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.faults import FAULTS
from spatial_health.measures.places import PLACES, needs_framing
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile, Stored
from spatial_health.model.rows import Row
from spatial_health.sources import MAX_CHUNK_ROWS, Source
from spatial_health.sources.local import LocalSource, measure_stream

_FROM_FACTS = {COUNTS, FAULTS, PLACES, COLUMNS}


@dataclass
class ChangedSource(LocalSource):
    edition: Edition
    changes: Source

    engine, repeatable, storage = "shapely", True, None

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
        """Uses the edition's cached facts, so that valid geometries usually need not be loaded."""
        own, frame = self.edition, request.frame
        measures = tuple(m for m in request.measures if m not in (EDITION, CHECKSUM))
        is_framed = frame and any(needs_framing(crs, frame) for crs in own.description.systems)
        by_facts = _FROM_FACTS.issuperset(measures) and not is_framed
        request = replace(request, measures=measures, cache=Cache(own) if by_facts else None)
        profile = measure_stream(self._chunks(True, by_facts=by_facts), request)
        return with_edition(profile.stored_as(self.stored), own)

    def chunks(
        self, *, attributes: bool = False, share: float = 1, conditions: Sequence[Condition] = ()
    ) -> Generator[Chunk, None, None]:
        return self._chunks(attributes, by_facts=False)

    def _chunks(self, attributes: bool, *, by_facts: bool) -> Generator[Chunk, None, None]:
        systems = self.edition["system"]
        step = MAX_CHUNK_ROWS * (4 if by_facts else 1)  # without geometries, rows are small
        edges = {*range(0, len(systems), step), *np.flatnonzero(np.diff(systems)) + 1}
        for start, end in pairwise([*map(int, sorted(edges)), len(systems)]):
            yield self._chunk(start, end, attributes, by_facts)

    @cached_property
    def _unproved(self) -> tuple[Indices, Any]:
        """The rows without reusable cached facts, and their geometries."""
        rows = np.flatnonzero(self.edition["reusable"] == 0)
        return rows, self.edition.shapes(rows)

    @cached_property
    def _names_of_unproved(self) -> dict[int, str | None]:
        """Their ids, looked up in bulk, since these are the rows that reports most often name."""
        rows = self._unproved[0][:MAX_CHUNK_ROWS]
        return dict(zip(rows.tolist(), self.edition.names(rows), strict=True))

    def _name(self, row: int) -> str | None:
        return self._names_of_unproved.get(row) or self.edition.names(np.array([row]))[0]

    def _chunk(self, start: int, end: int, attributes: bool, by_facts: bool) -> Chunk:
        own, rows = self.edition, np.arange(start, end)
        is_known = (own["reusable"][start:end] > 0) & by_facts
        if by_facts:
            listed, unproved = self._unproved
            shapes = unproved.take(pa.array(listed.searchsorted(rows), mask=is_known))
        else:
            shapes = own.shapes(rows)
        values = [own.array(COLUMN + name)[start:end] for name in own.schema.names]
        return Chunk(
            shapes=shapes,
            row=lambda i: Row(id=self._name(start + i), position=start + i),
            crs=own.description.systems[own["system"][start]],
            spherical=own.description.spherical,
            epoch=own.description.epoch,
            has_geometry=own.has_geometry,
            untyped=own.description.untyped,
            attributes=pa.record_batch(values, schema=own.schema) if attributes else None,
            shape_keys=own["shape_key"][start:end],
            cached_rows=np.where(is_known, rows, -1),
        )
