"""Projects shapes to map coordinates."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import shapely

from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.geo import ground
from spatial_health.geo.arrays import Objects, Points
from spatial_health.model.places import Crs
from spatial_health.model.scene import Box

NO_SHAPES = np.zeros(0, dtype=object)


@dataclass(frozen=True)
class Placing:
    """Converts coordinates to map coordinates. Those that cannot be converted become NaN."""

    meridian: float | None
    """The central meridian. None for a map of raw coordinates."""
    corrections: Mapping[Crs, Hypothesis] = field(default_factory=dict)
    """By CRS, the diagnosis's correction to apply to its coordinates."""

    def points(self, crs: Crs, points: Points) -> Points:
        if self.meridian is None:
            return np.where(np.abs(points) < 1e12, points, np.nan)
        if correction := self.corrections.get(crs):
            crs = correction.crs
            points = correction.apply(points)
        with np.errstate(all="ignore"):
            placed = ground.degrees(crs, points)
            placed[~(np.abs(placed) <= [361, 90.1]).all(axis=1)] = np.nan
            # Wrap only for maps near the antimeridian, or polygons on the far side would be torn.
            if abs(self.meridian) > 120:
                placed[:, 0] -= 360 * np.round((placed[:, 0] - self.meridian) / 360)
        return placed

    def shapes(self, crs: Crs, shapes: Any) -> Objects:
        """The converted shapes, without those that cannot be converted."""
        shapes = np.array(shapes, dtype=object)
        shapes = shapely.force_2d(shapes[~shapely.is_missing(shapes)])
        xy, owner = shapely.get_coordinates(shapes, return_index=True)
        lost = owner[np.isnan(self.points(crs, xy)).any(axis=1)]
        return np.asarray(shapely.transform(np.delete(shapes, lost), partial(self.points, crs)))


def rounded(places: Points) -> list[tuple[float, float] | None]:
    """Round longitudes and latitudes to about a centimetre. NaN becomes None."""
    return [None if np.isnan(x + y) else (round(x, 7), round(y, 7)) for x, y in places.tolist()]


def joined(shapes: Iterable[Objects]) -> Objects:
    return np.concatenate([NO_SHAPES, *shapes])


def box_of(*shapes: Objects) -> Box | None:
    whole = joined(shapes)
    bounds = shapely.total_bounds(whole) if len(shapely.get_coordinates(whole)) else None
    return None if bounds is None else (bounds[0], bounds[1], bounds[2], bounds[3])
