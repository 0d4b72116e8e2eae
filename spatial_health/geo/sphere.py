"""Validity of polygons whose edges are great circles (`geography`, GeoParquet `edges`)."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from spatial_health.geo import antimeridian, faults, nearby


def needs_sphere(
    geometries: NDArray[np.object_], bounds: NDArray[np.float64], planar_valid: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """The rows for which the planar answer may be wrong on the sphere."""
    width, height = bounds[:, 2] - bounds[:, 0], bounds[:, 3] - bounds[:, 1]
    large = np.maximum(width, height) > faults.PLANAR_SPAN_DEGREES
    polygonal = shapely.get_dimensions(geometries) == 2
    return np.asarray(polygonal & ((width > 180) | (large & ~planar_valid)))


def fault_on_sphere(geometry: Any, planar: faults.Fault | None) -> faults.Fault | None:
    """The geometry's fault on the sphere, given its fault on the plane."""
    # Data that is cut at the antimeridian is valid, though its cut edges meet on the sphere.
    if planar is None and not antimeridian.has_crossing_ring(geometry, 360):
        return None
    vectors = nearby.unit_vectors(shapely.get_coordinates(geometry))
    # An orthonormal frame whose first axis points at the geometry.
    centre = vectors.max(axis=0) + vectors.min(axis=0)
    frame = np.linalg.svd(centre[np.newaxis])[2]
    if frame[0] @ centre < 0:
        frame = -frame
    local = vectors @ frame.T
    # The gnomonic projection keeps great circles straight, but shows less than a hemisphere.
    # The stereographic one shows the rest, and bends only very long edges.
    eye = 0.0 if local[:, 0].min() > 0.05 else 1.0
    plane = local[:, 1:] / np.maximum(local[:, :1] + eye, 1e-12)
    projected = shapely.set_coordinates(shapely.force_2d(geometry), plane)
    if shapely.is_valid(projected):
        return None
    reason, location = faults.from_geos(shapely.is_valid_reason(projected))
    if location is None:
        return reason, None
    u, v = location
    x, y, z = np.array([1 if eye == 0 else (1 - u * u - v * v) / 2, u, v]) @ frame
    return reason, faults.finite_point(
        *np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    )
