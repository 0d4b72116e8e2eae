"""A mechanical pattern among changed values, and the evidence that makes it damage."""

from enum import Enum, auto
from typing import NamedTuple

from spatial_health.geo.arrays import Mask


class Needs(Enum):
    """The evidence that a pattern needs to count as damage, besides enough rows."""

    NOTHING = auto()
    BULK = auto()
    """The rows must be a large share of the column, or form a group (see `where.find`)."""
    GROUP = auto()
    """The rows must form a group (see `where.find`). Scattered rows may be manual edits."""


class Pattern(NamedTuple):
    name: str
    says: str
    """The message, after the column's name."""
    rows: Mask
    needs: Needs
    may_be_deliberate: bool = False
    """Whether people do the same on purpose, to all rows of one district or category."""
