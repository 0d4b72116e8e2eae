"""Lets a tile take the same path as a vector row, as the polygon of its bounds."""

import numpy as np
import shapely

from spatial_health.geodesy import Box
from spatial_health.profile import Crs, Row, Tile
from spatial_health.sources.geometry.judging import Chunk


def as_chunk(tile: Tile, crs: Crs, bounds: Box | None) -> Chunk:
    outline = shapely.Polygon()
    if bounds:
        size = max(bounds[2] - bounds[0], bounds[3] - bounds[1])
        outline = shapely.envelope(shapely.multipoints(np.reshape(bounds, (2, 2))))
        # More vertices, so that its sides may bend in another CRS.
        outline = shapely.segmentize(outline, size / 16) if 0 < size < 1e15 else outline
    wkb = np.array([shapely.to_wkb(outline)], dtype=object)
    return Chunk(
        wkb=wkb,
        row=lambda _: Row(id=tile.name),
        crs=crs,
        tile=tile.model_copy(update={"crs": crs, "bounds": bounds}),
    )
