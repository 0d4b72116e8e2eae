"""A coordinate transformation that undoes a fault. Curves, Z and M values are preserved."""

from dataclasses import dataclass

import numpy as np
import shapely

from spatial_health.geo import crs as crs_tools
from spatial_health.geo import wkb
from spatial_health.geo.arrays import Mask, Points
from spatial_health.geo.rows import Rows
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import Crs

_CAN_BE_CUT = (2, 3, 5, 6, 1002, 1003, 1005, 1006)
"""The WKB codes of lines and polygons that have no curves and no M values."""


@dataclass(frozen=True, kw_only=True)
class Correction:
    """The steps are applied in the order of the fields."""

    within: tuple[float, ...] | None = None
    not_within: tuple[float, ...] | None = None
    affine: tuple[float, ...] | None = None
    wrap_longitudes: bool = False
    from_crs: Crs | None = None
    to_crs: Crs | None = None

    @property
    def picks_rows(self) -> bool:
        return bool(self.within or self.not_within)

    @property
    def changes_rows(self) -> bool:
        return bool(self.affine or self.wrap_longitudes or self.from_crs or self.to_crs)

    def picked(self, rows: Rows) -> Mask:
        def lie_in(box: tuple[float, ...]) -> Mask:
            inside = (rows.bounds[:, :2] >= box[:2]) & (rows.bounds[:, 2:] <= box[2:])
            return np.asarray(inside.all(axis=1))

        picked = rows.located if self.picks_rows else rows.codes > 0
        picked = picked & lie_in(self.within) if self.within else picked
        return picked & ~lie_in(self.not_within) if self.not_within else picked

    def applied(self, shapes: list[bytes | None], label: Crs) -> list[bytes | None]:
        """The corrected geometries. Both are ISO WKB."""
        if self.affine:
            matrix = np.reshape(self.affine[:4], (2, 2))
            offset = self.affine[4:]
            with np.errstate(all="ignore"):
                shapes = wkb.moved(shapes, lambda points: points @ matrix.T + offset)
        if self.wrap_longitudes:
            shapes = [shape and _wrapped(shape) for shape in shapes]
        source = self.from_crs or label
        if self.to_crs and not crs_tools.same(source, self.to_crs):
            target = self.to_crs
            shapes = wkb.moved(shapes, lambda points: _reprojected(points, source, target))
        return shapes


def _reprojected(points: Points, source: Crs, target: Crs) -> Points:
    if not source.definition:
        raise ConfigError("the data has no known CRS to reproject from: set --from-crs")
    if (transformer := crs_tools.transformer(source, target)) is None:
        raise ConfigError(f"PROJ has no transformation from {source.label} to {target.label}")
    moved = np.column_stack(transformer.transform(*points.T.tolist()))
    finite = np.asarray(np.isfinite(points).all(axis=1))
    for x, y in points[finite & ~np.isfinite(moved).all(axis=1)][:1]:
        raise ConfigError(
            f"the point {x:g}, {y:g} in {source.label} cannot be reprojected to {target.label}"
        )
    return np.where(finite[:, None], moved, points)


def _wrapped(shape: bytes) -> bytes | None:
    """Wrap longitudes past 180°. A shape that crosses 180° is split there if that is lossless."""
    x = wkb.vertices(shape)[:, 0]
    if not (x > 180).any():
        return shape
    if x.min() >= 180:
        return wkb.moved([shape], lambda points: points - (360, 0))[0]
    code = int.from_bytes(shape[1:5], "little" if shape[0] else "big")
    whole = shapely.from_wkb(shape, on_invalid="ignore") if code in _CAN_BE_CUT else None
    if whole is None or not whole.is_valid:
        return wkb.moved([shape], lambda points: points - (points[:, :1] > 180) * (360, 0))[0]
    west, east = (
        shapely.intersection(whole, shapely.box(x0, -999, x0 + 999, 999)) for x0 in (-819, 180)
    )
    east = shapely.transform(
        east, lambda points: points - (360, 0, 0)[: 2 + whole.has_z], include_z=whole.has_z
    )
    parts = shapely.get_parts([west, east])
    dimension = shapely.get_dimensions(whole)
    gather = shapely.multipolygons if dimension == 2 else shapely.multilinestrings
    return bytes(
        shapely.to_wkb(gather(parts[shapely.get_dimensions(parts) == dimension]), flavor="iso")
    )
