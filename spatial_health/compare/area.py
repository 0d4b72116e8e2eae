"""The area that a feed's accepted batches cover, as a bounding box for each cluster of rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from spatial_health.common import lazy_polars as pl
from spatial_health.compare.constants import FEW, LARGE, RARE
from spatial_health.editions.measure import edition_of
from spatial_health.geo import geodesy
from spatial_health.geo.crs import horizontal, same
from spatial_health.model.base import Frozen
from spatial_health.model.places import Crs, CrsGroup, Extent
from spatial_health.model.profile import Counts, Profile

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition
    from spatial_health.geo.arrays import Floats, Points

_MOST_BOXES = 32
# A settled area grows only after this many more batches (or a release), so that it cannot creep.
_WAITING_BATCHES = 8


class Region(NamedTuple):
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    rows: int

    @property
    def low(self) -> geodesy.Point:
        return self.xmin, self.ymin

    @property
    def high(self) -> geodesy.Point:
        return self.xmax, self.ymax

    @property
    def size(self) -> float:
        return max(self.xmax - self.xmin, self.ymax - self.ymin)

    def distance_to(self, other: "Region") -> float:
        across = max(self.xmin - other.xmax, other.xmin - self.xmax)
        return max(across, self.ymin - other.ymax, other.ymin - self.ymax)

    def covers(self, other: "Region", margin: float) -> bool:
        """Whether `other` fits in this box, padded on each side by `margin` times its size."""
        wider, taller = (self.xmax - self.xmin) * margin, (self.ymax - self.ymin) * margin
        across = self.xmin - wider <= other.xmin and other.xmax <= self.xmax + wider
        return across and self.ymin - taller <= other.ymin and other.ymax <= self.ymax + taller

    def union(self, other: "Region") -> "Region":
        xmin, ymin = map(min, self.low, other.low)
        xmax, ymax = map(max, self.high, other.high)
        return Region(xmin, ymin, xmax, ymax, self.rows + other.rows)

    def clipped_to(self, other: "Region") -> "Region":
        xmin, ymin = map(max, self.low, other.low)
        xmax, ymax = map(min, self.high, other.high)
        return Region(xmin, ymin, xmax, ymax, self.rows)

    def as_group(self, crs: Crs) -> CrsGroup:
        west = min(self.xmax, 0) if self.xmin < 0 else None
        east = max(self.xmin, 0) if self.xmax >= 0 else None
        box = Extent(
            xmin=self.xmin,
            ymin=self.ymin,
            xmax=self.xmax,
            ymax=self.ymax,
            west_max=west,
            east_min=east,
        )
        return CrsGroup(crs=crs, features=self.rows, extent=box)


def _cell_size(crs: Crs) -> float:
    """About 1 km, in the units of the CRS."""
    return 2.0**-7 if horizontal(crs).is_geographic else 2.0**10


def joined(known: Sequence[Region], more: Iterable[Region], crs: Crs) -> list[Region]:
    """Merge boxes whose gap is at most 2 km, or at most a fifth of the larger box's size.

    The box with the most rows comes first. Boxes only grow, so the input order does not matter.
    """
    regions = list(known)
    least = 2 * _cell_size(crs)

    def are_near(one: Region, other: Region) -> bool:
        return one.distance_to(other) <= max(least, LARGE * max(one.size, other.size))

    for new in more:
        while near := [region for region in regions if are_near(region, new)]:
            for region in near:
                regions.remove(region)
                new = new.union(region)
        regions.append(new)
    return sorted(regions, key=lambda region: (-region.rows, region))


class Outline(Frozen):
    """The bounding boxes of one batch: small enough for the ledger to keep permanently."""

    features: int
    crs: Crs | None = None
    regions: tuple[Region, ...] = ()

    @classmethod
    def of(cls, profile: Profile) -> "Outline":
        if not ((frame := profile.frame) and (extent := geodesy.whole_extent(frame, profile))):
            return cls(features=profile.features)
        whole = Region(*extent.bounds, profile.rows)
        parts = _regions(edition.in_crs(frame), whole) if (edition := edition_of(profile)) else []
        if len(parts) < 2:
            parts = [whole]
            if geodesy.boxes(frame, extent)[0] != extent.bounds:  # it crosses the antimeridian
                east, west = extent.east_min or 0, extent.west_max or 0
                parts = [whole._replace(xmin=east), whole._replace(xmax=west)]
        return cls(features=profile.features, crs=frame, regions=tuple(parts))

    def in_crs(self, crs: Crs) -> list[Region]:
        if self.crs is None or same(self.crs, crs):
            return list(self.regions)
        moved = ((geodesy.extent_in(crs, own.as_group(self.crs)), own.rows) for own in self.regions)
        return [Region(*extent.bounds, rows) for extent, rows in moved if extent]


def _regions(edition: "Edition", whole: Region) -> list[Region]:
    """Bin the rows in the finest grid that needs at most `_MOST_BOXES` cells, then merge cells."""
    size = _cell_size(edition.frame)
    xy = pl.col("x", "y")
    points = pl.LazyFrame(edition.points(), ["x", "y"], orient="row").drop_nans()
    cells = points.group_by((xy / size).floor()).len().collect()
    while len(cells) > _MOST_BOXES:
        cells = cells.group_by((xy / 2).floor()).agg(pl.sum("len"))
        size = 2 * size
    boxes = [
        Region(x * size, y * size, (x + 1) * size, (y + 1) * size, edition.scaled_up(count))
        for x, y, count in cells.sort(xy).iter_rows()
    ]
    return [part.clipped_to(whole) for part in joined([], boxes, edition.frame)]


class Accepted(NamedTuple):
    batch_number: int
    outline: Outline
    released: bool = False


@dataclass(frozen=True)
class Area:
    features: int = 0
    crs: Crs | None = None
    regions: Sequence[Region] = ()
    settled: bool = False
    """Whether the area has stopped growing, so that a batch outside it is suspect."""

    @classmethod
    def of(
        cls,
        seed: Outline | None,
        accepted: Sequence[Accepted],
        *,
        margin: float,
        settled_after: int,
        open_batch: int = 0,
    ) -> "Area":
        """`accepted` is oldest first. A `seed` makes the area settled from the start.

        Batch number `open_batch` may get more items, so it does not count towards `settled_after`.
        """
        outlines = [*filter(None, [seed]), *(run.outline for run in accepted)]
        features = sum(outline.features for outline in outlines)
        if not (crs := next((own.crs for own in reversed(outlines) if own.crs), None)):
            return cls(features)
        regions = joined([], seed.in_crs(crs) if seed else [], crs)
        settled = bool(regions) or not settled_after
        quiet = set[int]()
        grown_by = None
        recent = list(dict.fromkeys(run.batch_number for run in accepted))[-_WAITING_BATCHES:]
        for run in accepted:
            parts = run.outline.in_crs(crs)
            settled = settled or len(quiet - {run.batch_number}) >= settled_after
            if not settled and _reaches_beyond(parts, regions, margin):
                quiet = set()
                grown_by = run.batch_number
            elif run.batch_number != grown_by:
                quiet.add(run.batch_number)
            if run.released or not (settled and regions and run.batch_number in recent):
                regions = joined(regions, parts, crs)
        return cls(features, crs, regions, settled or len(quiet - {open_batch}) >= settled_after)

    @property
    def profile(self) -> Profile:
        """A profile of the region with the most rows, for maps and diagnosis."""
        groups = [self.regions[0].as_group(self.crs)] if self.crs and self.regions else []
        counts = Counts(features=self.features)
        return Profile(states={"counts": counts, "places": {"groups": groups}})

    @property
    def radius(self) -> float:
        """A quarter of the main region's diagonal, in metres."""
        main = self.regions[0]
        return geodesy.distance(self.crs, main.low, main.high) / 4 if self.crs else 0

    def distances(self, places: "Points", margin: float) -> "Floats":
        """Metres from each point to the nearest region, padded by `margin` times its size.

        The distance is infinite for a point that is not on Earth.
        """
        import numpy as np

        from spatial_health.geo import nearby

        assert self.crs is not None
        found = np.full(len(places), np.inf)
        period = geodesy.period_of(self.crs)
        for region in self.regions:
            low, high = np.array([region.low, region.high])
            open_ = np.flatnonzero(found > 0)
            points = places[open_]
            if period:  # wrap x to within half the globe of this region's centre
                points[:, 0] -= period * np.round((points[:, 0] - (low[0] + high[0]) / 2) / period)
            edge = np.clip(points, low - margin * (high - low), high + margin * (high - low))
            found[open_[inside := (edge == points).all(axis=1)]] = 0
            ends = (nearby.geocentric(self.crs, some[~inside]) for some in (edge, points))
            apart = np.linalg.norm(np.subtract(*ends), axis=1)
            found[open_[~inside]] = np.fmin(found[open_[~inside]], apart)
        return found


def _reaches_beyond(parts: Sequence[Region], regions: Sequence[Region], margin: float) -> bool:
    """Whether more rows lie outside `regions` than can be dismissed as strays."""
    outside = sum(p.rows for p in parts if not any(own.covers(p, margin) for own in regions))
    return outside > max(0, most_strays(sum(part.rows for part in parts)))


def most_strays(rows: float) -> float:
    """How many distant rows of a batch still count as strays (outliers), not as a new area."""
    return min(max(FEW, RARE * rows), (rows - 1) / 2)
