"""The CRSs and bounding boxes of a batch's rows."""

from collections.abc import Iterable
from functools import reduce

from pydantic import Field

from spatial_health.model.base import Frozen, State
from spatial_health.model.rows import Row, first_row

# Published world layers overshoot ±180/±90 by a few thousandths of a degree.
DEGREE_SLACK = 0.01
MAX_LONGITUDE, MAX_LATITUDE = 180 + DEGREE_SLACK, 90 + DEGREE_SLACK
# Far beyond any projection of the Earth in any unit, yet below the usual no-data sentinels.
MAX_COORDINATE = 1e12


class Crs(Frozen):
    """A coordinate reference system as a source declares it."""

    label: str
    definition: str | None = None
    """A definition that PROJ can parse, or None if the CRS is unknown or unusable."""
    srid: int | None = None
    with_heights: str | None = Field(default=None, exclude=True, repr=False)
    """The compound definition, if it has a vertical CRS. Kept for output files; checks ignore it."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Crs) and self._horizontal == other._horizontal

    def __hash__(self) -> int:
        return hash(self._horizontal)

    @property
    def _horizontal(self) -> tuple[object, ...]:
        return self.label, self.definition, self.srid


NO_CRS = Crs(label="no CRS")


class Extent(Frozen):
    """A bounding box, plus the gap in the data around x = 0.

    The gap distinguishes data that crosses the antimeridian (Fiji) from data that spans the world.
    """

    xmin: float
    ymin: float
    xmax: float
    ymax: float
    west_max: float | None = None
    """The greatest x below 0."""
    east_min: float | None = None
    """The least x >= 0."""

    def merge(self, other: "Extent") -> "Extent":
        return Extent(
            xmin=min(self.xmin, other.xmin),
            ymin=min(self.ymin, other.ymin),
            xmax=max(self.xmax, other.xmax),
            ymax=max(self.ymax, other.ymax),
            west_max=max(
                (x for x in (self.west_max, other.west_max) if x is not None), default=None
            ),
            east_min=min(
                (x for x in (self.east_min, other.east_min) if x is not None), default=None
            ),
        )

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        return self.xmin, self.ymin, self.xmax, self.ymax


def merge_extents(extents: Iterable[Extent | None]) -> Extent | None:
    present = [extent for extent in extents if extent]
    return reduce(Extent.merge, present) if present else None


class Framed(Frozen):
    """The extent of the same vertices, reprojected to the reference's CRS.

    Computed from the vertices, because reprojecting a bounding box inflates it.
    """

    crs: Crs
    extent: Extent


class CrsGroup(Frozen):
    """The geometries that share one declared CRS."""

    crs: Crs
    features: int
    in_degree_range: int = 0
    """The number of geometries within ±180/±90."""
    beyond_degree_range: int = 0
    """The number that extend past ±180/±90. Empty and non-finite geometries are in neither count."""
    off_earth: int = 0
    """The number with a coordinate too large for any CRS."""
    extent: Extent | None = None
    framed: Framed | None = None
    first: Row | None = None
    first_beyond: Row | None = None
    first_off_earth: Row | None = None

    def merge(self, other: "CrsGroup") -> "CrsGroup":
        return CrsGroup(
            crs=self.crs,
            features=self.features + other.features,
            in_degree_range=self.in_degree_range + other.in_degree_range,
            beyond_degree_range=self.beyond_degree_range + other.beyond_degree_range,
            off_earth=self.off_earth + other.off_earth,
            extent=merge_extents([self.extent, other.extent]),
            framed=self._merge_framed(other),
            first=first_row(self.first, other.first),
            first_beyond=first_row(self.first_beyond, other.first_beyond),
            first_off_earth=first_row(self.first_off_earth, other.first_off_earth),
        )

    def _merge_framed(self, other: "CrsGroup") -> Framed | None:
        if not (self.extent and other.extent):
            return self.framed or other.framed
        if self.framed and other.framed and self.framed.crs == other.framed.crs:
            return Framed(crs=self.framed.crs, extent=self.framed.extent.merge(other.framed.extent))
        return None


class Places(State):
    groups: tuple[CrsGroup, ...] = ()
    """Largest first."""

    def merge(self, other: "Places") -> "Places":
        groups: dict[Crs, CrsGroup] = {}
        for group in self.groups + other.groups:
            groups[group.crs] = groups[group.crs].merge(group) if group.crs in groups else group
        return Places(groups=tuple(sorted(groups.values(), key=_largest_first)))


def _largest_first(group: CrsGroup) -> tuple[int, str, str]:
    return -group.features, group.crs.label, group.crs.definition or ""
