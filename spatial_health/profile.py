"""The summary that a source is read into, and that checks are computed from.

Profiles merge: the profile of two halves equals the profile of the whole. They therefore hold
counts and bounds only; ratios are left to the checks.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import reduce
from operator import attrgetter
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

MAX_OFFENDERS = 10
# Ids are padded to this width for sorting, so that 9 comes before 10.
ID_WIDTH = 20
# Real world layers overshoot 180 by rounding error. This is about 0.1 m.
DEGREE_SLACK = 1e-6

Load = Literal["snapshot", "incremental"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Crs(Frozen):
    """A coordinate reference system as a source declares it."""

    label: str
    definition: str | None = None
    """Text that PROJ reads, or None where the CRS is unknown or unusable."""
    srid: int | None = None


NO_CRS = Crs(label="no CRS")


class Extent(Frozen):
    """A bounding box, with the gap that the data leaves around x = 0.

    The gap tells Fiji, which lies at both ends of the x axis, from a layer that spans the world.
    """

    xmin: float
    ymin: float
    xmax: float
    ymax: float
    west_max: float | None = None
    """The greatest x below 0."""
    east_min: float | None = None
    """The least x from 0 up."""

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
    """The extent of the same vertices in another CRS, the reference's.

    A box cannot be carried into another CRS afterwards without growing, so it is measured there.
    """

    crs: Crs
    extent: Extent


class Row(Frozen):
    """How to find a row again."""

    id: str | None
    file: str | None = None
    position: int = 0
    """The row's place in its file. Tables have no order, so there it is 0."""

    @property
    def order(self) -> tuple[str, int, str]:
        return self.file or "", self.position, (self.id or "").rjust(ID_WIDTH)


class Offender(Row):
    reason: str
    location: tuple[float, float] | None = None


def _first(*rows: Row | None) -> Row | None:
    return min((row for row in rows if row), key=lambda row: row.order, default=None)


class CrsGroup(Frozen):
    """The geometries that share one declared CRS."""

    crs: Crs
    features: int
    in_degree_range: int = 0
    """How many lie within ±180/±90."""
    beyond_degree_range: int = 0
    """How many reach beyond it. Empty and non-finite geometries are in neither count."""
    extent: Extent | None = None
    framed: Framed | None = None
    first: Row | None = None
    first_beyond: Row | None = None

    def merge(self, other: "CrsGroup") -> "CrsGroup":
        return CrsGroup(
            crs=self.crs,
            features=self.features + other.features,
            in_degree_range=self.in_degree_range + other.in_degree_range,
            beyond_degree_range=self.beyond_degree_range + other.beyond_degree_range,
            extent=merge_extents([self.extent, other.extent]),
            framed=self._merge_framed(other),
            first=_first(self.first, other.first),
            first_beyond=_first(self.first_beyond, other.first_beyond),
        )

    def _merge_framed(self, other: "CrsGroup") -> Framed | None:
        if not (self.extent and other.extent):
            return self.framed or other.framed
        if self.framed and other.framed and self.framed.crs == other.framed.crs:
            return Framed(crs=self.framed.crs, extent=self.framed.extent.merge(other.framed.extent))
        return None


class Tile(Frozen):
    """One raster or point-cloud file."""

    name: str
    kind: Literal["Raster", "PointCloud"]
    features: int
    """Its points. A raster is one feature."""
    faults: Mapping[str, str] = {}
    """Details, by reason."""
    nodata_ratio: float | None = None
    checksum: int = 0
    crs: Crs = NO_CRS
    bounds: tuple[float, float, float, float] | None = None


class Profile(Frozen):
    """What one read of a batch found. `Profile()` is the profile of nothing."""

    features: int = 0
    faults: Mapping[str, int] = {}
    """Bad rows by reason. A row has one reason at most."""
    types: Mapping[str, int] = {}
    groups: tuple[CrsGroup, ...] = ()
    offenders: tuple[Offender, ...] = ()
    tiles: tuple[Tile, ...] = ()
    """Where there are any, the groups count these and not their points."""
    damage: tuple[str, ...] = ()
    """Signs that a file is truncated or corrupt, so that rows may be missing."""
    notes: tuple[str, ...] = ()
    """What the reader wants a person to know, such as files that it left out."""
    checksum: int = 0
    """The sum of a hash of each geometry, where that was asked for. It ignores row order."""

    def merge(self, other: Self) -> "Profile":
        groups = {group.crs: group for group in self.groups}
        for group in other.groups:
            groups[group.crs] = groups[group.crs].merge(group) if group.crs in groups else group
        offenders = sorted(
            self.offenders + other.offenders, key=lambda row: (row.order, row.reason)
        )
        return Profile(
            features=self.features + other.features,
            faults=_add(self.faults, other.faults),
            types=_add(self.types, other.types),
            groups=tuple(sorted(groups.values(), key=_largest_first)),
            offenders=tuple(offenders[:MAX_OFFENDERS]),
            tiles=tuple(sorted(self.tiles + other.tiles, key=attrgetter("name"))),
            damage=tuple(sorted({*self.damage, *other.damage})),
            notes=tuple(sorted({*self.notes, *other.notes})),
            checksum=self.checksum + other.checksum,
        )

    @property
    def rows(self) -> int:
        """How many things have a geometry of their own: features, or tiles."""
        return len(self.tiles) or self.features

    @property
    def bad_rows(self) -> int:
        return sum(self.faults.values())

    @property
    def frame(self) -> Crs | None:
        """The CRS in which other data is compared with this: its most common known one."""
        return next((g.crs for g in self.groups if g.crs.definition and g.extent), None)


def merge_profiles(profiles: Iterable[Profile]) -> Profile:
    return reduce(Profile.merge, profiles, Profile())


def _add(left: Mapping[str, int], right: Mapping[str, int]) -> dict[str, int]:
    total = Counter(left) + Counter(right)
    return dict(sorted(total.items(), key=lambda item: (-item[1], item[0])))


def _largest_first(group: CrsGroup) -> tuple[int, str, str]:
    return -group.features, group.crs.label, group.crs.definition or ""


class TableIndex(Frozen):
    """What the catalogs and the planner say about one table's spatial index."""

    table: str
    required: bool
    """Whether the table is named in `index_tables`."""
    state: Literal["usable", "missing", "invalid", "unusable", "not_applicable"]
    detail: str = ""
    fix: str | None = None
    rows: int = 0
    index_scans: int = 0
    """Scans of the spatial indexes alone."""
    sequential_scans: int = 0
    tables: tuple[str, ...] = ()
    """The stored tables that the counts are of."""
