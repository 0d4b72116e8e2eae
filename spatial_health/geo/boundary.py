"""A region's boundary, reprojected to the rows' CRS and buffered by a tolerance."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import shapely
import shapely.affinity

from spatial_health.geo import antimeridian, geodesy, ground, nearby
from spatial_health.geo.arrays import Points
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import METRES_IN_A_DEGREE, horizontal, same, transformer, unprojected
from spatial_health.geo.geodesy import Box
from spatial_health.geo.rows import assess
from spatial_health.geo.zone import Zone
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import Crs

# A straight edge this long bends by about a centimetre in another CRS.
_STEP_METERS, _MOST_STEPS = 500, 200_000
_BAND_METERS = 50_000
# Clip this many degrees beyond a projection's area of use. Further out it gives nonsense.
_BEYOND_AREA_OF_USE = 30
_SEAM_DEGREES = 1e-9
_WORLD = (-180.0, -90.0, 180.0, 90.0)
_CELLS_ACROSS = 128


@dataclass(frozen=True)
class Boundary:
    label: str
    parts: dict[Crs, Any]
    wrapped: bool
    """Whether some edges were over 180° long, and so were read across the antimeridian."""

    @classmethod
    def read(cls, label: str, chunks: Iterable[Chunk]) -> "Boundary":
        parts: dict[Crs, list[Any]] = {}
        wrapped = False
        for rows in map(assess, chunks):
            for crs, located in rows.located_by_crs().items():
                if not crs.definition:
                    raise ConfigError(
                        f"the boundary {label} has {crs.label}: label it, or set assume_srid"
                    )
                polygons = ground.polygons_in(rows.geometries_at(located))
                for given, shape in zip(polygons, antimeridian.cut(polygons, crs), strict=True):
                    wrapped |= shape is not given
                    valid = shape if shape.is_valid else ground.repaired(shape)
                    parts.setdefault(crs, []).append(valid)
        whole = {crs: shapely.union_all(shapes) for crs, shapes in parts.items()}
        if not any(shape.area for shape in whole.values()):
            raise ConfigError(f"the boundary {label} has no polygon")
        return cls(label, {crs: shape for crs, shape in whole.items() if shape.area}, wrapped)

    def area(self, crs: Crs, bounds: Box, tolerance: float) -> Any:
        """Where rows of this CRS, which have these `bounds`, may lie.

        They may run past the antimeridian on either side.
        """
        shapes = [_converted(shape, own, crs, bounds) for own, shape in self.parts.items()]
        # Buffer by at least 1 mm, so that rounding cannot exclude a row on the boundary.
        buffered = _buffered(shapely.union_all(shapes), crs, max(tolerance, 1e-3))
        period = geodesy.period_of(crs)
        return shapely.union_all(antimeridian.with_copies(buffered, period)) if period else buffered


def _converted(shape: Any, source: Crs, target: Crs, bounds: Box) -> Any:
    if same(source, target):
        return shape
    metres = ground.metres_per_unit(source, ground.centres(np.array([shape]))).max()
    step = max(_STEP_METERS, shape.length * metres / _MOST_STEPS)
    shape = _reprojected(shapely.segmentize(shape, step / metres), source, geodesy.geodetic(source))
    # Shift the datum first: afterwards it would carry vertices across the cuts that are made here.
    shift = partial(_on_datum_of, target, source)
    shape = shapely.transform(shapely.segmentize(shape, step / METRES_IN_A_DEGREE), shift)
    pieces = antimeridian.wrapped(ground.repaired(shape), 360)
    if horizontal(target).is_projected:
        pieces = shapely.intersection(pieces, _usable(target, bounds))
    shape = shapely.union_all(ground.polygons_in(pieces))
    shape = shapely.segmentize(shape, step / METRES_IN_A_DEGREE)
    return _reprojected(shape, geodesy.geodetic(target), target)


def _on_datum_of(target: Crs, source: Crs, degrees: Points) -> Points:
    """Shift degrees from the source's datum. A longitude may run on past the antimeridian."""
    # Go back through the source, since only its definition may know the datum shift.
    route = geodesy.geodetic(source), source, unprojected(target), geodesy.geodetic(target)
    moved = _along(route, degrees)
    moved[:, 0] -= 360 * np.round((moved[:, 0] - degrees[:, 0]) / 360)
    return np.where(np.abs(degrees[:, 1:]) < 90, moved, degrees)  # a pole has no one longitude


