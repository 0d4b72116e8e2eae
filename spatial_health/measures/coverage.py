"""The stored gaps and overlaps of a coverage, used to tell which are new in the next edition."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from spatial_health.measures.packed import Packed, unpack
from spatial_health.model.base import State

LAYOUT = [
    ("is_gap", "?"),
    *((side, "<f8") for side in ("west", "south", "east", "north")),
    ("area", "<f4"),
]


class Coverage(State):
    """A profile has this state only if its layer is a coverage."""

    packed: Packed = b""
    usual_areas: Mapping[str, float] = {}
    """Mapping from kind of fault to the area below which such faults are normal noise."""
    usual_counts: Mapping[str, int] = {}
    """Mapping from kind to the count of such small faults. `packed` may hold only the largest."""

    @property
    def faults(self) -> Any:
        return unpack(self.packed, LAYOUT)

    def small_faults(self, kind: str) -> int:
        own = self.faults["area"][self.faults["is_gap"] == (kind == "gap")]
        return self.usual_counts.get(kind) or int((own <= self.usual_areas.get(kind, 0)).sum())

    def merge(self, other: "Coverage") -> "Coverage":
        raise NotImplementedError("it is found from all rows at once")


@dataclass(frozen=True)
class _Key:
    name = "coverage"
    state = Coverage


COVERAGE = _Key()
