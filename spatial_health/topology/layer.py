"""The interface that a source implements for topology checks."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from spatial_health.model.places import Crs

if TYPE_CHECKING:
    from spatial_health.geo.chunk import Chunk
    from spatial_health.geo.zone import Zone


@dataclass(frozen=True)
class LayerSpec:
    dimension: int
    """2 to select the source's polygons, 1 to select its lines."""
    frame: Crs
    id_column: str | None = None
    left_out: Collection[str] = ()
    """The ids of rows to leave out, as text."""


class Layer(Protocol):
    """The polygons or the lines of a source.

    Rows that are invalid, curved, collections or in another CRS are *irregular*. They never seal an
    edge, and both methods always return them.
    """

    def suspects(self) -> "Iterator[Chunk]":
        """The rows with an unsealed edge or end. False positives are allowed."""

    def near(self, zone: "Zone") -> "Iterator[Chunk]":
        """The rows whose bounding box touches the zone."""
