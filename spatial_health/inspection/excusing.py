"""Evaluates a check again without its known exceptions.

An exception never waives a breach. It only removes its row from the evidence, so every other
problem still counts in full.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from threading import Lock

import numpy as np

from spatial_health import checks
from spatial_health.checks.base import Check, Finding, Mark, Marker
from spatial_health.checks.evidence import Evidence
from spatial_health.common import sets
from spatial_health.common.parallel import on_all_cores
from spatial_health.common.wording import plural
from spatial_health.compare.changes import Changes
from spatial_health.compare.finder import Finder
from spatial_health.editions.edition import Edition
from spatial_health.editions.measure import EDITION, edition_of, with_edition
from spatial_health.editions.offenders import offenders_of
from spatial_health.geo.arrays import Indices, Mask
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.rows import Rows, assess
from spatial_health.inspection import row_keys
from spatial_health.measures.base import Request
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.counts import COUNTS
from spatial_health.model.profile import Profile, merge_profiles
from spatial_health.sources import Source


class _Known:
    """Matches rows to exceptions. A match uses one up, so each read needs a new instance."""

    def __init__(self, keys: Counter[str], *, with_id: bool = False) -> None:
        self._left = Counter(keys)
        self._with_id = with_id
        self._lock = Lock()

    def among(self, keys: Iterable[str]) -> Mask:
        found = []
        with self._lock:
            for key in keys:
                found.append(self._left[key] > 0)
                if found[-1]:
                    self._left[key] -= 1
        return np.array(found, dtype=bool)

    def marked(self, rows: Rows, mark: Mark) -> Mask:
        if mark.of_edition or not mark.offends:
            return np.zeros(len(mark.indices), dtype=bool)
        found = self.among(row_keys.of_marked(rows, mark, with_id=self._with_id))
        if any(key.startswith(row_keys.AT) for key in self._left):
            rest = (rows.offender(i, mark.reason) for i in mark.indices[~found].tolist())
            found[~found] = self.among(map(row_keys.by_id_and_place, rest))
        return found

    def in_edition(self, edition: Edition, *prefixes: str) -> Mask:
        found = np.zeros(len(edition), dtype=bool)
        for prefix in prefixes:
            own = [key.removeprefix(prefix) for key in self._left if key.startswith(prefix)]
            if numbers := [int(key) for key in own if key.isdigit()]:
                keys = row_keys.of_edition(edition, prefix)
                # Match from the end: of identical rows, the later ones are the duplicates.
                at = np.flatnonzero(np.isin(keys, np.array(numbers, dtype=np.uint64)))[::-1]
                found[at[self.among(f"{prefix}{key}" for key in keys[at].tolist())]] = True
            if len(numbers) < len(own):
                at = np.flatnonzero(~found)[::-1]
                named = map(row_keys.by_id_and_place, offenders_of(edition, at, ""))
                found[at[self.among(prefix + key for key in named)]] = True
        return found


class KnownRows:
    """Finds the rows whose offences against a check are all known. Good for one read only."""

    def __init__(self, finding: Finding, evidence: Evidence, keys: Counter[str]) -> None:
        self._marker = finding.marker
        self._known = _Known(keys, with_id=bool(evidence.declared.id_column))
        self.in_edition = np.zeros(0, dtype=np.intp)
        if finding.named and edition_of(evidence.batch):
            self.in_edition = _known_in_edition(evidence.edition, keys)
        some = len(self.in_edition)
        self._finder = Finder(evidence.edition, self.in_edition) if some else None

    def among(self, rows: Rows) -> tuple[Mask, int]:
        """A mask of the known rows, and how many of them are not in `in_edition`."""
        is_known, offends = np.zeros((2, len(rows)), dtype=bool)
        for mark in self._marker(rows) if self._marker else ():
            if mark.offends and not mark.of_edition:
                excusing = self._known.marked(rows, mark)
                is_known[mark.indices[excusing]] = True
                offends[mark.indices[~excusing]] = True
        is_known &= ~offends
        found = self._finder.find(rows)[0] if self._finder else self.in_edition
        is_known[found] = True
        return is_known, int(is_known.sum()) - len(found)


@dataclass(frozen=True)
class Excused:
    finding: Finding
    evidence: Evidence
    """The evidence that `finding` was evaluated on."""
    finder: Callable[[], KnownRows] | None = None
    """Creates a new `KnownRows` for each read."""


def excused(
    check: Check,
    finding: Finding,
    evidence: Evidence,
    keys: Counter[str],
    source: Source,
    request: Request,
) -> Excused:
    """Evaluate `check` without the exceptions in `keys`. `request` is the batch's original one."""
    if evidence.batch.tiles or not source.repeatable or not (finding.counts or finding.is_breach):
        return Excused(finding, evidence)
    if (study := evidence.topology) and finding.between_rows:
        known = _Known(keys).among(map(row_keys.of_fault, study.faults))
        finder = None
        faults = [*compress(study.faults, ~known)]
        rest = replace(evidence, topology=replace(study, faults=faults))
        count = int(known.sum())
    else:
        finder = partial(KnownRows, finding, evidence, keys)
        rest, count = _without_rows(check, finding, evidence, keys, source, request)
    if not count:
        return Excused(finding, evidence)
    found = checks.evaluate(check, rest, evidence.thresholds)
    marker = found.marker
    if marker and not found.between_rows:
        marker = _sparing(marker, _Known(keys, with_id=bool(evidence.declared.id_column)))
    message = f"{found.message}; not counting {plural(count, 'known exception')}"
    found = replace(found, message=message, marker=marker, changes=finding.changes)
    return Excused(found, rest, finder)


