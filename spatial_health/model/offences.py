"""An offence: a row, the check that it breaks, the reason and the place.

Maps, lists, files and known exceptions all use this one record.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from pydantic import Field

from spatial_health.model.base import Frozen
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.model.rows import Offender, Row

MOST_EXCEPTIONS = 10_000
"""Of one run."""


class Offence(Frozen):
    check: str
    offender: Offender
    layer: str = ""
    """As the ledger names it."""
    lon_lat: tuple[float, float] | None = None
    """Where a page marks it."""
    key: str = ""
    """A hash of what makes it offend, by which it is known again as an exception."""
    number: int = 1
    """Among the rows with that key, those that were known already coming first."""

    # These are never stored.
    crs: Crs = Field(default=NO_CRS, exclude=True)
    geometry: Any = Field(default=None, exclude=True)
    """The row's, or that of a fault between rows. None if it has none, or is too large to keep."""
    absent: bool = Field(default=False, exclude=True)
    """Whether it is an earlier row, which the batch lacks."""
    size: float = Field(default=0, exclude=True)
    """Of a fault between rows, in square metres or metres on the ground."""
    to_blame: tuple[Row, ...] = Field(default=(), exclude=True)
    """For a fault between rows."""

    @cached_property
    def spot(self) -> tuple[float, float] | None:
        """Where to mark it. Without a faulty spot, its location is a corner of its box, off its shape."""
        shape, location = self.geometry, self.offender.location
        if shape is None or location != shape.bounds[:2] or not shape.is_valid:
            return location
        x, y, *_ = shape.point_on_surface().coords[0]
        return x, y


class Offences(Frozen):
    """All those of a held run, kept so that they can become known exceptions."""

    rows: Sequence[Offence] = ()
    too_many: bool = False
    """Whether there are more than can be kept, or than a sample shows. Then none are."""

    def merge(self, other: "Offences") -> "Offences":
        rows = [*self.rows, *other.rows]
        too_many = self.too_many or other.too_many or len(rows) > MOST_EXCEPTIONS
        return Offences(rows=() if too_many else rows, too_many=too_many)
