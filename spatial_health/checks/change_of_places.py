"""The signals of the `change` check for a snapshot's lost, moved, duplicated or re-keyed rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from spatial_health.checks import limits, signals
from spatial_health.checks.comparing import count_noise, of_pairs, rows_of
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.logs import LIMITS_ON_LOSSES, routine_rows
from spatial_health.checks.naming import OffendingRows
from spatial_health.checks.numbers import Explanation, Number
from spatial_health.common import sets
from spatial_health.common.wording import distance
from spatial_health.compare import fates, where
from spatial_health.compare.changes import Changes
from spatial_health.compare.shift import direction_of
from spatial_health.geo.arrays import Indices, Mask

_RESURVEY_METERS = 20
"""A new survey can move the rows along a street by up to this distance."""
_LIMITS_ON_MOVES = {f"max_{n}_ratio" for n in ("moved", "region_moved", "jumped", "ids_swapped")}
_JUMPS = (
    ("to 0, 0", "have jumped to 0, 0", "jumped to 0, 0", signals.ANY_ROW),
    ("swapped", "have x and y swapped", "has x and y swapped", signals.TWO_ROWS),
    ("", "have moved further than the layer's radius", "jumped", None),
)


def numbers(evidence: Evidence, changes: Changes) -> Iterator[Number]:
    """Yield the signals, starting with those that point to a specific cause."""
    pairs = partial(of_pairs, changes)
    thresholds = evidence.thresholds
    if changes.ids:
        says = f"have a new id{fates.how_renamed(changes)}, but are the same rows"
        yield pairs("ids_changed_ratio", changes.renamed, says, "has a new id")
    if not evidence.batch.has_geometry:
        lost, *others = _losses(evidence, changes)
        # Without a key, an edited row looks like a removal plus an addition, so use the net loss.
        yield from (lost, *others, _missing(evidence, changes, None)) if changes.key else [lost]
        return
    drift = Limits.model_validate(thresholds).max_drift_meters
    if is_limited := bool(thresholds.keys() & _LIMITS_ON_MOVES):
        drift = min(drift, _RESURVEY_METERS)
    moving = changes.metres > max(drift, _RESURVEY_METERS)
    unclaimed = np.ones_like(moving)
    if (shift := changes.shift) and shift.metres > drift:  # the `extent` check reports these
        unclaimed[shift.pairs] = False
    away = fates.moved_beyond_radius(changes, (unclaimed | is_limited) & (changes.metres > drift))

    def counted(name: str) -> Mask:
        """Mask the moves that no earlier signal claimed, or all moves if `max_<name>` is set."""
        return np.asarray(moving & (unclaimed | (f"max_{name}" in thresholds)))

    if changes.ids:
        swapped = fates.took_another_place(changes, away)
        says = "the geometry of another id"
        yield pairs("ids_swapped_ratio", swapped, f"have {says}", f"has {says}")
        unclaimed &= ~swapped
    jumps = fates.jumps(changes, away & counted("jumped_ratio"))
    for (part, says, reason, default), jumped in zip(_JUMPS, jumps, strict=True):
        number = pairs("jumped_ratio", jumped, says, reason, misplaced=True)
        yield replace(number, part=part, default=default, warns=True)
        unclaimed &= ~jumped
    in_groups = counted("region_moved_ratio")
    yield from _groups(evidence, changes, away & in_groups, in_groups)
    yield from _losses(evidence, changes)
    away &= counted("moved_ratio")
    yield pairs("moved_ratio", away, "have moved away", "moved", default=signals.CORRECTED)
    if away.sum() > signals.min_rows("moved_ratio", len(changes.before), thresholds):
        away = fates.past_a_neighbour(changes, away)
    yield pairs(
        "moved_ratio",
        away,
        "have moved further than the distance to their nearest neighbour",
        "moved",
        part="far",
    )


def _of_group(
    evidence: Evidence,
    changes: Changes,
    name: str,
    event: Indices,
    block: where.Group | None,
    describe: Callable[[where.Group], tuple[str, OffendingRows]],
) -> Number:
    """The share of earlier rows in the largest group (by area, value or order) within `event`."""
    before, thresholds = changes.before, evidence.thresholds
    # In a rolling window, such as the last week's events, old rows normally expire together.
    is_rolling = bool(evidence.turnover) or changes.turnover >= limits.LIVE_TURNOVER
    is_rolling |= fates.is_rolling_window(changes)
    is_replaced = is_rolling and 2 * len(changes.gained) >= len(event)
    min_rows = signals.min_rows(name, len(before), thresholds)
    # A user who allows some loss has allowed it for the last rows of a file too.
    is_default = name == "region_missing_ratio" and f"max_{name}" not in thresholds
    is_allowed = is_default and bool(thresholds.keys() & LIMITS_ON_LOSSES)
    by_order = not (is_replaced or is_allowed)
    among = np.ones(len(before), dtype=bool)
    among[changes.expired] = False
    described = where.find(
        before, event, min_rows, among, by_amounts=not is_rolling, by_order=by_order
    )
    if described and fates.is_workflow_stage(
        changes, described.column, described.rows, is_rolling=is_rolling
    ):
        described = None
    only_expires = len(changes.expired) and not evidence.churn
    if not (described or is_allowed) and (only_expires or not is_rolling):
        described = where.in_pages(before, event)
    group = max(block or where.NONE, described or where.NONE, key=len)

    def explain(typical: float) -> Explanation:
        says, named = describe(group)
        message = f"{rows_of(before, len(group.rows))} {says}: {group.says}"
        return Explanation(message, [named], group.examples)

    return Number(name, len(group) / len(before), explain, rows=len(before))


def _missing(evidence: Evidence, changes: Changes, block: where.Group | None) -> Number:
    def describe(group: where.Group) -> tuple[str, OffendingRows]:
        return "are gone", OffendingRows(changes.before, group.rows, "gone", absent=True)

    number = _of_group(evidence, changes, "region_missing_ratio", changes.missing, block, describe)
    # In a live snapshot, events arrive in clusters and also expire in clusters.
    return replace(number, noise=evidence.churn / 2, kind=None if block else "rows_missing")


def _groups(evidence: Evidence, changes: Changes, away: Mask, moving: Mask) -> Iterator[Number]:
    before = changes.before
    after = changes.after
    of_group = partial(_of_group, evidence, changes)
    # The three signals share a default allowance, but each can have its own threshold.
    missing, moved, doubled = (
        signals.min_rows(f"region_{kind}_ratio", len(before), evidence.thresholds)
        for kind in ("missing", "moved", "doubled")
    )
    emptied = cache(partial(fates.emptied_places, changes, away))
    left = np.concatenate([changes.lost, changes.old[away]])
    hole = partial(where.in_a_block, before, marked=emptied, among=left)
    yield _missing(evidence, changes, hole(changes.missing, missing))

    # Redrawing shifts a shape's centre, so a reshaped row counts only if it moved past its radius.
    moving = moving & (~changes.reshaped | away)
    together = where.in_a_block(before, changes.old[moving], moved, moves=changes.vectors[moving])
    scattered = hole(changes.old[away], moved)

    def as_moved(group: where.Group) -> tuple[str, OffendingRows]:
        move = np.median(changes.vectors[pairs := np.isin(changes.old, group.rows)], axis=0)
        how = f"{distance(np.hypot(*move))} {direction_of(move)}" if group is together else "away"
        return f"have moved {how}", OffendingRows(after, changes.new[pairs], "moved")

    block = together if together and 2 * len(together) >= len(scattered or ()) else scattered
    yield of_group("region_moved_ratio", changes.old[away], block, as_moved)

    copies, originals = fates.doubles(changes)

    def as_doubled(group: where.Group) -> tuple[str, OffendingRows]:
        again = copies[np.isin(originals, group.rows)]
        return "are duplicated", OffendingRows(after, again, "lies on another row")

    block = where.in_a_block(before, originals, doubled, lambda: before.places.with_any(originals))
    yield of_group("region_doubled_ratio", sets.distinct(originals), block, as_doubled)


def _losses(evidence: Evidence, changes: Changes) -> Iterator[Number]:
    before = changes.before
    lost = changes.lost
    expired = len(routine_rows(evidence)[0])
    rows = len(changes.before)
    replaced = min(len(lost), fates.count_replacements(changes))
    says = f"{rows_of(before, len(lost))} are gone"
    if expired > replaced:
        says += f", of which {before.scaled_up(expired):,} have expired"
    elif replaced:
        says += f", and {before.scaled_up(replaced):,} were added"
        says += " in their area" if before.has_geometry else ""

    def explain(typical: float) -> Explanation:
        return Explanation(says, [OffendingRows(before, lost, "gone", absent=True)])

    # A user's limit on lost rows also sets the least allowance for `removed_ratio`.
    threshold = next((name for name in LIMITS_ON_LOSSES if name in evidence.thresholds), "")
    by_chance = count_noise(evidence, lower=True)
    net = (len(lost) - max(replaced, expired)) / rows
    yield (
        number := Number(
            "rows_lost_ratio", net, explain, threshold=threshold, rows=rows, **by_chance
        )
    )
    allowed = evidence.thresholds.get(threshold, 0)
    yield Number(
        "removed_ratio", len(lost) / rows, explain, rows=rows, noise=allowed, swing=number.swing
    )
    # A high turnover widens both limits to nearly all rows, so learn how the count really varies.
    if evidence.turnover and not threshold:
        drop = rows / len(changes.after)
        fell = explain(0)._replace(message=f"there are {drop:.1f} times fewer rows: {says}")
        level, noise = limits.LIVE_DROP, 1 / np.sqrt(rows)
        yield Number("count_factor", drop, lambda _: fell, "live", level=level, noise=noise)
