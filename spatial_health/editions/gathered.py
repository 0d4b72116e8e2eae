"""The mergeable state of the measure `EDITION`, which collects rows into an edition."""

from typing import Any

from spatial_health.model.base import State

_DOWNSAMPLE_SLACK = 1.15


class Gathered(State):
    """Holds `parts` during the read, and then the `edition`. Neither is serialized to JSON."""

    rows: int = 0
    size: int = 0
    """The estimated size in bytes of all the rows read, before sampling."""
    most_rows: int = 0
    most_bytes: int = 0
    parts: tuple[Any, ...] = ()
    edition: Any = None

    def rate_of(self, rows: int) -> float:
        """The sampling rate that keeps this many rows within the row and byte limits."""
        own = (part.rate for part in self.parts)
        return min(self.most_rows / (rows or 1), self.most_bytes / (self.size or 1), 1, *own)

    def merge(self, other: "Gathered") -> "Gathered":
        both = Gathered(
            rows=self.rows + other.rows,
            size=self.size + other.size,
            most_rows=max(self.most_rows, other.most_rows),
            most_bytes=max(self.most_bytes, other.most_bytes),
            parts=self.parts + other.parts,
        )
        # Downsampling copies every row, so wait until the parts are well over the limit.
        rate = both.rate_of(round(both.rows / _DOWNSAMPLE_SLACK))
        if rate == 1 or sum(map(len, both.parts)) < _DOWNSAMPLE_SLACK * rate * both.rows:
            return both
        return both.model_copy(
            update={"parts": tuple(part.downsampled(rate) for part in both.parts)}
        )
