"""Infers undeclared foreign keys between the layers of a delivery.

It works on the editions in memory, and reads a layer again only for a key column that they omit.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from spatial_health.common import sets
from spatial_health.common.names import ID_COLUMNS
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.measures import meaning
from spatial_health.measures.columns import COLUMNS, Columns
from spatial_health.model.links import Link
from spatial_health.model.profile import Profile

_PROBES = 100
_ROW_NUMBERS = re.compile(rf"({'|'.join(ID_COLUMNS)})(_\d+)?", re.IGNORECASE)
"""Matches the names of row-number columns, including ArcGIS's renamed copies like OBJECTID_1."""
Read = Callable[[str, str], Any]
"""(layer, column) -> the column's values."""


@dataclass
class _Column:
    layer: str
    name: str
    profile: Profile
    read: Read | None = None
    """Set for a serial key or a file's FID, which editions do not store as attributes."""

    @cached_property
    def _meaning(self) -> meaning.Meaning:
        edition = self.profile[EDITION].edition
        return meaning.of(
            self.read(self.layer, self.name) if self.read else edition.values(self.name)
        )

    @cached_property
    def _filled(self) -> Any:
        return self._meaning.hashes[self._meaning.hashes > 0]

    @cached_property
    def hashes(self) -> Any:
        return sets.distinct(self._filled)

    @cached_property
    def may_be_key(self) -> bool:
        """Only text and integers may be keys. Timestamps and decimals can match by coincidence."""
        kinds, numbers = self._meaning.kinds, self._meaning.numbers
        return (
            len(self.hashes) > 0
            and not ((kinds == meaning.TIME) | (np.floor(numbers) < numbers)).any()
        )

    @cached_property
    def is_unique(self) -> bool:
        """Whether the values are unique, allowing for 32-bit hash collisions (mean + 5 sigma)."""
        rows = len(self._filled)
        by_chance = rows**2 / 2**33
        return rows > 1 and rows - len(self.hashes) <= by_chance + 5 * by_chance**0.5

    @cached_property
    def is_candidate_key(self) -> bool:
        """Unique and over 50% non-null, since a sparse column can be unique by chance."""
        return self.is_unique and 2 * len(self._filled) > self.profile.rows

    @cached_property
    def is_dense_sequence(self) -> bool:
        """Whether the values are unique numbers that fill over half of their range."""
        return self.is_unique and bool(np.ptp(self._meaning.numbers) < 2 * len(self._filled))

    def is_subset_of(self, other: "_Column") -> bool:
        return all(other._has(some).all() for some in (self.hashes[:_PROBES], self.hashes))

    def lies_in_dense_range_of(self, other: "_Column") -> bool:
        """Whether `other` is so dense here that any number would match. Probes n - 1 and n + 1."""
        numbers = self._meaning.numbers[:_PROBES]
        beside = meaning.of_fractions(np.concatenate([numbers - 1, numbers + 1]))
        return other.is_dense_sequence or bool(other._has(beside.hashes).mean() >= 0.5)

    def _has(self, hashes: Any) -> Any:
        return sets.among_sorted(hashes, self.hashes)


def holding(layers: Mapping[str, Profile], read: Read | None = None) -> dict[str, list[Link]]:
    """Infer foreign keys, as a mapping from layer name to links.

    A column is a foreign key if all its values occur in a unique, same-named column elsewhere.
    """
    found: dict[str, list[Link]] = {name: [] for name in layers}
    for own, other in _same_named_pairs(layers, read):
        if (
            own.may_be_key
            and other.may_be_key
            and other.is_candidate_key
            and own.is_subset_of(other)
        ):
            link = Link(
                kind="references",
                other=other.layer,
                column=own.name,
                other_column=other.name,
                learned=True,
            )
            found[own.layer] += [] if _by_chance(own, other) else [link]
    return found


def _same_named_pairs(
    layers: Mapping[str, Profile], read: Read | None
) -> Iterator[tuple[_Column, ...]]:
    by_name = defaultdict(list)
    for layer, profile in layers.items():
        if (edition := edition_of(profile)) and edition.rate == 1:
            for name in edition.attributes:
                by_name[name.casefold()].append(_Column(layer, name, profile))
            columns = profile[COLUMNS] if read and COLUMNS in profile else Columns()
            for name in (*columns.by_name, *columns.others):
                if name not in edition.attributes and not _ROW_NUMBERS.fullmatch(name):
                    by_name[name.casefold()].append(_Column(layer, name, profile, read))
    for columns_of_a_name in by_name.values():
        yield from (pair for pair in permutations(columns_of_a_name, 2) if not pair[0].read)


def _by_chance(own: _Column, other: _Column) -> bool:
    """Whether the match is a coincidence, as between two independent sequences of row numbers."""
    has_plain_table = not (own.profile.has_geometry and other.profile.has_geometry)
    if has_plain_table and own.is_unique and len(own.hashes) == len(other.hashes):
        return False
    is_weak_evidence = (
        own.is_dense_sequence or len(own.hashes) == 1 or _ROW_NUMBERS.fullmatch(own.name)
    )
    return bool(is_weak_evidence) and own.lies_in_dense_range_of(other)
