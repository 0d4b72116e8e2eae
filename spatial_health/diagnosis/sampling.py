"""Samples a batch's features for the diagnosis and the map, in bounded memory."""

from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

import numpy as np
import shapely
from numpy.typing import NDArray

from spatial_health.geo.arrays import Floats, Indices, Mask, Objects, Points
from spatial_health.geo.rows import Rows
from spatial_health.model.places import Crs

SAMPLE_VERTICES = 400_000
SAMPLE_FEATURES = 100_000
MOST_BOXES = 2_000_000
_COMPASS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)], float)

ROW_HASH_SQL = "('x' || left(encode(sha256(ST_AsBinary({})), 'hex'), 6))::bit(24)::int"


def row_hashes(wkb: Objects) -> NDArray[np.int64]:
    """Hash each geometry exactly as `ROW_HASH_SQL` does."""
    return np.array([int.from_bytes(sha256(value).digest()[:3]) for value in wkb], dtype=np.int64)


def _is_interior(boxes: Floats, hull: Points) -> Mask:
    """Which boxes lie strictly inside the convex hull of the shapes and `hull` (Akl-Toussaint).

    The centre of a shape's bounding box lies within its convex hull, so the extreme centres span an
    octagon inside the overall hull.
    """
    with np.errstate(all="ignore"):
        centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
        points = np.concatenate([centres, hull])
        corners = points[(_COMPASS @ points.T).argmax(axis=1)]
        edges = np.roll(corners, -1, axis=0) - corners
        inside = np.full(len(boxes), edges.any())
        for corner, (dx, dy) in zip(corners, edges, strict=True):
            if dx or dy:
                inside &= (centres - corner) @ [dy, -dx] + halves @ [abs(dy), abs(dx)] < 0
    return inside


@dataclass
class FeatureSample:
    """A random sample of features, and the convex hull of all the features added."""

    count: int = 0
    shapes: NDArray[np.object_] = field(default_factory=lambda: np.empty(0, dtype=object))
    hull: Points = field(default_factory=lambda: np.empty((0, 2)))
    _keys: Points = field(default_factory=lambda: np.empty(0))
    _cut: float = 1.0

    def add(self, rows: Rows, indices: Indices) -> None:
        """Add rows, parsing only the geometries that may enter the sample or the hull."""
        if not len(indices):
            return
        outer = rows.geometries_at(indices[~_is_interior(rows.bounds[indices], self.hull)])
        corners = np.concatenate([self.hull, shapely.get_coordinates(outer)])
        with np.errstate(all="ignore"):
            hull = shapely.convex_hull(shapely.linestrings(np.concatenate([corners, corners[:1]])))
        self.hull = shapely.get_coordinates(hull)
        # Reservoir sampling: each feature draws a random key, and the lowest keys are kept.
        keys = np.random.default_rng(self.count).random(len(indices))
        self.count += len(indices)
        lowest = np.flatnonzero(keys < self._cut)
        lowest = lowest[np.argsort(keys[lowest])]
        fitting = np.searchsorted(np.cumsum(rows.vertices[indices[lowest]]), SAMPLE_VERTICES)
        lowest = lowest[: fitting + 1]  # the rest cannot fit, so skip parsing them
        shapes = np.concatenate([self.shapes, rows.geometries_at(indices[lowest])])
        keys = np.concatenate([self._keys, keys[lowest]])
        order = np.argsort(keys, kind="stable")
        room = np.searchsorted(
            np.cumsum(shapely.get_num_coordinates(shapes[order])), SAMPLE_VERTICES
        )
        kept = order[: max(1, min(int(room), SAMPLE_FEATURES))]
        self.shapes, self._keys = shapes[kept], keys[kept]
        if len(kept) < len(order):
            self._cut = float(self._keys[-1])

    @property
    def vertices(self) -> Points:
        return np.asarray(shapely.get_coordinates(self.shapes))


@dataclass
class Group:
    """The features of one declared CRS, by whether they lie where they are expected."""

    crs: Crs
    inside: FeatureSample = field(default_factory=FeatureSample)
    outside: FeatureSample = field(default_factory=FeatureSample)
    rows: int = 0
    """Unlike `count`, this includes rows with an empty or non-finite geometry."""
    checksum: int = 0
    _boxes: list[Floats] = field(default_factory=list)
    _hashes: list[NDArray[np.int64]] = field(default_factory=list)

    def add(self, rows: Rows, indices: Indices, misplaced: Mask, *, hashed: bool) -> None:
        """Add rows. `hashed` computes the checksum, which only an SQL fix needs."""
        hashes = row_hashes(rows.chunk.wkb[indices]) if hashed else np.zeros(len(indices), np.int64)
        located = rows.located[indices]
        self.rows += len(indices)
        self.checksum += int(hashes.sum())
        outside = located & misplaced[indices]
        self.inside.add(rows, indices[located & ~outside])
        self.outside.add(rows, indices[outside])
        if self.outside.count <= MOST_BOXES:
            self._boxes.append(rows.bounds[indices[outside]])
            self._hashes.append(hashes[outside])

    @property
    def count(self) -> int:
        return self.inside.count + self.outside.count

    @cached_property
    def outside_boxes(self) -> Floats:
        """The bounding box of every row outside, or of the sampled ones if there are too many."""
        if self.outside.count > MOST_BOXES:
            return np.asarray(shapely.bounds(self.outside.shapes))
        return np.concatenate(self._boxes)

    @property
    def outside_hashes(self) -> NDArray[np.int64]:
        return np.concatenate(self._hashes)
