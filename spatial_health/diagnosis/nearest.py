"""The distance to the nearest of many vertices. An STRtree would take 250 bytes for each."""

import numpy as np

from spatial_health.geo.arrays import Floats, Points

_BLOCK = 256


class VertexIndex:
    """Vertices in blocks of neighbours, of which only those near a point are searched."""

    def __init__(self, vertices: Points) -> None:
        strip = _BLOCK * int(np.ceil(np.sqrt(len(vertices) / _BLOCK)))
        by_x = vertices[np.argsort(vertices[:, 0])]
        order = np.lexsort((by_x[:, 1], np.arange(len(by_x)) // strip))
        filled = np.pad(order, (0, -len(order) % _BLOCK), mode="edge")
        self._blocks = by_x[filled].reshape(-1, _BLOCK, 2)
        self._low, self._high = self._blocks.min(axis=1), self._blocks.max(axis=1)

    def distances(self, points: Points) -> Floats:
        return np.array([self._distance(point) for point in points])

    def _distance(self, point: Points) -> float:
        to_boxes = np.hypot(*(np.clip(point, self._low, self._high) - point).T)
        at_most = np.hypot(*(self._blocks[to_boxes.argmin()] - point).T).min()
        return float(np.hypot(*(self._blocks[to_boxes <= at_most] - point).T).min())
