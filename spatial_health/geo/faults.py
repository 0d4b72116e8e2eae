"""One vocabulary for what is wrong with a row, whichever engine found it."""

import math
import re

Fault = tuple[str, tuple[float, float] | None]
"""A reason, and the faulty spot if it is known."""

MISSING = "missing"
EMPTY = "empty"
UNPARSEABLE = "unparseable"
NON_FINITE = "non-finite coordinate"
UNCLOSED_RING = "unclosed ring"
TOO_FEW_POINTS = "too few points"
MALFORMED = (NON_FINITE, UNCLOSED_RING, TOO_FEW_POINTS)

# Below this span, straight edges and great-circle edges are nearly the same.
PLANAR_SPAN_DEGREES = 1.0

NON_FINITE_PATTERN = "invalid coordinate"
# GEOS versions disagree on whether a ring that touches itself has a "ring" self-intersection.
_GEOS_PHRASES = {
    "self-intersection": "self-intersection",
    NON_FINITE_PATTERN: NON_FINITE,
    "closed": UNCLOSED_RING,
    "too few points": TOO_FEW_POINTS,
    "number of points": TOO_FEW_POINTS,
    "point array must contain": TOO_FEW_POINTS,
    "exception": UNPARSEABLE,
}
_LOCATION = re.compile(r"\[(\S+) ([^\s\]]+)")


def in_words(reason: str) -> str:
    """The reason as shown to people, such as "missing geometry". JSON keeps the short name."""
    return f"{reason} geometry" if reason in (MISSING, EMPTY, UNPARSEABLE) else reason


def from_geos(finding: str) -> Fault:
    """The reason and the location in a text such as `Self-intersection[0.5 0.5]`."""
    text = finding.partition("[")[0].strip().lower()
    reason = next((name for phrase, name in _GEOS_PHRASES.items() if phrase in text), text)
    found = _LOCATION.search(finding)
    return reason, finite_point(float(found[1]), float(found[2])) if found else None


def finite_point(x: float | None, y: float | None) -> tuple[float, float] | None:
    if x is None or y is None or not (math.isfinite(x) and math.isfinite(y)):
        return None
    return float(x), float(y)
