"""Maps, close-ups and trend lines, as plain numbers for the HTML report to draw in SVG."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely

from spatial_health.common.wording import distance
from spatial_health.geo.arrays import Points

_MOST_SHAPES = 6000
_SMALLEST_PIXELS = 3


@dataclass
class Canvas:
    """A view of a box on a plane in metres, with north up."""

    box: Points
    width: int = 520
    height: int = 360
    paths: list[tuple[str, str]] = field(default_factory=list)
    """A style, and SVG path data."""
    marks: list[tuple[str, float, float, str]] = field(default_factory=list)
    """A style, x, y and a tooltip."""

    @classmethod
    def around(cls, points: Points, width: int = 520, height: int = 360) -> "Canvas":
        points = finite(points)
        box = (
            np.array([points.min(axis=0), points.max(axis=0)]) if len(points) else np.zeros((2, 2))
        )
        return cls(box, width, height)

    @property
    def metres_per_pixel(self) -> float:
        return float((np.ptp(self.box, axis=0) / [self.width - 50, self.height - 60]).max()) or 1.0

    def pixels(self, points: Points) -> Points:
        from_centre = (points - self.box.mean(axis=0)) / self.metres_per_pixel * [1, -1]
        middle = np.array([self.width / 2, self.height / 2 - 6])
        return np.asarray(np.clip(from_centre + middle, -1e9, 1e9))

    def draw(self, style: str, shapes: Any, place: Callable[[Points], Points]) -> None:
        """`place` takes the shapes' coordinates to the plane."""
        with np.errstate(all="ignore"):
            drawn = shapely.transform(
                np.asarray(shapes)[:_MOST_SHAPES], lambda xy: self.pixels(place(xy))
            )
            parts = shapely.get_parts(shapely.get_parts(drawn))
            bounds = shapely.bounds(parts)
        visible = (bounds[:, 2:] > 0).all(axis=1) & (bounds[:, :2] < [self.width, self.height]).all(
            axis=1
        )
        visible &= (np.abs(bounds) < 1e9).all(axis=1)
        tiny = (bounds[:, 2:] - bounds[:, :2]).max(axis=1) < _SMALLEST_PIXELS
        if 2 * tiny.sum() < len(tiny):  # dots among larger shapes would look like something else
            tiny = shapely.get_dimensions(parts) == 0
        dots = np.unique(np.round(bounds[visible & tiny, :2]), axis=0)
        self.paths.append((f"{style} dots", "".join(f"M{x:g} {y:g}h0" for x, y in dots)))
        large = parts[visible & ~tiny]
        for dimension, kind in ((2, "areas"), (1, "lines")):
            chosen = large[shapely.get_dimensions(large) == dimension]
            lines = shapely.get_rings(chosen) if dimension == 2 else chosen
            self.paths.append((f"{style} {kind}", "".join(map(_path, lines))))

    def mark(self, style: str, point: Points, tooltip: str = "") -> None:
        x, y = self.pixels(point)
        if 0 <= x <= self.width and 0 <= y <= self.height:
            self.marks.append((style, round(x, 1), round(y, 1), tooltip))

    def ring_if_small(self, style: str, points: Points, label: str) -> None:
        """So that a whole layer does not vanish on a map of half the world."""
        points = finite(points)
        if len(points) and np.ptp(self.pixels(points), axis=0).max() < 25:
            self.mark(f"ring {style}", points.mean(axis=0), label)

    @property
    def scale_bar(self) -> tuple[float, str]:
        wanted = 90 * self.metres_per_pixel
        power = 10.0 ** np.floor(np.log10(wanted))
        metres = max(step * power for step in (1, 2, 5) if step * power <= wanted * (1 + 1e-9))
        return round(metres / self.metres_per_pixel, 1), distance(metres)


def finite(points: Points) -> Points:
    return points[(np.abs(points) < 1e9).all(axis=1)]


def _path(line: Any) -> str:
    points = np.round(shapely.get_coordinates(line), 1)
    # Vertices that fall into the same pixel add nothing to the picture.
    moved = np.append(True, (np.diff(np.round(points), axis=0) != 0).any(axis=1))
    moved[-1] = True
    return "M" + " ".join(f"{x:g} {y:g}" for x, y in points[moved])


@dataclass(frozen=True)
class Trend:
    title: str
    points: list[tuple[float, float, bool, str]]
    """x, y, whether it was past its limit, and a tooltip."""
    limits: list[tuple[float, str]]

    @classmethod
    def of(
        cls,
        title: str,
        runs: Sequence[tuple[float, bool, str]],
        limits: Sequence[tuple[float, str]],
    ) -> "Trend":
        """On a plot of 300 by 90."""
        values = [value for value, *_ in runs] + [limit for limit, _ in limits]
        low, span = min(values), (max(values) - min(values)) or 1

        def y(value: float) -> float:
            return round(78 - 64 * (value - low) / span, 1)

        step = 236 / max(len(runs) - 1, 1)
        points = [
            (round(8 + i * step, 1), y(value), over, tip)
            for i, (value, over, tip) in enumerate(runs)
        ]
        return cls(title, points, [(y(limit), text) for limit, text in limits])
