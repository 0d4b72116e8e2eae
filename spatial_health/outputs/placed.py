"""Where a profile's rows and its offenders lie on a map."""

import numpy as np
import shapely

from spatial_health.compare.edition import Edition
from spatial_health.diagnosis.offences import Offence
from spatial_health.geo import ground, nearby
from spatial_health.geo.arrays import Objects, Points
from spatial_health.geo.plane import LocalPlane
from spatial_health.measures.summaries import has_summaries
from spatial_health.model.profile import Profile
from spatial_health.outputs.drawing import Placing

_MOST_POINTS = 20_000


def meridian(profile: Profile | None) -> float | None:
    """The longitude of its middle, unless it spans much of the world."""
    if plane := LocalPlane.of(profile):
        lon = Placing(0).points(plane.crs, plane.centre[np.newaxis])[0, 0]
        return float(lon) if np.isfinite(lon) and plane.half_size[0] < 9e6 else None
    return None


def of_profile(profile: Profile, placing: Placing) -> Objects:
    """Some of its rows as points, or else its bounding boxes."""
    if has_summaries(profile) and profile.frame:
        edition = Edition(profile)
        points = nearby.thinned(edition.points[edition.placed], _MOST_POINTS)
        return placing.shapes(edition.frame, shapely.points(points))
    boxes = [
        placing.shapes(g.crs, [shapely.box(*g.extent.bounds)]) for g in profile.groups if g.extent
    ]
    return np.concatenate([np.zeros(0, dtype=object), *boxes])


def rows_at(centres: Objects, shapes: Objects) -> Objects:
    """The shape that has each centre, where the map has it."""
    if not (len(centres) and len(shapes)):
        return centres
    tree = shapely.STRtree(shapely.points(ground.centres(shapes)))
    (own, nearest), apart = tree.query_nearest(centres, return_distance=True, all_matches=False)
    fits = apart <= 0.02 * shapely.length(shapely.envelope(shapes[nearest]))
    centres[own[fits]] = shapes[nearest[fits]]
    return centres


def places(placing: Placing, offences: list[Offence]) -> Points:
    places = np.array([offence.spot or (np.nan, np.nan) for offence in offences]).reshape(-1, 2)
    for crs in {offence.crs for offence in offences}:
        own = np.array([offence.crs == crs for offence in offences])
        places[own] = placing.points(crs, places[own])
    return places


def reaches(placing: Placing, offences: list[Offence]) -> list[float]:
    """Twice each offender's size, and some tens of metres at least."""
    reaches = np.full(len(offences), 30 if placing.meridian is None else 3e-4, dtype=float)
    bounds = shapely.bounds(np.array([offence.geometry for offence in offences], dtype=object))
    for crs in {offence.crs for offence in offences}:
        own = np.array([offence.crs == crs for offence in offences])
        low, high = (placing.points(crs, bounds[own, side : side + 2]) for side in (0, 2))
        reaches[own] = np.fmax(reaches[own], 2 * np.abs(high - low).max(axis=1))
    return list(reaches)
