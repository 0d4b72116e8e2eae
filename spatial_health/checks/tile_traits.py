"""The traits of a tile that follow from its geotransform and its CRS, and so are not stored."""

import math

from spatial_health.geo.crs import horizontal, unit_size
from spatial_health.model.tiles import Tile, height_unit


def with_implied_traits(tile: Tile) -> Tile:
    if not tile.crs.definition:
        return tile
    implied: dict[str, str | float] = {}
    is_projected = horizontal(tile.crs).is_projected
    if tile.kind == "PointCloud" and is_projected:
        implied["height unit"] = height_unit(unit_size(tile.crs))
    if len(tile.geotransform) == 6 and tile.bounds:
        a, b, _, d, e, _ = tile.geotransform
        # Geographic pixels often widen towards the poles, so compare them at one latitude only.
        _, south, _, north = tile.bounds
        where = "" if is_projected else f" (at latitude {(south + north) / 2:.1f})"
        implied[f"pixel aspect ratio{where}"] = math.hypot(a, d) / (math.hypot(b, e) or math.inf)
    return tile.model_copy(update={"traits": {**implied, **tile.traits}})
