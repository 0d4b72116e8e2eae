"""Sources: PostGIS, files, data in memory and Spark, behind one protocol."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from spatial_health.geo.crs import from_srid
from spatial_health.measures.base import Request
from spatial_health.measures.condition import Condition
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile, Stored
from spatial_health.topology.layer import Layer, LayerSpec

if TYPE_CHECKING:
    from spatial_health.geo.chunk import Chunk

Progress = Callable[[str, int, int | None], None]
"""A callback of (label, rows done, total rows or None)."""


def no_progress(label: str, done: int, total: int | None) -> None:
    """A `Progress` that does nothing."""


# Threads contend for the GIL between NumPy calls, so a few large chunks beat many small ones.
CHUNK_BYTES = 16 << 20
MAX_CHUNK_ROWS = 65_536


@dataclass(frozen=True, kw_only=True)
class StoredTable:
    """A batch's location in a database, used to build suggested SQL."""

    table: str
    """The quoted name."""
    column: str
    column_type: str
    """The declared type, such as `geometry(Point,4326)`."""
    geography: bool
    batch: tuple[str, str] | None
    """(batch column, batch id)."""
    assume_srid: int | None


class Source(Protocol):
    """A batch or a reference. Sources subclass this for its defaults."""

    @property
    def engine(self) -> str:
        """What computes its measures, for telemetry."""
        return "shapely"

    @property
    def label(self) -> str:
        """Its name in reports."""

    @property
    def identity(self) -> str:
        """Like `label`, but unabridged, and the same from any working folder."""
        return self.label

    @property
    def repeatable(self) -> bool:
        """Whether the data can be read again with `chunks` after `measure`."""
        return True

    @property
    def stored(self) -> Stored:
        """Its format, known after `measure`. Column types can differ between formats."""

    @property
    def storage(self) -> StoredTable | None:
        """The table that a suggested fix would be run on."""
        return None

    def crs_of(self, srid: int) -> Crs:
        """What an SRID in the options means for this source."""
        return from_srid(srid)

    def measure(self, request: Request) -> Profile:
        """Read the data once. A measure that does not apply to it is left out of the profile."""

    def evaluate(self, conditions: Sequence[Condition]) -> Profile:
        """Read the data again, and return the state of each condition."""

    def layer(self, spec: LayerSpec) -> Layer:
        """Its polygons or its lines, for topology."""

    def chunks(
        self, *, attributes: bool = False, conditions: Sequence[Condition] = ()
    ) -> "Generator[Chunk, None, None]":
        """Stream the rows. A database also evaluates `conditions` on each row."""

    def without_rows(self) -> "list[Chunk]":
        """For a source that has no rows: empty chunks with its columns, if it declares any."""
        return []
