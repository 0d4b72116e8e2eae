"""A series identifies one baseline: a dataset's, or that of one layer of its deliveries."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from spatial_health.common.names import plain_name

WHOLE = "ALL"
"""The pseudo-layer for the whole delivery. Real layer names are stored in lower case or quoted."""


CHANGES = "CHANGES"
"""The pseudo-layer for the batch of changes that produced a kept edition."""


@dataclass(frozen=True)
class Series:
    dataset: str
    layer: str = ""
    earlier: str = ""
    """The layer's previous key: '' if it was the dataset's only layer before deliveries began."""

    @classmethod
    def of(cls, dataset: str, layer: str, *, was_alone: bool = False) -> "Series":
        return cls(dataset, layer, "" if was_alone else layer)


def stored_names(layers: Collection[str]) -> dict[str, str]:
    """Each layer's storage key: its normalised name, or its quoted name if two would collide."""
    taken = Counter(map(plain_name, layers))
    return {n: plain_name(n) if taken[plain_name(n)] == 1 else f'"{n}"' for n in layers}
