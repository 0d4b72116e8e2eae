"""Detects whether a layer is a coverage, and which of its faults are new."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import shapely

from spatial_health.geo import ground, nearby
from spatial_health.geo.arrays import Objects
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import horizontal
from spatial_health.geo.zone import Zone
from spatial_health.measures.coverage import LAYOUT, Coverage
from spatial_health.measures.packed import pack, table_of
from spatial_health.model.places import Crs
from spatial_health.topology.faults import Fault, Search
from spatial_health.topology.search import Layers
from spatial_health.topology.shapes import Shapes

# In a coverage, at least this share of the polygons' boundaries is shared with a neighbour.
_SHARED = 0.6
_MOST_OVERLAPPED = 0.1
_PROBES = 300
_MOST_KNOWN = 1000
# A fault that grew by at most this share counts as the same fault.
_GROWTH = 0.25
# Faults below this share of the median polygon area are tolerated while their count is stable.
_SLIVER_SHARE = 0.05


def typical_area(
    first: Callable[[int], Iterable[Chunk]], layers: Layers, rows: int, search: Search
) -> float | None:
    """The median polygon area in m², or None if the layer is not a coverage. Uses a sample."""
    spec = layers.spec
    # By the birthday paradox, a sample of 10 * sqrt(rows) has adjacent pairs in any row order.
    sample = Shapes.of(first(max(2000, round(10 * math.sqrt(rows)))), spec)
    if len(sample) < 2:
        return None
    probes = sample[:: len(sample) // _PROBES + 1]
    shared, overlapped = _contacts(probes, sample, search)
    if 0 < shared < _SHARED and len(sample) < rows and overlapped <= _MOST_OVERLAPPED:
        around = Zone.around(shapely.bounds(probes.geometries))
        shared, overlapped = _contacts(probes, Shapes.of(layers.batch.near(around), spec), search)
    if shared < _SHARED or overlapped > _MOST_OVERLAPPED:
        return None
    return float(np.median(shapely.area(ground.in_metres(spec.frame, probes.geometries))))


def _contacts(probes: Shapes, shapes: Shapes, search: Search) -> tuple[float, float]:
    """Returns (share of boundary points near a neighbour, share of probes overlapped by one)."""
    first = dict(zip(shapes.table["wkb"], shapes.geometries, strict=True))  # deduplicate
    reach = max(search.sliver_meters, 1e-3) / search.scale_range(probes.geometries)[1]

    def in_two(points: Objects, **predicate: Any) -> float:
        found = shapely.STRtree(list(first.values())).query(points, **predicate)[0]
        return float(np.mean(np.bincount(found, minlength=len(points)) > 1))

    along = (np.arange(len(probes) * 8) * 0.618034 % 1).reshape(-1, 8)  # golden-ratio sampling
    outlines = shapely.boundary(probes.geometries)[:, np.newaxis]
    on_outline = shapely.line_interpolate_point(outlines, along, normalized=True).ravel()
    inside = shapely.point_on_surface(probes.geometries)
    return in_two(on_outline, predicate="dwithin", distance=reach), in_two(
        inside, predicate="within"
    )


def _as_table(faults: Sequence[Fault], frame: Crs, datum: Crs) -> Any:
    """The faults, which are in `frame`, as a table. Boxes are in degrees on the datum of `datum`."""
    shapes = np.array([fault.geometry for fault in faults], dtype=object)
    corners, owner = shapely.get_coordinates(shapely.envelope(shapes), return_index=True)
    if frame.definition:
        datum = datum if datum.definition else frame
        corners = np.nan_to_num(ground.degrees(datum, nearby.converted(corners, frame, datum)))
        if horizontal(frame).is_projected:  # a box that crosses the antimeridian runs on past it
            corners[:, 0] += 360 * (corners[owner.searchsorted(owner), 0] - corners[:, 0] > 180)
    boxes = (
        shapely.bounds(shapely.multipoints(corners, indices=owner)) if faults else np.zeros((0, 4))
    )
    kinds = [fault.kind == "gap" for fault in faults]
    areas = [fault.size for fault in faults]
    return table_of(LAYOUT, [kinds, *boxes.T, areas])


def remembered(faults: Sequence[Fault], typical: float, search: Search) -> Coverage:
    """A bounded summary for the next edition: the largest faults, and counts of the small ones."""
    by_size = sorted(faults, key=lambda fault: -fault.size)
    usual: dict[str, float] = {
        fault.kind: _SLIVER_SHARE * typical
        for fault in faults
        if fault.size < _SLIVER_SHARE * typical
    }
    for fault in by_size[_MOST_KNOWN:]:
        usual[fault.kind] = max(usual.get(fault.kind, 0), fault.size * (1 + _GROWTH))
    small = Counter[str](fault.kind for fault in faults if fault.size <= usual.get(fault.kind, 0))
    known = pack(_as_table(by_size[:_MOST_KNOWN], search.frame, search.frame))
    return Coverage(packed=known, usual_areas=usual, usual_counts=small)


def new_among(
    faults: Sequence[Fault], before: Coverage, frame: Crs, earlier_frame: Crs
) -> tuple[list[Fault], list[Fault]]:
    """The new faults, as (to report, tolerated). Small ones are tolerated if few were added."""

    def is_small(fault: Fault) -> bool:
        return fault.size <= before.usual_areas.get(fault.kind, 0)

    now = Counter(fault.kind for fault in faults if is_small(fault))
    as_many = {kind for kind, n in now.items() if n <= (1 + _GROWTH) * before.small_faults(kind)}
    found: tuple[list[Fault], list[Fault]] = [], []
    for fault in _unexplained(faults, _as_table(faults, frame, earlier_frame), before.faults):
        found[fault.kind in as_many and is_small(fault)].append(fault)
    return found


def _unexplained(faults: Sequence[Fault], now: Any, then: Any) -> list[Fault]:
    """The faults that are over 25% larger than the earlier ones whose boxes they touch."""
    boxes = [
        shapely.box(*(table[side] for side in ("west", "south", "east", "north")))
        for table in (now, then)
    ]
    new, old = shapely.STRtree(boxes[1]).query(boxes[0])
    new, old = (side[now["is_gap"][new] == then["is_gap"][old]] for side in (new, old))
    with np.errstate(all="ignore"):
        shared = shapely.area(shapely.intersection(boxes[0][new], boxes[1][old]))
        alike = shared / np.maximum(shapely.area(boxes[0][new]), shapely.area(boxes[1][old]))
    # An old fault that persists, such as a river, must not also excuse a new hole in its box.
    still_there = (alike > 0.5) & (now["area"][new] > then["area"][old] * (1 - _GROWTH))
    counts = (alike > 0.5) | ~np.isin(old, old[still_there])
    accounted = np.bincount(new[counts], then["area"][old[counts]], minlength=len(faults))
    return [
        fault
        for fault, area in zip(faults, accounted, strict=True)
        if fault.size > area * (1 + _GROWTH)
    ]
