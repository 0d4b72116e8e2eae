"""The map coordinates of a batch, its reference and its offenders."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from spatial_health.checks.evidence import Evidence
from spatial_health.common.samples import sample_of
from spatial_health.diagnosis.inspection import Inspection
from spatial_health.diagnosis.sampling import Features
from spatial_health.editions.measure import edition_of
from spatial_health.geo import faults, ground
from spatial_health.geo.arrays import Objects, Points
from spatial_health.geo.plane import LocalPlane
from spatial_health.model.offences import Offence
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile
from spatial_health.outputs.drawing import Placing, joined

_MISPLACED_FIRST = 300


@dataclass(frozen=True)
class PlacedLayer:
    shapes: Objects
    rows: int
    """The number of rows that the shapes represent."""
    whole: bool = True
    """False if the shapes are only a sample."""
    tolerance: float = 0

    def shuffled(self) -> Objects:
        """The shapes in random order, so that any prefix is a fair sample."""
        return np.random.default_rng(0).permutation(self.shapes) if self.whole else self.shapes


def meridian(profile: Profile | None) -> float | None:
    """The longitude of the data's centre, or None if it is unknown or the data is near-global."""
    if plane := LocalPlane.of(profile):
        lon = Placing(0).points(plane.crs, plane.centre[np.newaxis])[0, 0]
        return float(lon) if np.isfinite(lon) and plane.half_size[0] < 9e6 else None
    return None


def batch(evidence: Evidence, found: Inspection, placing: Placing, most: int) -> PlacedLayer:
    """`most` limits the number of shapes, if they are only a sample."""
    rows = evidence.batch.rows - evidence.batch.faults.get(faults.MISSING, 0)
    if not found.features:
        return PlacedLayer(_of_profile(evidence.batch, placing, most), rows)
    if outlined := _outlined(found.features, rows, placing):
        return outlined
    # Misplaced rows come first, so that truncating the sample keeps them.
    boxes = {crs: sample_of(g.outside_boxes, _MISPLACED_FIRST) for crs, g in found.groups.items()}
    parts = [
        placing.shapes(crs, shapely.points((own[:, :2] + own[:, 2:]) / 2))
        for crs, own in boxes.items()
    ]
    parts += [placing.shapes(crs, own.sample(most)) for crs, own in found.features.items()]
    return PlacedLayer(joined(parts), rows, whole=False)


def reference(evidence: Evidence, found: Inspection, placing: Placing, most: int) -> PlacedLayer:
    earlier = evidence.reference
    if earlier and (outlined := _outlined(found.reference, earlier.rows, placing)):
        return outlined
    profiles = [earlier] if earlier else []
    if evidence.recorded.area:
        profiles = [past.profile for past in evidence.recorded.batches]
    known = joined(_of_profile(profile, placing, most) for profile in profiles)
    return PlacedLayer(known, sum(profile.rows for profile in profiles))


def _outlined(layer: Mapping[Crs, Features], rows: int, placing: Placing) -> PlacedLayer | None:
    parts, coarsest = [], 0.0
    for crs, own in layer.items():
        if not own.outlines:
            return None
        shapes, tolerance = own.outlines
        parts.append(placing.shapes(crs, shapes))
        if tolerance:
            scale = shapely.length(parts[-1]).sum() / shapely.length(shapes).sum()
            coarsest = max(coarsest, tolerance * scale)
    return PlacedLayer(joined(parts), rows, tolerance=coarsest) if parts else None


def _of_profile(profile: Profile, placing: Placing, most: int) -> Objects:
    """A sample of the rows as points, or else the bounding boxes."""
    if profile.frame and (edition := edition_of(profile)):
        edition = edition.in_crs(edition.frame)
        points = edition.points(sample_of(np.flatnonzero(edition.placed), most))
        return placing.shapes(edition.frame, shapely.points(points))
    boxes = [
        placing.shapes(g.crs, [shapely.box(*g.extent.bounds)]) for g in profile.groups if g.extent
    ]
    return joined(boxes)


def shapes(placing: Placing, found: Iterable[tuple[Crs, Any]]) -> Objects:
    by_crs: dict[Crs, list[Any]] = {}
    for crs, shape in found:
        by_crs.setdefault(crs, []).append(shape)
    return joined(placing.shapes(crs, own) for crs, own in by_crs.items())


def rows_at(centres: Objects, shapes: Objects) -> Objects:
    """Replace each centre with the shape that is centred there, if there is one."""
    if not (len(centres) and len(shapes)):
        return centres
    tree = shapely.STRtree(shapely.points(ground.centres(shapes)))
    (own, nearest), apart = tree.query_nearest(centres, return_distance=True, all_matches=False)
    fits = apart <= 0.02 * shapely.length(shapely.envelope(shapes[nearest]))
    centres[own[fits]] = shapes[nearest[fits]]
    return centres


def places(placing: Placing, offences: list[Offence]) -> Points:
    spots = np.array([offence.spot or (np.nan, np.nan) for offence in offences]).reshape(-1, 2)
    return _on_map(placing, offences, spots)


def _on_map(placing: Placing, offences: list[Offence], points: Points) -> Points:
    """Convert one point for each offence, from that offence's CRS."""
    for crs in {offence.crs for offence in offences}:
        own = np.array([offence.crs == crs for offence in offences])
        points[own] = placing.points(crs, points[own])
    return points


def reaches(placing: Placing, offences: list[Offence], neighbours: list[Objects]) -> list[float]:
    """View radii: twice the size of each offender (or else of its neighbour), and at least about 30 m."""
    sized = [
        near[0] if offence.geometry is None and len(near) else offence.geometry
        for offence, near in zip(offences, neighbours, strict=True)
    ]
    bounds = shapely.bounds(np.array(sized, dtype=object))
    low, high = (_on_map(placing, offences, corner) for corner in np.hsplit(bounds, 2))
    least = 30 if placing.meridian is None else 3e-4
    return list(np.fmax(least, 2 * np.abs(high - low).max(axis=1)))


def reach_of(place: Sequence[float], shapes: Objects) -> float:
    """The view radius around `place` that shows all of the nearest shape."""
    nearest = shapes[np.argmin(shapely.distance(shapes, shapely.Point(place)))]
    return float(np.abs(np.reshape(nearest.bounds, (2, 2)) - place).max())