def _sparing(marker: Marker, known: _Known) -> Marker:
    def mark(rows: Rows) -> Iterator[Mark]:
        return (replace(own, indices=own.indices[~known.marked(rows, own)]) for own in marker(rows))

    return mark


def _without_rows(
    check: Check,
    finding: Finding,
    evidence: Evidence,
    keys: Counter[str],
    source: Source,
    request: Request,
) -> tuple[Evidence, int]:
    """The evidence without the known rows, measured again if needed, and the number excused."""
    known = KnownRows(finding, evidence, keys)
    dropped, gone = known.in_edition, 0
    if finding.named and edition_of(evidence.batch) and (changes := evidence.changes):
        gone = len(_known_to_be_gone(changes, keys))
    own = (*check.measures, *evidence.conditions.get(check.name, ()))
    measures = tuple(m for m in dict.fromkeys(own) if m not in (COUNTS, COLUMNS, EDITION))
    batch = evidence.batch
    count = len(dropped)
    if finding.marker and measures:
        anew = replace(request, measures=measures)

        def measured(chunk: Chunk) -> tuple[Profile, int]:
            rows = assess(chunk)
            is_known, count = known.among(rows)
            left = assess(chunk.take(np.flatnonzero(~is_known))) if is_known.any() else rows
            profile = anew.of_rows(left) if len(left) else anew.of_nothing()
            return profile, count

        conditions = evidence.conditions.get(check.name, ())
        with closing(source.chunks(attributes=True, conditions=conditions)) as chunks:
            parts = list(on_all_cores(measured, chunks))
        count += sum(rows for _, rows in parts)
        batch = Profile(states={**batch.states, **merge_profiles(p for p, _ in parts).states})
    if not (len(dropped) or gone):
        return replace(evidence, batch=batch), count
    if len(dropped) == len(evidence.edition):  # nothing would be left to judge
        return evidence, 0
    rest = _compared_without(evidence, _without(batch, evidence.edition, dropped), dropped, keys)
    return rest, count + gone


def _known_in_edition(edition: Edition, keys: Counter[str]) -> Indices:
    known = _Known(keys).in_edition(edition, row_keys.WITH_VALUES, row_keys.BY_PLACE)
    if edition.id_column:  # keep one known row per id, so a new duplicate of it still counts
        ids = row_keys.of_ids(edition)
        shared = np.flatnonzero(known & (ids > 0) & sets.among(ids, ids[~known]))
        alike = row_keys.of_edition(edition, row_keys.WITH_VALUES)
        shared = shared[~sets.among(alike[shared], alike[~known])]
        known[shared[np.unique(ids[shared], return_index=True)[1]]] = False
    return np.flatnonzero(known)


def _known_to_be_gone(changes: Changes, keys: Counter[str]) -> Indices:
    return changes.removed[_Known(keys).in_edition(changes.before, row_keys.GONE)[changes.removed]]


def _compared_without(
    evidence: Evidence, batch: Profile, dropped: Indices, keys: Counter[str]
) -> Evidence:
    """Compare again, with the dropped rows and the known removals taken out of the reference."""
    anchor = evidence.anchor and _compared_without(evidence.anchor, batch, dropped, keys)
    rest = replace(evidence, batch=batch, anchor=anchor)
    if not (changes := evidence.changes) or changes.after.rate < 1:
        return rest
    old, new = changes.all_pairs
    earlier = np.union1d(old[np.isin(new, dropped)], _known_to_be_gone(changes, keys))
    assert evidence.reference is not None
    reference = evidence.reference
    if len(earlier) < len(changes.before):
        reference = _without(reference, changes.before, earlier)
    return rest.against(reference, evidence.reference_batch, evidence.steps)


def _without(profile: Profile, edition: Edition, rows: Indices) -> Profile:
    counts = profile[COUNTS]
    all_rows = edition.description.all_rows - len(rows)
    left = edition.as_read.take(np.delete(np.arange(len(edition)), rows), all_rows=all_rows)
    counts = counts.model_copy(update={"features": counts.features - len(rows)})
    return with_edition(Profile(states={**profile.states, COUNTS.name: counts}), left)
