"""Loads a layer's rows as valid 2D geometries in one CRS, for the topology tests."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import shapely

from spatial_health.common.parallel import on_all_cores
from spatial_health.geo import antimeridian, ground
from spatial_health.geo.arrays import Mask, Objects
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import in_frame
from spatial_health.geo.rows import assess
from spatial_health.model.rows import Row
from spatial_health.topology.layer import LayerSpec

_LAYOUT = [
    ("geometry", object),
    ("wkb", object),
    ("row_at", object),
    ("index", np.intp),
    ("invalid", bool),
    ("in_batch", bool),
]


@dataclass(frozen=True)
class Shapes:
    table: Any

    @classmethod
    def of(cls, chunks: Iterable[Chunk], spec: LayerSpec, *, in_batch: bool = True) -> "Shapes":
        table = np.concatenate([np.zeros(0, _LAYOUT), *on_all_cores(partial(_table, spec), chunks)])
        table["in_batch"] = in_batch
        return cls(table)

    def __len__(self) -> int:
        return len(self.table)

    def __add__(self, other: "Shapes") -> "Shapes":
        return Shapes(np.concatenate([self.table, other.table]))

    def __getitem__(self, which: Any) -> "Shapes":
        return Shapes(self.table[which])

    @property
    def geometries(self) -> Objects:
        return np.ascontiguousarray(self.table["geometry"])

    @property
    def in_batch(self) -> Mask:
        """True for rows of the batch, False for rows of the reference."""
        return np.asarray(self.table["in_batch"])

    def row(self, index: int) -> Row:
        row: Row = self.table["row_at"][index](int(self.table["index"][index]))
        return row

    def without(self, known: "Shapes") -> "Shapes":
        """The rows not in `known`, by WKB. Rows with equal WKB are all suspects, or none is."""
        seen = set(zip(known.table["wkb"], known.in_batch.tolist(), strict=True))
        own = zip(self.table["wkb"], self.in_batch.tolist(), strict=True)
        return self[np.array([key not in seen for key in own], dtype=bool)]


def _table(spec: LayerSpec, chunk: Chunk) -> Any:
    rows = assess(chunk)
    table = np.zeros(len(chunk), _LAYOUT)
    shapes = np.full(len(rows), None, dtype=object)
    invalid = np.isin(rows.indices, list(rows.faults))
    irregular = invalid | rows.is_complex | chunk.spherical
    for crs, located in rows.located_by_crs().items():
        flat = shapely.force_2d(rows.geometries_at(located))
        shapes[located] = ground.reprojected(flat, crs, spec.frame)
        irregular[located] |= not in_frame(crs, spec.frame)
    irregular &= ~shapely.is_missing(shapes)
    if spec.dimension == 2:  # cutting a line would give it new ends
        shapes[irregular] = antimeridian.cut(shapes[irregular], spec.frame)
    for i in np.flatnonzero(irregular):
        shapes[i] = _of_dimension(ground.repaired(shapes[i]), spec.dimension)

    table["geometry"], table["wkb"], table["row_at"] = shapes, chunk.wkb, chunk.row
    table["index"], table["invalid"] = rows.indices, invalid
    return table[(shapely.get_dimensions(shapes) == spec.dimension) & ~shapely.is_empty(shapes)]


def _of_dimension(shape: Any, dimension: int) -> Any:
    if shapely.get_type_id(shape) != shapely.GeometryType.GEOMETRYCOLLECTION:
        return shape
    parts = ground.single_parts(shape)
    return shapely.union_all(parts[shapely.get_dimensions(parts) == dimension])
