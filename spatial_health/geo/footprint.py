"""The outline of a raster or a point cloud."""

import numpy as np
import shapely

from spatial_health.geo.chunk import Chunk
from spatial_health.model.rows import Row
from spatial_health.model.tiles import Tile


def footprint(tile: Tile) -> Chunk:
    """One row, as a tile index would have it: the file's name and the polygon of its bounds."""
    outline = shapely.Polygon()
    if bounds := tile.bounds:
        size = max(bounds[2] - bounds[0], bounds[3] - bounds[1])
        outline = shapely.envelope(shapely.multipoints(np.reshape(bounds, (2, 2))))
        # More vertices, so that its sides may bend in another CRS.
        outline = shapely.segmentize(outline, size / 16) if 0 < size < 1e15 else outline
    wkb = np.array([shapely.to_wkb(outline)], dtype=object)
    return Chunk(shapes=wkb, row=lambda _: Row(id=tile.name), crs=tile.crs)
