"""Finds the shapes around each offender that a map will list."""

from collections.abc import Iterable, Sequence

import numpy as np
import shapely

from spatial_health.common.parallel import by_rows
from spatial_health.diagnosis.sampling import Features
from spatial_health.editions.edition import Edition
from spatial_health.geo.arrays import Floats, Indices, Objects
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.rows import assess
from spatial_health.geo.simplifying import sizes_of
from spatial_health.geo.zone import Zone
from spatial_health.model.offences import Offence
from spatial_health.sources import Source
from spatial_health.topology.layer import LayerSpec

_TYPICAL = 1000
"""How many shapes show the layer's dimension and typical size."""
_FEWEST, _MOST = 8, 24
"""An offender's neighbours are the shapes whose boxes touch its own, clamped to this range."""


def around(
    offences: Sequence[Offence],
    source: Source | Edition,
    features: Features,
) -> dict[Offence, Objects]:
    """Each offence's neighbours, nearest first. `source` is read only for a large layer."""
    crs = features.crs
    sample = features.sample(_TYPICAL)
    offences = [o for o in offences if o.crs == crs and o.spot and np.isfinite(o.spot).all()]
    dimension = int(shapely.get_dimensions(sample).max(initial=0))
    if not (offences and dimension):  # a point has no outline to show
        return {}
    spots = np.array([offence.spot for offence in offences])
    boxes = shapely.bounds(np.array([offence.geometry for offence in offences], dtype=object))
    boxes = np.where(np.isfinite(boxes), boxes, np.tile(spots, 2))
    with np.errstate(all="ignore"):
        reach = np.fmax((boxes[:, 2:] - boxes[:, :2]).max(axis=1), np.median(sizes_of(sample)))
        windows = np.nan_to_num(boxes + reach[:, np.newaxis] * [-1, -1, 1, 1])

    def nearest(shapes: Objects) -> list[Indices]:
        tree = shapely.STRtree(shapes)
        bounds = shapely.bounds(shapes)
        found = (tree.query(window) for window in shapely.box(*windows.T))
        return [
            at[_ranked(bounds[at], box, spot)]
            for at, box, spot in zip(found, boxes, spots, strict=True)
        ]

    shapes, _ = features.outlines or (sample[:0], 0)
    if not features.outlines:
        spec = LayerSpec(dimension, crs)
        zone = Zone.around(windows)
        for rows in map(assess, _near(source, features, spec, zone)):
            at = rows.located_by_crs().get(crs, rows.indices[:0])
            some = rows.geometries_at(at[zone.touches(rows.bounds[at])])
            shapes = np.concatenate([shapes, some[np.unique(np.concatenate(nearest(some)))]])
    return {offence: shapes[at] for offence, at in zip(offences, nearest(shapes), strict=True)}


def _near(source: Source | Edition, own: Features, spec: LayerSpec, zone: Zone) -> Iterable[Chunk]:
    if not isinstance(source, Edition):
        return source.layer(spec).near(zone)
    is_near = by_rows(lambda some: zone.touches(own.where(some).boxes), len(own))
    return (chunk for _, chunk in source.chunks(own.rows[is_near]))


def _ranked(others: Floats, box: Floats, spot: Floats) -> Indices:
    apart = _gaps(others, box)
    order = np.lexsort([_gaps(others, np.tile(spot, 2)), apart])
    return order[: min(max(int((apart == 0).sum()), _FEWEST), _MOST)]


def _gaps(boxes: Floats, box: Floats) -> Floats:
    sides = np.maximum(boxes[:, :2] - box[2:], box[:2] - boxes[:, 2:])
    return np.asarray(sides.max(axis=1, initial=0))
