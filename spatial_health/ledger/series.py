"""Whose baseline is meant: a dataset's, or that of one layer of its deliveries."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from spatial_health.common.names import plain_name

WHOLE = "ALL"
"""In place of a layer, the delivery itself. No layer is stored under a name in upper case."""


CHANGES = "CHANGES"
"""In place of a layer, the batch of changes that a kept edition was made with."""


@dataclass(frozen=True)
class Series:
    dataset: str
    layer: str = ""
    earlier: str = ""
    """What it went by before. That is '' for the layer that a dataset had before it had several."""

    @classmethod
    def of(cls, dataset: str, layer: str, *, was_alone: bool = False) -> "Series":
        return cls(dataset, layer, "" if was_alone else layer)


def stored_names(layers: Collection[str]) -> dict[str, str]:
    """What each layer of a delivery is stored under: the same in any format, and never as another."""
    taken = Counter(map(plain_name, layers))
    return {n: plain_name(n) if taken[plain_name(n)] == 1 else f'"{n}"' for n in layers}
