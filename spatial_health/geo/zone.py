"""A coarse grid mask: a cheap prefilter for the bounding boxes that need an exact test."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spatial_health.geo.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class Zone:
    """A set of grid cells. The outermost cells extend to infinity."""

    xs: Floats
    ys: Floats
    """The grid lines between the columns, and between the rows."""
    totals: NDArray[np.int32]
    """A summed-area table: how many of the zone's cells come before each column and row."""

    @classmethod
    def of_cells(cls, xs: Floats, ys: Floats, cells: Mask) -> "Zone":
        return cls(xs, ys, np.pad(cells.cumsum(axis=0).cumsum(axis=1), (1, 0)).astype(np.int32))

    @classmethod
    def around(cls, boxes: Floats, most_across: int = 512) -> "Zone":
        """The cells that these boxes touch. They are small where there are many boxes."""
        xs, ys = (_dividers(boxes[:, axis::2], most_across) for axis in (0, 1))
        corners = np.zeros((len(xs) + 2, len(ys) + 2), dtype=np.int32)
        left, bottom, right, top = _cells(xs, ys, boxes)
        for column, row, sign in (
            (left, bottom, 1),
            (right, top, 1),
            (left, top, -1),
            (right, bottom, -1),
        ):
            np.add.at(corners, (column, row), sign)
        return cls.of_cells(xs, ys, corners.cumsum(axis=0).cumsum(axis=1)[:-1, :-1] > 0)

    def touches(self, boxes: Floats) -> Mask:
        left, bottom, right, top = _cells(self.xs, self.ys, boxes)
        totals = self.totals
        return np.asarray(
            totals[right, top] + totals[left, bottom] > totals[left, top] + totals[right, bottom]
        )

    def touches_sql(self, box: str) -> str:
        """The same, for a `box3d`. It is NULL for NULL."""
        xs, ys = (
            f"'{{{','.join(map(repr, axis.tolist()))}}}'::float8[]" for axis in (self.xs, self.ys)
        )
        totals = f"'{{{','.join(map(str, self.totals.ravel().tolist()))}}}'::int[]"
        height = self.totals.shape[1]
        return f"""(
            SELECT t[r + u] + t[l + b] > t[l + u] + t[r + b]
            FROM (
                SELECT {totals} AS t,
                    width_bucket(ST_XMin({box}), {xs}) * {height} + 1 AS l,
                    (width_bucket(ST_XMax({box}), {xs}) + 1) * {height} + 1 AS r,
                    width_bucket(ST_YMin({box}), {ys}) AS b, width_bucket(ST_YMax({box}), {ys}) + 1 AS u
                OFFSET 0
            ) AS cells)"""


def _dividers(sides: Floats, most: int) -> Floats:
    # Cells are half-open: they include the lower edge and exclude the upper one.
    values = (
        np.unique([sides[:, 0], np.nextafter(sides[:, 1], np.inf)]) if len(sides) else np.zeros(1)
    )
    return np.unique(values[np.linspace(0, len(values) - 1, most).round().astype(int)])


def _cells(xs: Floats, ys: Floats, boxes: Floats) -> list[Indices]:
    """Each box's first column and row, and those after its last."""
    return [
        np.searchsorted(axis, boxes[:, side], "right") + side // 2
        for side, axis in enumerate((xs, ys, xs, ys))
    ]
