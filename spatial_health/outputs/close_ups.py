"""Small maps of single faults, among their neighbours."""

from functools import partial
from typing import Any

import numpy as np
import shapely

from spatial_health.diagnosis.inspection import Inspection
from spatial_health.geo import faults, ground
from spatial_health.geo.arrays import Objects, Points
from spatial_health.model.offences import Offence
from spatial_health.model.rows import Offender
from spatial_health.model.scene import Box, Map, Pin
from spatial_health.outputs.drawing import Placing, joined
from spatial_health.outputs.phrases import row_ids
from spatial_health.outputs.sheet import Figures, Sheet

_MOST_PARTS = 30


def of(
    offence: Offence, row: Offender, number: int, found: Inspection, vertices: int
) -> Map | None:
    """`row` is the offender as the scene lists it, at index `number`."""
    crs = offence.crs
    between_rows = found.is_between_rows(offence)
    location = np.array([row.location])
    meridian = Placing(0).points(crs, location)[0, 0]
    placing = Placing(meridian if np.isfinite(meridian) else None)
    own = placing.shapes(crs, [offence.geometry])
    spot = placing.points(crs, location)[0]
    if not (len(own) and np.isfinite(spot).all()):
        return None
    corners = shapely.get_coordinates(own)
    missing: list[Any] = []
    if _has_only_vertices(offence):
        own = _lines(runs := _runs(corners))
        if row.reason == faults.UNCLOSED_RING and len(runs[-1]) > 1:
            missing = [shapely.linestrings(runs[-1][[-1, 0]])]
            spot = runs[-1][[-1, 0]].mean(axis=0)

    size = float(np.ptp(corners, axis=0).max()) or (3e-4 if placing.meridian is not None else 30)
    distances = np.unique(np.abs(corners - spot).max(axis=1))
    reach = min(1.3 * distances[min(3, len(distances) - 1)], size / 4)
    reach = (0.8 * shapely.length(missing[0]) if missing else reach) or size / 4
    centre = corners.min(axis=0) / 2 + corners.max(axis=0) / 2
    whole = _around(centre, size * (1.5 if between_rows else 0.9))
    near = placing.shapes(crs, found.neighbours.get(offence, ()))
    near = near[~shapely.equals_exact(near, own[0])]
    closest = corners[np.argsort(np.abs(corners - spot).max(axis=1))[:50]]
    sheet = Sheet()
    figures = partial(Figures, step=reach / 3000)
    # Simplification could hide the fault or create a new one.
    sheet.keep_edges_in(joined([near, own]), _around(spot, 3 * reach))
    # Unfilled, because not all neighbours are drawn and the missing ones would look like gaps.
    sheet.add_or_dot(figures("batch", _near_parts(near, spot), unfilled=True), vertices)
    style = "between" if between_rows else "faulty"
    sheet.add_or_dot(figures(style, _near_parts(own, spot)), vertices)
    sheet.add_exact(figures("missing", np.array(missing, dtype=object)))
    sheet.add_exact(figures("vertices", shapely.points(closest)))
    return Map(
        caption=f"{row_ids(row)}: {faults.in_words(row.reason)}",
        on_earth=placing.meridian is not None,
        drawings=sheet.drawings(),
        views={"with its neighbours": whole, "at the fault": _around(spot, reach)},
        pins=[Pin(number=number, x=spot[0], y=spot[1], reach=reach)],
    )


def as_drawn(offence: Offence) -> Any:
    """The geometry to draw. A malformed one becomes lines through its vertices."""
    if not _has_only_vertices(offence):
        return offence.geometry
    return shapely.geometrycollections(_lines(_runs(shapely.get_coordinates(offence.geometry))))


def _has_only_vertices(offence: Offence) -> bool:
    is_malformed = offence.offender.reason in faults.MALFORMED
    return bool(is_malformed and shapely.get_dimensions(offence.geometry) == 0)


def _lines(runs: list[Points]) -> Objects:
    lines = [shapely.linestrings(run) if len(run) > 1 else shapely.Point(run[0]) for run in runs]
    return np.array(lines, dtype=object)


def _around(centre: Points, reach: float) -> Box:
    x, y = centre.tolist()
    return x - reach, y - reach, x + reach, y + reach


def _runs(corners: Points) -> list[Points]:
    """Split a malformed geometry's vertices into rings. A ring ends where it returns to its start."""
    runs, start = [], 0
    for end in range(1, len(corners)):
        if end - start >= 3 and (corners[end] == corners[start]).all():
            runs.append(corners[start : end + 1])
            start = end + 1
    return [*runs, corners[start:]] if start < len(corners) else runs


def _near_parts(shapes: Objects, spot: Points) -> Objects:
    """The shapes or, if they have too many rings and lines, only those nearest to `spot`."""
    parts = ground.single_parts(shapes)
    lines = joined([shapely.get_rings(parts), parts[shapely.get_dimensions(parts) == 1]])
    nearest = np.argsort(shapely.distance(lines, shapely.Point(spot)))[:_MOST_PARTS]
    return shapes if len(lines) <= _MOST_PARTS else lines[nearest]
