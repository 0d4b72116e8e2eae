"""Base classes of the immutable models and of mergeable measure states."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class State(Frozen):
    """The partial aggregate that one measure computes over some rows.

    Every field needs a default, so that the state without arguments stands for zero rows. Store
    counts and bounds, and leave ratios to the checks: ratios cannot be merged.
    """

    @abstractmethod
    def merge(self, other: Self) -> Self:
        """The state of both sets of rows combined. The order of merging must not matter."""


def add_counts(left: Mapping[str, int], right: Mapping[str, int]) -> dict[str, int]:
    """Sum the counts by key, largest first."""
    total = Counter(left) + Counter(right)
    return dict(sorted(total.items(), key=lambda item: (-item[1], item[0])))
