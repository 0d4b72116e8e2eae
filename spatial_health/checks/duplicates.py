"""Are more rows, ids or locations repeated than usual?"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from spatial_health.checks import limits, signals
from spatial_health.checks.base import Check, Finding, Thresholds
from spatial_health.checks.comparing import of_share, rows_of
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.numbers import Explanation, Number, finding_of, judge, key_of
from spatial_health.common.wording import percent
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.measures.counts import COUNTS

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition
    from spatial_health.geo.arrays import Indices

Limits = signals.thresholds_of(signals.OF_DUPLICATES)


def evaluate(evidence: Evidence, _: Thresholds) -> Finding:
    if not evidence.batch.features:
        return Finding.not_evaluated("the batch has no rows")
    if evidence.batch.tiles or not edition_of(evidence.batch):
        return Finding.not_evaluated("not for this kind of data")
    judged, rows = judge(evidence, _numbers), len(evidence.edition)
    unjudged = [
        f"{each.number.explain(0).message}; there is nothing to show whether that is usual"
        for each in judged
        if each.limit is None and each.value > each.number.amount.allowed(rows)
    ]
    shares = {each.number.name: percent(each.value) for each in judged}
    said = f"{'about ' * (evidence.edition.rate < 1)}{shares['repeated_rows_ratio']} of the rows"
    if evidence.batch.has_geometry:
        said += f" and {shares['repeated_locations_ratio']} of the geometries"
    judged = [replace(each, warns=False) for each in judged]
    return finding_of(judged, f"{said} repeat", warnings=unjudged[:1])


def _numbers(evidence: Evidence) -> Iterator[Number]:
    from spatial_health.compare import repeats

    batch, changes, number = evidence.edition, evidence.changes, partial(_number, evidence)

    def of_events(name: str, find: Any, says: str, reason: str) -> Number:
        """In a feed, one event may leave many rows at one place. They count as one observation."""
        find = cache(find)
        cluster = 1 if changes else repeats.cluster_size(batch, find(batch))
        return number(name, find, says, reason, rows=max(1, round(len(batch) / cluster)))

    says = "are copies of another", "a copy of another row"
    yield of_events("repeated_rows_ratio", repeats.copies, *says)
    yield from _of_key(evidence)
    if batch.has_geometry:
        stack = repeats.fastest_growing_stack(batch, changes.before if changes else None)
        find = partial(repeats.at_place, stack)
        says = f"are stacked {batch.where(find(batch)[:1])}", "stacked on one place"
        blame = repeats.but_one_copy
        yield number("stacked_ratio", find, *says, blame, lists_all=True, level=limits.STACK)
        says = "repeat another row's geometry", "repeats another row's geometry"
        yield of_events("repeated_locations_ratio", repeats.of_geometries, *says)


def _of_key(evidence: Evidence) -> Iterator[Number]:
    """A key allows no duplicate or null, so these are amounts even in a feed."""
    from spatial_health.compare import repeats

    batch, changes, more, column = evidence.edition, evidence.changes, dict[str, Any](), ""
    keyed = {}
    if not batch.id_column:
        if not (changes and (found := changes.pairs_of.get(changes.key or ""))):
            return
        before = changes.before.keyed_by(found.earlier_name)
        if len(repeats.of_ids(before)) > signals.FOUND_KEY.default * len(before):
            return  # a column such as a name may pair most rows, and yet be no key
        keyed = {changes.before: before, batch: batch.keyed_by(found.name)}
        more, column = {"part": "found", "default": signals.FOUND_KEY}, f" in {found.name}"
    later = keyed.get(batch, batch)

    def number(name: str, find: Any, says: str, reason: str, *blame: Any) -> Number:
        holds = bool(changes or evidence.seen(key_of(evidence, name)))

        def found(edition: "Edition") -> Any:
            return find(keyed.get(edition, edition))

        fields: Any = {"level": None, "holds": holds} | more
        return _number(evidence, name, found, says + column, reason, *blame, **fields)

    def sharing_ids(_: "Edition", rows: "Indices") -> "Indices":
        return repeats.sharing_ids(later, evidence.changed(rows))

    says = "repeat another row's id", f"{later.id_column} is not unique"
    yield number("repeated_ids_ratio", repeats.of_ids, *says, sharing_ids)
    yield number("missing_ids_ratio", repeats.without_id, "have no id", "has no id")


def _number(
    evidence: Evidence,
    name: str,
    find: Callable[["Edition"], "Indices"],
    says: str,
    reason: str,
    blame: Callable[["Edition", "Indices"], "Indices"] | None = None,
    *,
    lists_all: bool = False,
    **more: Any,
) -> Number:
    """Of the rows that are found, `blame` picks those to leave out: by default, the changed ones.

    With `lists_all`, the others are listed as offenders too.
    """

    def explain(before: float) -> Explanation:
        from spatial_health.checks.naming import Named

        rows = find(batch := evidence.edition)
        message = f"{rows_of(batch, len(rows))} {says}"
        message += f", against {percent(before)} before" * bool(before)
        blamed = blame(batch, rows) if blame else evidence.changed(rows)
        others = [Named(batch, rows, reason)] * lists_all
        return Explanation(message, [Named(batch, blamed, reason, left_out=True), *others])

    return of_share(evidence, lambda own: len(find(own)), name=name, explain=explain, **more)


CHECK = Check("duplicates", [COUNTS, EDITION], Limits, evaluate, needs_geometry=False)
