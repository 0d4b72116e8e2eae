"""An offence: a row, the check that it violates, the reason and the location.

Maps, lists, output files and known exceptions all use this record.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from pydantic import Field

from spatial_health.model.base import Frozen
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.model.rows import Offender, Row

MOST_EXCEPTIONS = 10_000
"""The limit per run."""


class Offence(Frozen):
    check: str
    offender: Offender
    layer: str = ""
    """The layer's name in the ledger."""
    lon_lat: tuple[float, float] | None = None
    """The position of its map marker."""
    key: str = ""
    """A hash of the offending values, used to match it with a known exception."""
    number: int = 1
    """Its ordinal among the rows with the same key. Known exceptions are numbered first."""

    # The fields below are not serialized.
    crs: Crs = Field(default=NO_CRS, exclude=True)
    geometry: Any = Field(default=None, exclude=True)
    """The geometry of the row or of the topology fault. None if missing or too large to keep."""
    size: float = Field(default=0, exclude=True)
    """The area (m²) or length (m) of a topology fault."""
    to_blame: tuple[Row, ...] = Field(default=(), exclude=True)
    """The rows that caused a topology fault."""

    @cached_property
    def spot(self) -> tuple[float, float] | None:
        """The marker position: the fault's location, or else a point on the shape's surface."""
        shape, location = self.geometry, self.offender.location
        if shape is None or location != shape.bounds[:2] or not shape.is_valid:
            return location
        x, y, *_ = shape.point_on_surface().coords[0]
        return x, y


class Offences(Frozen):
    """All offences of a held run, stored so that they can be released as known exceptions."""

    rows: Sequence[Offence] = ()
    too_many: bool = False
    """Whether they exceed `MOST_EXCEPTIONS` or come from a sample. If so, `rows` is empty."""

    def merge(self, other: "Offences") -> "Offences":
        rows = [*self.rows, *other.rows]
        too_many = self.too_many or other.too_many or len(rows) > MOST_EXCEPTIONS
        return Offences(rows=() if too_many else rows, too_many=too_many)
