"""The base classes of everything that is stored or merged."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class State(Frozen):
    """What one measure found in some rows.

    Every field needs a default: the state with no arguments is that of no rows. Keep counts and
    bounds in it, and leave ratios to the checks, because ratios do not merge.
    """

    @abstractmethod
    def merge(self, other: Self) -> Self:
        """The state of both sets of rows together. The order of merging must not matter."""


def add_counts(left: Mapping[str, int], right: Mapping[str, int]) -> dict[str, int]:
    """The sums by name, largest first."""
    total = Counter(left) + Counter(right)
    return dict(sorted(total.items(), key=lambda item: (-item[1], item[0])))
