"""The numbers of `change` on the rows of a snapshot that are gone, moved, doubled or renamed."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from spatial_health.checks import amounts, limits
from spatial_health.checks.comparing import count_noise, rows_of
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.extent import Limits as ExtentLimits
from spatial_health.checks.naming import Named
from spatial_health.checks.numbers import Explanation, Number
from spatial_health.common import sets
from spatial_health.common.wording import distance
from spatial_health.compare import fates, where
from spatial_health.compare.changes import Changes
from spatial_health.compare.shift import direction_of, shift_in
from spatial_health.geo.arrays import Indices, Mask
from spatial_health.model.report import CauseKind

_RESURVEY_METERS = 20
"""A new survey may move a street's rows this far."""
_LIMITS_ON_LOSSES = "max_rows_lost_ratio", "count_tolerance"
_LIMITS_ON_MOVES = {
    f"max_{name}_ratio" for name in ("moved", "region_moved", "jumped", "ids_swapped")
}


def numbers(evidence: Evidence) -> Iterator[Number]:
    """Numbers that point to a specific cause come first."""
    changes = evidence.changes
    assert changes is not None
    drift = ExtentLimits.model_validate(evidence.thresholds).max_drift_meters
    # Each moved row counts for the first number that fits it. A limit that is set counts all.
    if evidence.thresholds.keys() & _LIMITS_ON_MOVES:
        drift = min(drift, _RESURVEY_METERS)
    away = fates.left_their_place(changes, drift)
    all_moving = changes.metres > max(drift, _RESURVEY_METERS)
    unclaimed = np.ones_like(all_moving)

    def counted(threshold: str) -> tuple[Mask, Mask]:
        """The pairs that have left their place, and those that have moved at all."""
        own = unclaimed | (threshold in evidence.thresholds)
        return away & all_moving & own, all_moving & own

    pairs = partial(of_pairs, changes)
    if changes.ids:
        yield _renamed(changes)
        yield pairs(
            "ids_swapped_ratio",
            swapped := fates.took_another_place(changes, away),
            lambda: "have the geometry of another id",
            "has the geometry of another id",
            "ids_swapped",
            "Look for a join or a sort that parted the ids from their geometries.",
        )
        unclaimed &= ~swapped
    if (shift := shift_in(changes)) and shift.metres > drift:  # `extent` names these rows
        unclaimed[shift.pairs] = False
    ways = {
        "to 0, 0": ("have jumped to 0, 0 from their place", "jumped to 0, 0"),
        "swapped": ("have x and y swapped", "has x and y swapped"),
        "": ("have jumped further than the layer's radius from their place", "jumped"),
    }
    for (part, (says, reason)), jumped in zip(
        ways.items(), fates.jumps(changes, counted("max_jumped_ratio")[0]), strict=True
    ):
        advice = "Look for a geocoder that failed, or for a sign or an axis that was mixed up."
        number = pairs(
            "jumped_ratio", jumped, partial(str, says), reason, "jumped", advice, misplaced=True
        )
        yield replace(number, part=part, warns=True)
        unclaimed &= ~jumped
    yield from _groups(evidence, changes, *counted("max_region_moved_ratio"))
    yield from _losses(evidence, changes)
    yield pairs(
        "moved_ratio",
        counted("max_moved_ratio")[0],
        lambda: "have moved away",
        "moved",
        "moved",
        "Look for a new geocoder, or another source.",
    )


def of_plain_table(evidence: Evidence) -> Iterator[Number]:
    changes = evidence.changes
    assert changes is not None
    lost, removed = _losses(evidence, changes)
    if changes.ids:
        yield _renamed(changes)
    yield lost
    if changes.key:  # or a row that was edited cannot be told from one that was replaced
        yield from (removed, _missing(evidence, changes, None))


def _renamed(changes: Changes) -> Number:
    return of_pairs(
        changes,
        "ids_changed_ratio",
        changes.renamed,
        lambda: f"have a new id{fates.how_renamed(changes)}, but are the same rows",
        "has a new id",
        "ids_changed",
        "Look for ids that are made anew for each export, or were read as numbers.",
    )


def of_pairs(
    changes: Changes,
    name: str,
    pairs: Mask,
    says: Callable[[], str],
    reason: str,
    kind: CauseKind,
    advice: str,
    *,
    misplaced: bool = False,
) -> Number:
    """The share of the earlier rows that are in these pairs."""

    def explain(typical: float) -> Explanation:
        before, count = changes.before, int(pairs.sum())
        said = re.sub(r"^have\b", "has", says()) if count == 1 else says()
        message = f"{rows_of(before, count)} {said}"
        message += f", {before.where(changes.old[pairs])}" * before.has_geometry
        return Explanation(
            message, [Named(changes.after, changes.new[pairs], reason, misplaced=misplaced)]
        )

    rows = len(changes.before)
    return Number(
        name=name,
        value=float(pairs.sum() / rows),
        rows=rows,
        explain=explain,
        kind=kind,
        advice=advice,
    )


