"""Whose baseline is meant: a dataset's, or that of one layer of its deliveries."""

from dataclasses import dataclass

WHOLE = "ALL"
"""In place of a layer, the delivery itself. No layer is stored under a name in upper case."""


@dataclass(frozen=True)
class Series:
    dataset: str
    layer: str = ""
    earlier: str = ""
    """What it went by before. That is '' for the layer that a dataset had before it had several."""

    @classmethod
    def of(cls, dataset: str, layer: str, *, was_alone: bool = False) -> "Series":
        return cls(dataset, layer, "" if was_alone else layer)
