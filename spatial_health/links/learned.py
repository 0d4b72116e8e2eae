"""The links that hold between the layers of a delivery, though nobody has stated them.

They are found from the hashes in the row summaries, so no layer is read for them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from spatial_health.common.names import ID_COLUMNS
from spatial_health.measures import meaning
from spatial_health.measures.summaries import SUMMARIES, has_summaries
from spatial_health.measures.summary_table import COLUMN
from spatial_health.model.links import Link
from spatial_health.model.profile import Profile

_PROBES = 100


@dataclass
class _Column:
    layer: str
    name: str
    profile: Profile

    @cached_property
    def _filled(self) -> Any:
        hashes = self.profile[SUMMARIES].table[COLUMN + self.name].to_numpy()
        return hashes[hashes > 0]

    @cached_property
    def hashes(self) -> Any:
        return np.unique(self._filled)

    @cached_property
    def _numbers(self) -> Any:
        return self.profile[SUMMARIES].distinct(self.name)["number"].to_numpy()

    @cached_property
    def may_be_key(self) -> bool:
        """Text and whole numbers may. Times and measurements agree for other reasons."""
        kinds = self.profile[SUMMARIES].distinct(self.name)["kind"].to_numpy()
        return (
            len(self.hashes) > 0 and not ((kinds == meaning.TIME) | (self._numbers % 1 > 0)).any()
        )

    @cached_property
    def is_unique(self) -> bool:
        """Among many values, a few hashes of 32 bits are equal by chance."""
        rows = len(self._filled)
        by_chance = rows**2 / 2**33
        return rows > 1 and rows - len(self.hashes) <= by_chance + 5 * by_chance**0.5

    @cached_property
    def counts_rows(self) -> bool:
        """Whether its values are most of the whole numbers in a range, each of them once."""
        return self.is_unique and bool(np.ptp(self._numbers) < 2 * len(self._filled))

    def is_among(self, other: "_Column") -> bool:
        return all(
            (other.hashes.take(other.hashes.searchsorted(some), mode="clip") == some).all()
            for some in (self.hashes[:_PROBES], self.hashes)
        )


def holding(layers: Mapping[str, Profile]) -> dict[str, list[Link]]:
    """By layer, its columns whose every value is in a unique column of the same name elsewhere."""
    found: dict[str, list[Link]] = {name: [] for name in layers}
    for own, other in _namesakes(layers):
        if own.may_be_key and other.may_be_key and other.is_unique and own.is_among(other):
            link = Link(
                kind="references",
                other=other.layer,
                column=own.name,
                other_column=other.name,
                learned=True,
            )
            found[own.layer] += [] if _by_chance(own, other) else [link]
    return found


def _namesakes(layers: Mapping[str, Profile]) -> Iterator[tuple[_Column, ...]]:
    by_name = defaultdict(list)
    for layer, profile in layers.items():
        if has_summaries(profile) and profile[SUMMARIES].rate == 1:
            for name in profile[SUMMARIES].values:
                by_name[name.casefold()].append(_Column(layer, name, profile))
    for columns in by_name.values():
        yield from permutations(columns, 2)


def _by_chance(own: _Column, other: _Column) -> bool:
    """Layers that each number their own rows share numbers, and nothing else. But a plain table with
    just the numbers of another layer is about that layer's rows."""
    if not (own.counts_rows and other.counts_rows):
        return own.name.casefold() in ID_COLUMNS and other.counts_rows
    is_about_it = not (own.profile.has_geometry and other.profile.has_geometry)
    return not (is_about_it and len(own.hashes) == len(other.hashes))