def _of_group(
    evidence: Evidence,
    name: str,
    event: Indices,
    block: where.Group | None,
    explain: Callable[[where.Group, str], Explanation],
    *,
    describes: bool = True,
    **more: Any,
) -> Number:
    """The share of the earlier rows in the largest group that has the event. `explain` is given that
    group, and how many rows it has."""
    assert evidence.changes is not None
    before = evidence.changes.before
    min_rows = amounts.min_rows(name, len(before), evidence.thresholds)
    # Where new rows take the place of old ones, as in the last week's events, the old end together.
    is_rolling = bool(evidence.turnover) or evidence.changes.turnover >= limits.LIVE_TURNOVER
    is_replaced = is_rolling and 2 * len(evidence.changes.gained) >= len(event)
    find = partial(
        where.find, min_rows=min_rows, by_amounts=not is_rolling, by_order=not is_replaced
    )
    described = find(before, event) if describes else None
    group = max(filter(None, (block, described)), key=len, default=None)

    def explained(typical: float) -> Explanation:
        assert group is not None
        return explain(group, rows_of(before, len(group.rows)))

    value = len(group) / len(before) if group else 0
    return Number(name=name, value=value, rows=len(before), explain=explained, **more)


def _missing(evidence: Evidence, changes: Changes, block: where.Group | None) -> Number:
    def explain(group: where.Group, rows: str) -> Explanation:
        gone = Named(changes.before, group.rows, "gone", absent=True)
        return Explanation(f"{rows} are gone: {group.says}", [gone], group.examples)

    return _of_group(
        evidence,
        "region_missing_ratio",
        changes.lost,
        block,
        explain,
        # A user who allows some loss has allowed it for the last rows of a file too.
        describes=not evidence.thresholds.keys() & _LIMITS_ON_LOSSES,
        noise=evidence.turnover / 2,  # events come in clusters, and expire so too
        kind="region_missing" if block else "rows_missing",
        advice="Look for a file, a page, a district or a kind of row that is missing from the batch.",
    )


def _groups(evidence: Evidence, changes: Changes, away: Mask, moving: Mask) -> Iterator[Number]:
    before, after = changes.before, changes.after

    def block(
        kind: str, event: Indices, marked: Callable[[], Mask] | None, moves: Any = None
    ) -> Any:
        min_rows = amounts.min_rows(f"region_{kind}_ratio", len(before), evidence.thresholds)
        among = np.concatenate([changes.lost, changes.old[away]]) if marked is emptied else None
        return where.in_a_block(before, event, min_rows, marked, moves, among)

    emptied = cache(partial(fates.emptied_places, changes, away))
    yield _missing(evidence, changes, block("missing", changes.lost, emptied))

    # The centres of rows that were redrawn together move alike too, but not as far as they reach.
    moving = moving & (~changes.reshaped | away)
    together = block("moved", changes.old[moving], None, changes.vectors[moving])
    left = block("moved", changes.old[away], emptied)

    def explain_moved(group: where.Group, rows: str) -> Explanation:
        pairs, what = np.isin(changes.old, group.rows), "have moved away"
        if group is together:
            move = np.median(changes.vectors[pairs], axis=0)
            what = f"have moved {distance(float(np.hypot(*move)))} {direction_of(move)}"
        moved = Named(after, changes.new[pairs], "moved")
        return Explanation(f"{rows} {what}: {group.says}", [moved], group.examples)

    yield _of_group(
        evidence,
        "region_moved_ratio",
        changes.old[away],
        together if together and 2 * len(together) >= len(left or ()) else left,
        explain_moved,
        kind="moved",
        advice="Look for a district that was shifted, or that came from another source.",
    )

    copies, originals = fates.doubles(changes)

    def explain_doubled(group: where.Group, rows: str) -> Explanation:
        again = Named(after, copies[np.isin(originals, group.rows)], "lies on another row")
        return Explanation(f"{rows} are duplicated: {group.says}", [again], group.examples)

    yield _of_group(
        evidence,
        "region_doubled_ratio",
        sets.distinct(originals),
        block("doubled", originals, lambda: before.places.with_any(originals)),
        explain_doubled,
        kind="loaded_twice",
        advice="Look for a file, a page or a district that was loaded twice, or a join that matched twice.",
    )


def _losses(evidence: Evidence, changes: Changes) -> Iterator[Number]:
    before, lost, rows = changes.before, changes.lost, len(changes.before)
    replaced = min(len(lost), fates.came_among_the_others(changes))

    def explain(typical: float) -> Explanation:
        message = f"{rows_of(before, len(lost))} are gone"
        where = " in their area" * before.has_geometry
        message += f", and {before.in_all(replaced):,} were added{where}" * bool(replaced)
        return Explanation(message, [Named(before, lost, "gone", absent=True)])

    noise, swing = count_noise(evidence, lower=True)
    advice = "Look for a load that stopped early, or a limit on the rows of a reply."
    # A user who allows some loss has allowed it for both of these.
    threshold = next((name for name in _LIMITS_ON_LOSSES if name in evidence.thresholds), None)
    allowed = evidence.thresholds.get(threshold or "", 0)
    yield Number(
        name="rows_lost_ratio",
        value=(len(lost) - replaced) / rows,
        rows=rows,
        noise=noise,
        swing=swing,
        threshold=threshold,
        explain=explain,
        kind="rows_missing",
        advice=advice,
    )
    yield Number(
        name="removed_ratio",
        value=len(lost) / rows,
        rows=rows,
        noise=allowed,
        swing=swing,
        explain=explain,
        kind="rows_missing",
        advice="Look for paging without a fixed order, or for a batch from another source.",
    )
