"""Extents on the ground: true metres at any latitude, and across the antimeridian."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from spatial_health.geo.crs import from_definition, horizontal, same, transformer, unit_size
from spatial_health.model.places import DEGREE_SLACK, Crs, CrsGroup, Extent, merge_extents
from spatial_health.model.profile import Profile

if TYPE_CHECKING:
    from pyproj._crs import AreaOfUse  # the type that pyproj's stubs give `area_of_use`

Point = tuple[float, float]
Box = tuple[float, float, float, float]

# A box crosses the antimeridian only if that narrows it by this share of the globe (30°).
# Otherwise a worldwide layer's box would flip whenever its rows near longitude 0 change.
_WRAP_GAIN = 1 / 12
_STEPS = 32


@lru_cache(maxsize=64)
def geodetic(crs: Crs) -> Crs:
    """Longitude and latitude on the CRS's own datum, in degrees from Greenwich."""
    base = horizontal(crs).geodetic_crs
    found = from_definition(base.to_wkt() if base else "EPSG:4326")
    meridian, ellipsoid = horizontal(found).prime_meridian, horizontal(found).get_geod()
    if ellipsoid and (unit_size(found) != 1 or (meridian and meridian.longitude)):
        return from_definition(f"+proj=longlat +a={ellipsoid.a} +b={ellipsoid.b} +type=crs")
    return found


def lon_lat(crs: Crs, point: Point) -> Point | None:
    """Degrees on the CRS's own datum, or None for a point that is not on Earth."""
    if (to_degrees := transformer(crs, geodetic(crs))) is None:
        return None
    lon, lat = to_degrees.transform(*point)
    if not (abs(lon) <= 540 and abs(lat) <= 90 + DEGREE_SLACK):
        return None
    return lon, max(-90.0, min(90.0, lat))


def distance(crs: Crs, start: Point, end: Point) -> float:
    """Geodesic distance in metres. Infinite if a longitude or latitude is out of range."""
    parsed = horizontal(crs)
    here = lon_lat(crs, start)
    there = lon_lat(crs, end)
    ellipsoid = parsed.get_geod()
    if here and there and ellipsoid:
        return float(ellipsoid.inv(*here, *there)[2])
    # A corner of a valid bounding box can lie outside the projection's domain.
    return math.dist(start, end) * unit_size(crs) if parsed.is_projected else math.inf


def place_name(lon: float, lat: float, digits: int = 4) -> str:
    lon = math.remainder(lon, 360)
    across = f"{abs(lon):.{digits}f}° {'W' if lon < 0 else 'E'}"
    return f"{across}, {abs(lat):.{digits}f}° {'S' if lat < 0 else 'N'}"


def _along(start: Point, end: Point) -> list[Point]:
    (x0, y0), (x1, y1) = start, end
    return [(x0 + (x1 - x0) * i / _STEPS, y0 + (y1 - y0) * i / _STEPS) for i in range(_STEPS + 1)]


def _length(crs: Crs, start: Point, end: Point) -> float:
    return sum(distance(crs, *step) for step in pairwise(_along(start, end)))


@lru_cache(maxsize=64)
def period_of(crs: Crs) -> float | None:
    """The width of the world, for systems whose x axis wraps around it, such as Web Mercator."""
    if not crs.definition:
        return None
    if horizontal(crs).is_geographic:
        return 360 / unit_size(crs)
    if (project := transformer(geodetic(crs), crs)) is None:
        return None
    east, north_east, west = project.transform([90, 90, -90], [0, 45, 0])[0]
    cylindrical = (
        0 < east < math.inf and math.isclose(east, north_east) and math.isclose(east, -west)
    )
    return 4 * east if cylindrical else None


def _across_antimeridian(extent: Extent, period: float) -> Box:
    """The bounding box with negative x shifted east by one period."""
    xmin = extent.xmin + period if extent.east_min is None else extent.east_min
    xmax = extent.xmax if extent.west_max is None else extent.west_max + period
    return xmin, extent.ymin, xmax, extent.ymax


def boxes(crs: Crs, *extents: Extent) -> list[Box]:
    """The extents as bounding boxes, wrapped across the antimeridian if that is much narrower."""
    whole = merge_extents(extents)
    period = period_of(crs)
    if whole and period and whole.west_max is not None and whole.east_min is not None:
        xmin, _, xmax, _ = _across_antimeridian(whole, period)
        if (whole.xmax - whole.xmin) - (xmax - xmin) > period * _WRAP_GAIN:
            return [_across_antimeridian(extent, period) for extent in extents]
    return [extent.bounds for extent in extents]


