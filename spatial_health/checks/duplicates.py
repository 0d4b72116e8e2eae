"""The `duplicates` check: are more rows, ids or locations repeated than usual?"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

from spatial_health.checks import limits, signals
from spatial_health.checks.base import Check, Finding
from spatial_health.checks.comparing import of_share, rows_of
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.findings import finding_of
from spatial_health.checks.naming import OffendingRows
from spatial_health.checks.numbers import Explanation, Number, judge, key_of
from spatial_health.common.wording import about, percent
from spatial_health.compare import repeats
from spatial_health.editions.edition import Edition
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.geo.arrays import Indices
from spatial_health.measures.counts import COUNTS

_Find = Callable[[Edition], Indices]


def evaluate(evidence: Evidence, _: Limits) -> Finding:
    if not evidence.batch.features:
        return Finding.not_evaluated("the batch has no rows")
    if evidence.batch.tiles or not edition_of(evidence.batch):
        return Finding.not_evaluated("not for this kind of data")
    judged = judge(evidence, _numbers)
    rows = len(evidence.edition)
    unjudged = [
        f"{each.number.explain(0).message}; there is nothing to show whether that is usual"
        for each in judged
        if each.limit is None and each.value > each.number.amount.allowed(rows)
    ]
    shares = {each.number.name: percent(each.value) for each in judged}
    said = f"{about(evidence.edition.rate < 1)}{shares['repeated_rows_ratio']} of the rows"
    if evidence.batch.has_geometry:
        said += f" and {shares['repeated_locations_ratio']} of the geometries"
    judged = [replace(each, warns=False) for each in judged]
    return replace(finding_of(judged, f"{said} repeat"), warnings=unjudged[:1])


def _numbers(evidence: Evidence) -> Iterator[Number]:
    batch = evidence.edition
    changes = evidence.changes
    number = partial(_number, evidence)

    def of_events(name: str, find: _Find, says: str, reason: str) -> Number:
        """In a feed, rows at one location may be one event, so they count as one observation."""
        find = cache(find)
        cluster = 1 if changes else repeats.cluster_size(batch, find(batch))
        return number(name, find, says, reason, rows=max(1, round(len(batch) / cluster)))

    says = "are copies of another", "a copy of another row"
    yield of_events("repeated_rows_ratio", repeats.copies, *says)
    yield from _of_key(evidence)
    if batch.has_geometry:
        stack = repeats.fastest_growing_stack(batch, changes.before if changes else None)
        rows = (find := cache(partial(repeats.at_place, stack)))(batch)
        says = f"are stacked {batch.where(rows[:1])}", "stacked on one place"
        blame = partial(repeats.without_original, batch)
        yield number("stacked_ratio", find, *says, blame, lists_all=True, level=limits.STACK)
        says = "repeat another row's geometry", "repeats another row's geometry"
        yield of_events("repeated_locations_ratio", repeats.of_geometries, *says)


def _of_key(evidence: Evidence) -> Iterator[Number]:
    """Count repeated and null ids. A key allows neither, so these are amounts even in a feed."""
    batch = evidence.edition
    changes = evidence.changes
    more = dict[str, Any]()
    column = ""
    keyed = {}
    if not batch.id_column:
        if not (changes and (found := changes.pairs_of.get(changes.key or ""))):
            return
        before = changes.before.keyed_by(found.earlier_name)
        if len(repeats.of_ids(before)) > signals.FOUND_KEY.default * len(before):
            return  # a column such as a name can pair most rows without being unique
        keyed = {changes.before: before, batch: batch.keyed_by(found.name)}
        more = {"part": "found", "default": signals.FOUND_KEY}
        column = f" in {found.name}"
    later = keyed.get(batch, batch)

    def number(name: str, find: _Find, says: str, reason: str, *blame: Any) -> Number:
        def found(edition: Edition) -> Indices:
            return find(keyed.get(edition, edition))

        holds = bool(changes or evidence.seen(key_of(evidence, name)))
        return _number(
            evidence, name, found, says + column, reason, *blame, level=None, holds=holds, **more
        )

    def sharing_ids(rows: Indices) -> Indices:
        return repeats.sharing_ids(later, evidence.changed(rows))

    says = "repeat another row's id", f"{later.id_column} is not unique"
    yield number("repeated_ids_ratio", repeats.of_ids, *says, sharing_ids)
    yield number("missing_ids_ratio", repeats.without_id, "have no id", "has no id")


def _number(
    evidence: Evidence,
    name: str,
    find: _Find,
    says: str,
    reason: str,
    blame: Callable[[Indices], Indices] | None = None,
    *,
    lists_all: bool = False,
    **more: Any,
) -> Number:
    """Build a number for the share of rows that `find` returns.

    `blame` picks which of them to drop from the clean rows: by default, the new or changed ones.
    With `lists_all`, the rest are listed as offenders too.
    """

    def explain(before: float) -> Explanation:
        rows = find(batch := evidence.edition)
        message = f"{rows_of(batch, len(rows))} {says}"
        if before and (evidence.changes or evidence.recorded.batches):
            message += f", against {percent(before)} before"
        blamed = OffendingRows(batch, (blame or evidence.changed)(rows), reason, left_out=True)
        others = [OffendingRows(batch, rows, reason)] if lists_all else []
        return Explanation(message, [blamed, *others])

    return of_share(evidence, name, lambda own: len(find(own)), explain, **more)


CHECK = Check("duplicates", [COUNTS, EDITION], Limits, evaluate, needs_geometry=False)
