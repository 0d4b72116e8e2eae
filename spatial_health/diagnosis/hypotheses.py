"""Common coordinate errors, each expressed as the transformation that undoes it."""

from dataclasses import dataclass

import numpy as np

from spatial_health.geo.arrays import Points
from spatial_health.geo.crs import METRES_IN_A_FOOT, horizontal, same
from spatial_health.model.places import Crs
from spatial_health.model.report import CauseKind

_US_FOOT = 1200 / 3937
_LENGTHS = {
    _US_FOOT: "in US feet, not metres",
    METRES_IN_A_FOOT: "in international feet, not metres",
    1 / _US_FOOT: "in metres, not US feet",
    1 / METRES_IN_A_FOOT: "in metres, not international feet",
    1000.0: "in kilometres, not metres",
    0.01: "in centimetres, not metres",
    0.001: "in millimetres, not metres",
}
_ANGLES = {
    180 / np.pi: "in radians, not degrees",
    1 / 3600: "in seconds of arc, not degrees",
    1e-6: "in millionths of a degree",
    1e-7: "in ten-millionths of a degree",
}


@dataclass(frozen=True)
class Hypothesis:
    kind: CauseKind
    crs: Crs
    """The CRS that the coordinates are in after `apply`."""
    claim: str
    """Ends the sentence "These coordinates ..."."""
    matrix: tuple[float, float, float, float] = (1, 0, 0, 1)
    offset: tuple[float, float] = (0, 0)

    def apply(self, points: Points) -> Points:
        with np.errstate(all="ignore"):
            changed: Points = points @ np.reshape(self.matrix, (2, 2)).T + self.offset
        if self.kind == "longitudes_0_360":
            changed[changed[:, 0] > 180, 0] -= 360
        return changed

    def relabels_as(self, crs: Crs | None) -> bool:
        return self.kind == "wrong_crs" and crs is not None and same(self.crs, crs)


def as_labelled(label: Crs) -> Hypothesis:
    return Hypothesis("shifted", label, "are as they are labelled")


def swapped(label: Crs) -> Hypothesis:
    return Hypothesis("axes_swapped", label, "have x and y swapped", (0, 1, 1, 0))


def wrapped(label: Crs) -> Hypothesis:
    return Hypothesis("longitudes_0_360", label, "have longitudes from 0 to 360, not -180 to 180")


def relabelled(real: Crs, label: Crs) -> Hypothesis:
    parsed = horizontal(real)
    name = f"{parsed.name}, " if parsed.name != real.label else ""
    stated = f"labelled {label.label}" if label.definition else "with no CRS stated"
    return Hypothesis(
        "wrong_crs", real, f"are {real.label} ({name}{parsed.axis_info[0].unit_name}), {stated}"
    )


def coordinate_mistakes(label: Crs) -> list[Hypothesis]:
    """Hypotheses in which the CRS is right and the coordinates are wrong, likeliest first."""
    if not label.definition:
        return []
    degrees = horizontal(label).is_geographic
    x, y = ("longitude", "latitude") if degrees else ("x", "y")
    signs = {(-1, 1): f"every {x}", (1, -1): f"every {y}", (-1, -1): f"both {x} and {y}"}
    return [
        swapped(label),
        *(
            Hypothesis("sign_flipped", label, f"have the wrong sign on {axes}", (a, 0, 0, b))
            for (a, b), axes in signs.items()
        ),
        *(
            Hypothesis("wrong_units", label, f"are {units}", (factor, 0, 0, factor))
            for factor, units in (_ANGLES if degrees else _LENGTHS).items()
        ),
    ]
