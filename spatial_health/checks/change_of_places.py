"""The numbers of `change` on the rows of a snapshot that are gone, moved, doubled or renamed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from spatial_health.checks import allowances, usual
from spatial_health.checks.comparing import count_chance, rows_of
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.extent import Limits as ExtentLimits
from spatial_health.checks.naming import Named
from spatial_health.checks.numbers import Number, Told
from spatial_health.common.wording import distance, plural
from spatial_health.compare import fates
from spatial_health.compare.changes import Changes
from spatial_health.compare.neighbours import Block
from spatial_health.compare.shift import direction_of
from spatial_health.geo.arrays import Indices, Mask
from spatial_health.model.report import CauseKind

_RESURVEY_METERS = 20
"""A new survey may move a street's rows this far."""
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
    if changes.after.id_column and changes.before.id_column:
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
    if (shift := changes.shift) and shift.metres > drift:  # `extent` names these rows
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
        yield replace(number, part=part)
        unclaimed &= ~jumped
    yield from _blocks(evidence, changes, *counted("max_region_moved_ratio"))
    yield from _losses(evidence, changes)
    yield pairs(
        "moved_ratio",
        counted("max_moved_ratio")[0],
        lambda: "have left their place",
        "moved",
        "moved",
        "Look for a new geocoder, or another source.",
    )


def of_plain_table(evidence: Evidence) -> Iterator[Number]:
    changes = evidence.changes
    assert changes is not None
    lost, removed = _losses(evidence, changes)
    if changes.after.id_column and changes.before.id_column:
        yield from (_renamed(changes), lost, removed)
    else:  # a row that was edited cannot be told from one that was replaced
        yield lost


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

    def tell(typical: float) -> Told:
        before, count = changes.before, int(pairs.sum())
        message = f"{rows_of(before, count)} {says()}"
        message += f", {before.where(changes.old[pairs])}" * before.profile.has_geometry
        return Told(
            message, [Named(changes.after, changes.new[pairs], reason, misplaced=misplaced)]
        )

    rows = len(changes.before)
    return Number(
        name=name, value=float(pairs.sum() / rows), rows=rows, tell=tell, kind=kind, advice=advice
    )


def _blocks(evidence: Evidence, changes: Changes, away: Mask, moving: Mask) -> Iterator[Number]:
    before, after = changes.before, changes.after
    places, rows = before.places, len(before)
    fewest = allowances.SNAPSHOT["region_missing_ratio"].above(0, rows, young=False) * rows
    for kind in ("missing", "moved", "doubled"):
        fewest = min(fewest, evidence.thresholds.get(f"max_region_{kind}_ratio", 1) * rows)

    def number(name: str, found: list[Block], marked: Mask | None, **more: object) -> Number:
        """The value counts distinct places: rows at one place usually change together."""
        largest = found[0].places if found else 0
        chance = places.by_chance(marked, fewest) if marked is not None and largest > fewest else 0
        return Number(
            name=name,
            value=largest / rows,
            rows=rows,
            chance=lambda typical: usual.MARGIN * chance / rows,
            **more,  # type: ignore[arg-type]
        )

    def said(found: list[Block], what: str) -> tuple[str, Indices]:
        first, others = found[0].rows, np.concatenate([block.rows for block in found])
        message = f"{rows_of(before, len(first), 'neighbouring row')} {what} {before.where(first)}"
        if more := before.in_all(len(others) - len(first)):
            message += f", and {more:,} more in {plural(len(found) - 1, 'other place')}"
        return message, others

    emptied = fates.emptied_places(changes, away)
    blocks = places.blocks(emptied, fewest)
    lost = places.only(blocks, changes.lost)

    def tell_missing(typical: float) -> Told:
        message, gone = said(lost, "are gone")
        return Told(message, [Named(before, gone, "gone", absent=True)])

    yield number(
        "region_missing_ratio",
        lost,
        emptied,
        tell=tell_missing,
        kind="region_missing",
        advice="Look for a file, a page or a district that is missing from the batch.",
    )

    # The centres of rows that were redrawn together move alike too, but not as far as they reach.
    moving = moving & (~changes.reshaped | away)
    moves = np.zeros((len(places), 2))
    moves[places.of_row[changes.old[moving]]] = changes.vectors[moving]
    together = places.blocks(places.with_any(changes.old[moving]), fewest, moves)
    together = places.only(together, changes.old[moving])
    left = places.only(blocks, changes.old[away])
    alike = sum(b.places for b in together[:1]) >= sum(b.places for b in left[:1]) / 2

    def tell_moved(typical: float) -> Told:
        what = "have left their place"
        if alike:
            move = np.median(moves[places.of_row[together[0].rows]], axis=0)
            what = f"have moved {distance(float(np.hypot(*move)))} {direction_of(move)}, from"
        message, moved = said(together if alike else left, what)
        return Told(message, [Named(after, changes.new[np.isin(changes.old, moved)], "moved")])

    yield number(
        "region_moved_ratio",
        together if alike else left,
        None if alike else emptied,
        tell=tell_moved,
        kind="moved",
        advice="Look for a district that was shifted, or that came from another source.",
    )

    twins, originals = fates.doubles(changes)
    doubled = places.only(places.blocks(marked := places.with_any(originals), fewest), originals)

    def tell_doubled(typical: float) -> Told:
        message, own = said(doubled, "have come again")
        return Told(message, [Named(after, twins[np.isin(originals, own)], "lies on another row")])

    yield number(
        "region_doubled_ratio",
        doubled,
        marked,
        tell=tell_doubled,
        kind="loaded_twice",
        advice="Look for a file, a page or a district that was loaded twice.",
    )


def _losses(evidence: Evidence, changes: Changes) -> Iterator[Number]:
    before, lost, rows = changes.before, changes.lost, len(changes.before)
    replaced = min(len(lost), fates.came_among_the_others(changes))

    def tell(typical: float) -> Told:
        message = f"{rows_of(before, len(lost))} are gone"
        where = " in their area" * before.profile.has_geometry
        message += f", and {before.in_all(replaced):,} have come{where}" * bool(replaced)
        return Told(message, [Named(before, lost, "gone", absent=True)])

    chance, swing = count_chance(evidence, lower=True)
    advice = "Look for a load that stopped early, or a limit on the rows of a reply."
    # A user who allows some loss has allowed it for both of these.
    given = (
        name for name in ("max_rows_lost_ratio", "count_tolerance") if name in evidence.thresholds
    )
    threshold = next(given, None)
    allowed = evidence.thresholds.get(threshold or "", 0)
    yield Number(
        name="rows_lost_ratio",
        value=(len(lost) - replaced) / rows,
        rows=rows,
        chance=lambda typical: chance,
        swing=swing,
        threshold=threshold,
        tell=tell,
        kind="rows_missing",
        advice=advice,
    )
    yield Number(
        name="removed_ratio",
        value=len(lost) / rows,
        rows=rows,
        chance=lambda typical: max(usual.by_chance(typical * rows) / rows, allowed),
        swing=swing,
        tell=tell,
        kind="rows_missing",
        advice="Look for paging without a fixed order, or for a batch from another source.",
    )
