"""The polygons or lines of a source outside a database, for topology."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from spatial_health.common.parallel import on_all_cores
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import in_frame
from spatial_health.geo.rows import assess
from spatial_health.geo.zone import Zone
from spatial_health.measures.values import texts
from spatial_health.topology import seals
from spatial_health.topology.layer import LayerSpec


@dataclass(frozen=True)
class _Part:
    """A chunk's geometries, and which of its rows are in the layer."""

    chunk: Chunk
    bounds: Floats
    """Of the regular rows."""
    regular: Indices
    irregular: Indices

    def picked(self, regular: Mask) -> Chunk:
        """These of the regular rows, and all the irregular ones."""
        indices = np.concatenate([self.regular[regular], self.irregular])
        # Take from a copy, so that the Python bytes which it caches do not stay in memory.
        return replace(self.chunk).geometries_at(indices)


@dataclass
class LocalLayer:
    read: Callable[..., Generator[Chunk, None, None]]
    spec: LayerSpec
    _kept: list[_Part] | None = None

    def suspects(self) -> Iterator[Chunk]:
        def hashed(chunk: Chunk) -> tuple[_Part, seals.Hashed]:
            part = self._part(chunk)
            return part, seals.hashed(part.chunk.arrow_wkb.take(part.regular), self.spec.dimension)

        with closing(self.read(attributes=bool(self.spec.left_out))) as chunks:
            found = list(on_all_cores(hashed, chunks))
        self._kept = [part for part, _ in found]
        unsealed = seals.unsealed_rows([hashes for _, hashes in found], self.spec.dimension)
        return map(_Part.picked, self._kept, unsealed)

    def near(self, zone: Zone) -> Iterator[Chunk]:
        with closing(self.read(attributes=bool(self.spec.left_out))) as chunks:
            for part in on_all_cores(self._part, chunks) if self._kept is None else self._kept:
                yield part.picked(zone.touches(part.bounds))

    def _part(self, chunk: Chunk) -> _Part:
        rows = assess(chunk)
        spec = self.spec
        wanted = rows.located & (rows.is_complex | ((rows.codes - 1) % 3 == spec.dimension))
        if spec.left_out:
            ids = texts(rows.column(spec.id_column or ""))
            wanted &= [text not in spec.left_out for text in ids]
        regular = wanted & ~rows.irregular
        for crs, indices in rows.by_crs.items():
            regular[indices] &= in_frame(crs, spec.frame)
        wkb = chunk.arrow_wkb.cast(pa.large_binary())
        bare = Chunk(shapes=wkb, row=chunk.row, crs=chunk.crs, spherical=chunk.spherical)
        irregular = np.flatnonzero(wanted & ~regular)
        return _Part(bare, rows.bounds[regular], np.flatnonzero(regular), irregular)
