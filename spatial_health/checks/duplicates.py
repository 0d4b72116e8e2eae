"""Are more rows, ids or locations repeated than usual?"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from spatial_health.checks.base import Check, Finding, Thresholds
from spatial_health.checks.comparing import rows_of, share_number
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.numbers import Explanation, Number, finding_of, judge, learned
from spatial_health.common.wording import percent
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.measures.counts import COUNTS
from spatial_health.model.report import CauseKind

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition

_TWICE = "Look for a load that ran twice, or for paging without a fixed order."
# By name: what the rows are, an offender's reason, and the cause.
_WORDING: dict[str, tuple[str, str, CauseKind, str]] = {
    "repeated_rows_ratio": (
        "are copies of another",
        "a copy of another row",
        "loaded_twice",
        _TWICE,
    ),
    "repeated_ids_ratio": (
        "repeat another row's id",
        "{id} is not unique",
        "repeated_ids",
        "Look for a join that matched twice, or for ids that were cut short.",
    ),
    "missing_ids_ratio": (
        "have no id",
        "has no id",
        "missing_ids",
        "Look for a join that found no match.",
    ),
    "stacked_ratio": (
        "are stacked {where}",
        "stacked on one place",
        "stacked",
        "Look for a geocoder that fell back on a default place.",
    ),
    "repeated_locations_ratio": (
        "repeat another row's geometry",
        "repeats another row's geometry",
        "loaded_twice",
        _TWICE,
    ),
}


class Limits(Thresholds):
    max_repeated_rows_ratio: float | None = learned("share of rows that may be copies of another")
    max_repeated_ids_ratio: float | None = learned("share of rows that may repeat an id")
    max_missing_ids_ratio: float | None = learned("share of rows that may have no id")
    max_stacked_ratio: float | None = learned("share of rows that may lie at one place")
    max_repeated_locations_ratio: float | None = learned("share of rows that may repeat a geometry")


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    if not evidence.batch.features:
        return Finding.not_evaluated("the batch has no rows")
    if evidence.batch.tiles or not edition_of(evidence.batch):
        return Finding.not_evaluated("not for this kind of data")
    if not evidence.changes:  # only the shares themselves can be judged, as a feed's are
        evidence = evidence.as_feed()
    judged, rows = judge(evidence, _numbers), len(evidence.edition)
    unjudged = [
        each.number.explain(0).message
        for each in judged
        if each.limit is None and each.value > each.number.amount.allowed(rows)
    ]
    shares = {each.number.name: percent(each.value) for each in judged}
    said = f"{'about ' * (evidence.edition.rate < 1)}{shares['repeated_rows_ratio']} of the rows"
    if evidence.batch.has_geometry:
        said += f" and {shares['repeated_locations_ratio']} of the geometries"
    return finding_of(
        [replace(each, warns=False) for each in judged],
        f"{said} repeat",
        warnings=[
            f"{said}; there is nothing to show whether that is usual" for said in unjudged[:1]
        ],
    )


def _numbers(evidence: Evidence) -> Iterator[Number]:
    from spatial_health.checks.naming import Named
    from spatial_health.compare import repeats

    batch, changes = evidence.edition, evidence.changes
    stack = repeats.fastest_growing_stack(batch, changes.before if changes else None)

    found_key = changes.pairs_of.get(changes.key or "") if changes and not batch.id_column else None

    def keyed(edition: "Edition") -> "Edition":
        """By the key that the comparison has found, if none is set."""
        if not found_key:
            return edition
        return edition.keyed_by(found_key.name if edition is batch else found_key.earlier_name)

    # A column such as a name may pair most rows, and yet be no key.
    if (
        changes
        and found_key
        and len(repeats.of_ids(keyed(changes.before))) > len(changes.before) / 100
    ):
        found_key = None
    finders: dict[str, Callable[[Any], Any]] = {"repeated_rows_ratio": repeats.copies}
    if batch.id_column or found_key:
        finders["repeated_ids_ratio"] = lambda edition: repeats.of_ids(keyed(edition))
        finders["missing_ids_ratio"] = lambda edition: repeats.without_id(keyed(edition))
    if batch.has_geometry:
        finders["stacked_ratio"] = partial(repeats.at_place, stack)
        finders["repeated_locations_ratio"] = repeats.of_geometries

    def explain(name: str, before: float) -> Explanation:
        says, reason, *_ = _WORDING[name]
        rows = named = finders[name](batch)
        spared = []
        if name == "repeated_ids_ratio":
            named = repeats.sharing_ids(keyed(batch), evidence.changed(rows))
        elif name != "stacked_ratio":
            named = evidence.changed(rows)
        elif {*rows[1:].tolist()} <= {*repeats.copies(batch).tolist()}:
            named, spared = rows[1:], [Named(batch, rows[:1], reason)]  # one exact copy may stay
        message = f"{rows_of(batch, len(rows))} {says.format(where=batch.where(rows[:1]))}"
        message += f" in {found_key.name}" if found_key and "_ids_" in name else ""
        message += f", against {percent(before)} before" * bool(before)
        reason = reason.replace("{id}", keyed(batch).id_column or "")
        return Explanation(message, [Named(batch, named, reason, left_out=True), *spared])

    for name, find in finders.items():
        count = cache(lambda edition, find=find: len(find(edition)))
        part = "found" if found_key and "_ids_" in name else ""
        is_of_events = not changes and find in (repeats.copies, repeats.of_geometries)
        cluster = repeats.cluster_size(batch, find(batch)) if is_of_events else 1
        cause = _WORDING[name][2:]
        yield share_number(
            evidence, name, part, count, partial(explain, name), *cause, cluster=cluster
        )


CHECK = Check("duplicates", [COUNTS, EDITION], Limits, evaluate, needs_geometry=False)
