"""Keeps one copy of a row whose only fault is that it is an exact duplicate.

`unique` and the overlap check flag every row involved in a fault, since they cannot tell which is
right. Among exact duplicates, any one will do.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from spatial_health.checks.evidence import Evidence
from spatial_health.checks.marking import MarkedRows
from spatial_health.checks.topology import REASONS
from spatial_health.common.parallel import on_all_cores
from spatial_health.geo.rows import Rows, assess
from spatial_health.measures.condition import Condition
from spatial_health.measures.values import Unique
from spatial_health.sources import Source

Conflict = tuple[str, bytes]
"""An offence's reason, and the key or the geometry that its rows have in common."""


class Copies:
    """Finds exact duplicates. This costs an extra read if the batch may have any."""

    def __init__(self, source: Source, evidence: Evidence, broken: Sequence[Condition]) -> None:
        self._unique = [condition for condition in broken if isinstance(condition, Unique)]
        self._overlapping = _overlapping_only_copies(evidence)
        self._only_repeated: dict[str, set[int]] = {}
        """By reason, the hashes of the rows that conflict only with their own duplicates."""
        self._kept_once: set[int] = set()
        if self._unique or self._overlapping:
            with closing(source.chunks(attributes=True, conditions=self._unique)) as chunks:
                self._learn(on_all_cores(assess, chunks))

    def __bool__(self) -> bool:
        return bool(self._only_repeated)

    def _learn(self, batch: Iterable[Rows]) -> None:
        counts: Counter[tuple[Conflict, int]] = Counter()
        for rows in batch:
            hashes = _hashes(rows)
            counts.update((conflict, hashes[index]) for index, conflict in self._conflicts(rows))
        versions = Counter(conflict for conflict, _ in counts)
        for (conflict, row), count in counts.items():
            if count > 1 and versions[conflict] == 1:
                self._only_repeated.setdefault(conflict[0], set()).add(row)

    def _conflicts(self, rows: Rows) -> Iterator[tuple[int, Conflict]]:
        for unique in self._unique:
            if len(flagged := unique.indices(rows)):
                keys = unique.survey.digests(rows)
                yield from ((i, (unique.reason, bytes(keys[i]))) for i in flagged.tolist())
        for index, wkb in enumerate(rows.chunk.wkb.tolist() if self._overlapping else ()):
            if reason := self._overlapping.get(wkb):
                yield index, (reason, wkb)

    def sparing_one(self, marked: MarkedRows) -> MarkedRows:
        """Keep the first duplicate that has no other fault. It is still listed as an offender."""
        hashes = _hashes(marked.rows)
        spared = np.ones(len(hashes), dtype=bool)
        for mark in (mark for _, mark in marked.offences if mark.left_out):
            repeated = self._only_repeated.get(mark.reason, ())
            spared[mark.indices] &= [hashes[i] in repeated for i in mark.indices.tolist()]
        for index in np.flatnonzero(spared).tolist():
            if any(hashes[index] in repeated for repeated in self._only_repeated.values()):
                spared[index] = hashes[index] not in self._kept_once
                self._kept_once.add(hashes[index])
        offences = [
            (check, replace(mark, indices=indices, left_out=left_out))
            for check, mark in marked.offences
            for indices, left_out in (
                (mark.indices[~spared[mark.indices]], mark.left_out),
                (mark.indices[spared[mark.indices]], False),
            )
            if len(indices)
        ]
        return replace(marked, offences=offences)


def _hashes(rows: Rows) -> list[int]:
    """Hash each row's geometry and values, except columns that a database generates."""
    return [*map(hash, zip(rows.chunk.wkb.tolist(), rows.attribute_hashes.tolist(), strict=True))]


def _overlapping_only_copies(evidence: Evidence) -> dict[bytes, str]:
    """Map each geometry that overlaps only its own duplicates to the offence's reason."""
    faults = evidence.topology.faults if evidence.topology else ()
    overlaps = [fault for fault in faults if fault.kind == "overlap"]
    copies, others = set[bytes](), set[bytes]()
    for pair in (fault.rows for fault in overlaps):
        one, other = pair.table["wkb"]
        (copies if one == other and pair.in_batch.all() else others).update((one, other))
    return dict.fromkeys(copies - others, REASONS["overlap"])