def _along(route: Sequence[Crs], points: Points) -> Points:
    for source, target in pairwise(route):
        points = nearby.converted(points, source, target)
        if not np.isfinite(points).all():
            raise ConfigError(
                f"the boundary cannot be brought from {source.label} into {target.label}"
            )
    return points


def _usable(crs: Crs, bounds: Box) -> Any:
    """The longitudes and latitudes around a projection's area of use, or else around the rows."""
    parsed = horizontal(crs)
    if parsed.area_of_use:
        west, south, east, north = parsed.area_of_use.bounds
    else:
        to_degrees = transformer(crs, geodesy.geodetic(crs))
        found = to_degrees.transform_bounds(*bounds) if to_degrees else _WORLD
        west, south, east, north = found if np.isfinite(found).all() else _WORLD
    east += 360 * (east < west)
    margin = _BEYOND_AREA_OF_USE
    pole = 89.9 if geodesy.period_of(crs) else 90  # in Mercator, it is infinitely far away
    box = shapely.box(
        west - margin, max(south - margin, -pole), east + margin, min(north + margin, pole)
    )
    usable = shapely.union_all(antimeridian.with_copies(box, 360))
    # A projection tears the globe opposite its central meridian, so no polygon may cross there.
    parameters = parsed.coordinate_operation.params if parsed.coordinate_operation else []
    for centre in (own for own in parameters if own.name.startswith("Longitude") and own.value):
        seam = math.remainder(float(centre.value) + 180, 360)
        usable -= shapely.box(seam - _SEAM_DEGREES, -90, seam + _SEAM_DEGREES, 90)
    return usable


def _reprojected(shape: Any, source: Crs, target: Crs) -> Any:
    shape = shapely.transform(shape, partial(_along, (source, target)))
    period = geodesy.period_of(target)
    return antimeridian.cut_polygons(shape, period) if period else ground.repaired(shape)


def _buffered(shape: Any, crs: Crs, metres: float) -> Any:
    """Buffer in horizontal bands, since the CRS's scale varies with latitude."""
    if shape.is_empty:
        return shapely.Polygon()
    west, south, east, north = shape.bounds
    height = (north - south) * ground.metres_per_unit(crs, ground.centres(np.array([shape])))[0, 1]
    edges = np.linspace(south, north, min(int(height / _BAND_METERS), 400) + 2)
    bands = shapely.intersection(shape, shapely.box(west, edges[:-1], east, edges[1:]))
    bands = bands[shapely.area(bands) > 0]
    buffered = [
        shapely.affinity.scale(
            shapely.affinity.scale(band, *scale, origin=(0, 0)).buffer(metres),
            *(1 / scale),
            origin=(0, 0),
        )
        for band, scale in zip(
            bands, ground.metres_per_unit(crs, ground.centres(bands)), strict=True
        )
    ]
    return shapely.union_all(ground.repaired(buffered))


def not_well_inside(area: Any, bounds: Box) -> Zone:
    """A prefilter: boxes that miss this zone lie in `area`. `bounds` is where most rows are."""
    if area.is_empty:
        return Zone.of_cells(np.zeros(1), np.zeros(1), np.ones((2, 2), dtype=bool))
    low, high = np.clip(np.reshape(bounds, (2, 2)), area.bounds[:2], area.bounds[2:])
    xs, ys = np.linspace(low, high, _CELLS_ACROSS + 1).T
    shapely.prepare(area)
    cells = shapely.box(xs[:-1, None], ys[None, :-1], xs[1:, None], ys[None, 1:])
    inside = shapely.contains_properly(area, cells) & (shapely.area(cells) > 0)
    return Zone.of_cells(xs, ys, ~np.pad(inside, 1))
