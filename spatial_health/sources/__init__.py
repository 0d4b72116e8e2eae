"""Sources: PostGIS, files, data in memory and Spark, behind one protocol."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from spatial_health.measures.base import Request
from spatial_health.measures.condition import Condition
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile, Stored
from spatial_health.topology.layer import Layer, LayerSpec

if TYPE_CHECKING:
    from spatial_health.geo.chunk import Chunk

Progress = Callable[[str, int, int | None], None]
"""Told what is being read, how many rows are done, and how many there are, if that is known."""


def no_progress(label: str, done: int, total: int | None) -> None:
    """The `Progress` of a run that nobody watches."""


# Threads wait for each other between calls into NumPy, so few large chunks are quicker than many.
CHUNK_BYTES = 16 << 20
MAX_CHUNK_ROWS = 65_536


@dataclass(frozen=True, kw_only=True)
class StoredTable:
    """Where a batch lies in a database, for the SQL that is suggested."""

    table: str
    """As SQL writes it."""
    column: str
    column_type: str
    """As it is declared, such as `geometry(Point,4326)`."""
    geography: bool
    batch: tuple[str, str] | None
    """The batch column, and the id."""
    assume_srid: int | None


class Source(Protocol):
    """A batch or a reference."""

    @property
    def engine(self) -> str:
        """What computes its measures, for telemetry."""

    @property
    def label(self) -> str:
        """What reports call it."""

    @property
    def identity(self) -> str:
        """Like `label`, but unabridged, and the same from any working folder."""

    @property
    def repeatable(self) -> bool:
        """Whether `chunks` can follow `measure`."""

    @property
    def stored(self) -> Stored:
        """Known once it has been measured. Two formats may give one column different types."""

    @property
    def storage(self) -> StoredTable | None:
        """The table that a suggested fix would be run on."""

    def crs_of(self, srid: int) -> Crs:
        """What an SRID in the options means for this source."""

    def measure(self, request: Request) -> Profile:
        """Read the data once. A measure that does not apply to it is left out of the profile."""

    def evaluate(self, conditions: Sequence[Condition]) -> Profile:
        """Read the data again, for the state of each condition."""

    def layer(self, spec: LayerSpec) -> Layer:
        """Its polygons or its lines, for topology."""

    def chunks(
        self, *, attributes: bool = False, share: float = 1, conditions: Sequence[Condition] = ()
    ) -> "Generator[Chunk, None, None]":
        """The rows themselves. A source may keep to a random `share` of them, if that saves work.

        A database evaluates `conditions` on each of them.
        """
