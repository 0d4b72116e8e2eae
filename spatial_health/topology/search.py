"""Finds a layer's faults: load the suspects, then their neighbours, then run the exact tests."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from spatial_health.geo.arrays import Floats
from spatial_health.geo.zone import Zone
from spatial_health.topology import overlaps
from spatial_health.topology.faults import Fault, Kind, Search
from spatial_health.topology.gaps import Holes
from spatial_health.topology.layer import Layer, LayerSpec
from spatial_health.topology.shapes import Shapes
from spatial_health.topology.undershoots import Ends

EVERYWHERE = np.array([[-1e300, -1e300, 1e300, 1e300]])


@dataclass(frozen=True)
class Layers:
    """A batch and, for an incremental load, the rows that it is added to."""

    spec: LayerSpec
    batch: Layer
    reference: Layer | None = None

    def suspects(self, *, of_reference: bool) -> Shapes:
        if self.reference is None:
            return Shapes.of(self.batch.suspects(), self.spec)
        # Any row of an incremental batch may overlap the reference, so all are suspects.
        batch = Shapes.of(self.batch.near(Zone.around(EVERYWHERE)), self.spec)
        return batch + Shapes.of(
            self.reference.suspects() if of_reference else (), self.spec, in_batch=False
        )

    def others(self, boxes: Sequence[Floats], suspects: Shapes) -> Shapes:
        """The non-suspect rows whose bounding box intersects one of `boxes`."""
        if not len(wanted := np.concatenate([np.zeros((0, 4)), *boxes])):
            return suspects[:0]
        chunks = (self.reference or self.batch).near(Zone.around(wanted))
        found = Shapes.of(chunks, self.spec, in_batch=not self.reference).without(suspects)
        tree = shapely.STRtree(found.geometries)
        touched = np.zeros(len(found), dtype=bool)
        for part in np.array_split(wanted, len(wanted) // 1000 + 1) if len(found) else ():
            touched[tree.query(shapely.box(*part.T))[1]] = True
        return found[touched]


def of_polygons(layers: Layers, kinds: Collection[Kind], search: Search) -> list[Fault]:
    suspects = layers.suspects(of_reference="gap" in kinds)
    holes = Holes.among(suspects if "gap" in kinds else suspects[:0], search)
    boxes = [shapely.bounds(holes.points)]
    if "overlap" in kinds:
        boxes.append(np.unique(shapely.bounds(suspects.geometries[suspects.in_batch]), axis=0))
    others = layers.others(boxes, suspects)
    faults = list(holes.gaps(suspects, others, search))
    if "overlap" in kinds:
        # Sealed polygons overlap only if a whole group of them lies on top of another. Such a group
        # shows up next to a suspect, but may extend anywhere, so load all rows.
        if not layers.reference and overlaps.any_meet(others.geometries):
            others = layers.others([EVERYWHERE], suspects)
        faults += overlaps.find(suspects + others, search)
    return faults


def of_lines(layers: Layers, search: Search) -> list[Fault]:
    suspects = layers.suspects(of_reference=False)
    ends = Ends.of(suspects, search)
    return list(ends.undershoots(suspects + layers.others([ends.boxes], suspects), search))
