"""Every row of one layer, in memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from spatial_health.common.names import ID_COLUMNS, find_column
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Indices, Objects
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import in_frame
from spatial_health.geo.rows import assess
from spatial_health.measures import meaning
from spatial_health.model.base import Frozen
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.model.rows import Row, position_label

_AT_ONCE = 65_536


class Description(Frozen):
    """What an edition has beside its rows. It is stored as JSON."""

    systems: tuple[Crs, ...] = ()
    """The CRSs that its files or its table declare. A row with an SRID of its own has that."""
    frame: Crs = NO_CRS
    """The CRS of most rows."""
    has_geometry: bool = True
    spherical: bool = False
    epoch: float | None = None
    untyped: bool = False
    """Whether its format has only text, as CSV does."""
    id_column: str | None = None
    attributes: tuple[str, ...] = ()
    """The columns that are compared. The others are row numbers, coordinates and the like."""


@dataclass(frozen=True)
class Edition:
    description: Description
    schema: pa.Schema
    columns: Mapping[str, Any]
    """Arrow arrays, with each value as the source stored it."""
    shapes: Any
    """An Arrow array of WKB."""
    systems: Any
    """An Arrow array of each row's index in `description.systems`."""

    def __len__(self) -> int:
        return len(self.shapes)

    @property
    def attributes(self) -> list[str]:
        return [name for name in self.description.attributes if name in self.columns]

    def names(self, rows: Indices, key: str | None) -> list[str]:
        """What people call these rows: their key, a usual id column, or else their number."""
        usual = (find_column(name, list(self.columns)) for name in (key, *ID_COLUMNS))
        column = next(filter(None, usual), None)
        ids = meaning.as_ids(self.columns[column].take(rows)).to_pylist() if column else None
        return [(ids and ids[n]) or position_label(row) for n, row in enumerate(rows.tolist())]

    def chunks(self, rows: Indices, *, attributes: bool = False) -> Iterator[tuple[Indices, Chunk]]:
        """These rows as a source would stream them, each chunk with its indices in `rows`."""
        own, systems = self.description, self.systems.take(rows).to_numpy()
        for number, crs in enumerate(own.systems):
            at = np.flatnonzero(systems == number)
            for some in np.array_split(at, len(at) // _AT_ONCE + 1):
                chunk = Chunk(
                    shapes=self.shapes.take(rows[some]),
                    row=lambda _: Row(id=None),
                    crs=crs,
                    spherical=own.spherical,
                    epoch=own.epoch,
                    has_geometry=own.has_geometry,
                )
                if attributes and self.columns:
                    values = [column.take(rows[some]) for column in self.columns.values()]
                    chunk = replace(chunk, attributes=pa.record_batch(values, schema=self.schema))
                yield some, chunk

    def geometries(self, rows: Indices, frame: Crs) -> Objects:
        """Shapely's, in `frame`. None for a row that has no finite coordinates."""
        found = np.full(len(rows), None, dtype=object)
        for at, chunk in self.chunks(rows):
            parsed = assess(chunk)
            for crs, own in parsed.located_by_crs().items():
                found[at[own]] = _in_frame(parsed.geometries_at(own), crs, frame)
        return found


def _in_frame(geometries: Objects, crs: Crs, frame: Crs) -> Any:
    if in_frame(crs, frame) or not (crs.definition and frame.definition):
        return geometries

    def moved(points: Any) -> Any:
        return np.column_stack([nearby.converted(points[:, :2], crs, frame), points[:, 2:]])

    return shapely.transform(geometries, moved, include_z=None)