def extent_in(frame: Crs, group: CrsGroup) -> Extent | None:
    """A group's extent in `frame`, or None if it cannot be transformed."""
    if group.extent is None or not group.crs.definition:
        return None
    if same(group.crs, frame):
        return group.extent
    if group.framed and same(group.framed.crs, frame):
        return group.framed.extent
    # The vertices were not measured in this CRS. Transform the box, which overestimates.
    if (project := transformer(group.crs, frame)) is None:
        return None
    xmin, ymin, xmax, ymax = boxes(group.crs, group.extent)[0]
    corners = [(xmin, ymin), (xmax, ymin), (xmax, ymax), (xmin, ymax), (xmin, ymin)]
    outline = [point for side in pairwise(corners) for point in _along(*side)]
    xs, ys = project.transform([x for x, _ in outline], [y for _, y in outline])
    if not all(map(math.isfinite, (*xs, *ys))):
        return None
    return Extent(
        xmin=min(xs),
        ymin=min(ys),
        xmax=max(xs),
        ymax=max(ys),
        west_max=max((x for x in xs if x < 0), default=None),
        east_min=min((x for x in xs if x >= 0), default=None),
    )


def centre(box: Box) -> Point:
    return box[0] / 2 + box[2] / 2, box[1] / 2 + box[3] / 2


@dataclass(frozen=True)
class Comparison:
    """The bounding boxes of a batch and its reference, in the reference's CRS."""

    crs: Crs
    batch: Box
    reference: Box

    def drift(self) -> float:
        """Metres between the centres."""
        return distance(self.crs, centre(self.batch), centre(self.reference))

    def area_ratio(self, shortest_side: float) -> float:
        """Sides count as at least `shortest_side` metres, which gives points and lines an area."""

        def area(box: Box) -> float:
            x, y = centre(box)
            width = _length(self.crs, (box[0], y), (box[2], y))
            height = _length(self.crs, (x, box[1]), (x, box[3]))
            return max(width, shortest_side) * max(height, shortest_side)

        return area(self.batch) / area(self.reference)

    def reach(self, margin: float) -> float:
        """Metres by which the batch extends past the reference's box plus a relative `margin`."""
        west, south, east, north = self.reference
        wider, taller = (east - west) * margin, (north - south) * margin
        xmin, ymin, xmax, ymax = self.batch
        x, y = centre(self.batch)
        overshoots = [
            ((xmin, y), (max(xmin, west - wider), y)),
            ((xmax, y), (min(xmax, east + wider), y)),
            ((x, ymin), (x, max(ymin, south - taller))),
            ((x, ymax), (x, min(ymax, north + taller))),
        ]
        return max((distance(self.crs, a, b) for a, b in overshoots if a != b), default=0.0)


def compare(batch: Profile, reference: Profile) -> Comparison | None:
    """Pair the bounding boxes, or None if either cannot be put in the reference's CRS.

    Geometries whose CRS is unknown are left out.
    """
    if (frame := reference.frame) is None:
        return None
    ours, theirs = whole_extent(frame, batch), whole_extent(frame, reference)
    return Comparison(frame, *boxes(frame, ours, theirs)) if ours and theirs else None


def whole_extent(frame: Crs, profile: Profile) -> Extent | None:
    placed = [extent_in(frame, g) for g in profile.groups if g.extent and g.crs.definition]
    return None if None in placed else merge_extents(placed)


def in_area(area: "AreaOfUse", lon: float, lat: float, lon_slack: float, lat_slack: float) -> bool:
    """Whether a place lies in an area of use, which may cross the antimeridian."""
    width = (area.east - area.west) % 360 or 360
    in_longitude = (lon - area.west + lon_slack) % 360 <= width + 2 * lon_slack
    return in_longitude and area.south - lat_slack <= lat <= area.north + lat_slack


def outside_area_of_use(group: CrsGroup, slack_degrees: float) -> bool:
    """Whether a group extends beyond its CRS's area of use, if the CRS has one."""
    area = horizontal(group.crs).area_of_use
    if area is None or group.extent is None:
        return False
    xmin, ymin, xmax, ymax = box = boxes(group.crs, group.extent)[0]
    x, y = centre(box)
    # Test the midpoints of the sides, since the corners may lie far from any data.
    for point in ((xmin, y), (xmax, y), (x, ymin), (x, ymax)):
        place = lon_lat(group.crs, point)
        if not (place and in_area(area, *place, slack_degrees, slack_degrees)):
            return True
    return False
