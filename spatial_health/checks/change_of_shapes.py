"""The signals of the `change` check for geometry type, precision, heights, size and detail."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from spatial_health.checks import limits, signals, values_in_snapshot
from spatial_health.checks.comparing import of_pairs, of_share, rows_of
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.naming import OffendingRows
from spatial_health.checks.numbers import Explanation, Number
from spatial_health.common.parallel import in_chunks
from spatial_health.common.wording import figure, percent, plural
from spatial_health.compare import repeats, where
from spatial_health.compare.changes import Changes
from spatial_health.compare.constants import SEVERAL, TOLERANCE
from spatial_health.editions.edition import Edition
from spatial_health.editions.facts import FINE_DECIMALS
from spatial_health.editions.tolerances import METRES, RELATIVE
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.geo.crs import horizontal
from spatial_health.geo.wkb import TYPE_CODES

_REVERSED = 0.45
"""A line is reversed if it turned by more than this fraction of a circle (0.5 is 180°)."""
_GRIDS = {True: range(FINE_DECIMALS), False: range(-3, 0)}
"""Maps "is in degrees" to the decimal places that mean rounding to about 10 m or coarser."""


def shares(evidence: Evidence) -> Iterator[Number]:
    """Yield the share of rows with each geometry type, with rounded coordinates, and without Z."""
    batch = evidence.edition
    placed = max(1, int(np.count_nonzero(batch.placed)))

    def share(name: str, part: str, picks: Callable[[Edition], Mask], says: str) -> Number:
        def explain(before: float) -> Explanation:
            picked = np.flatnonzero(picks(batch))
            message = f"{rows_of(batch, len(picked))} {says}, against {percent(before)} before"
            reason = says.replace("are", "one of the", 1).replace("have", "has", 1)
            return Explanation(message, [OffendingRows(batch, evidence.changed(picked), reason)])

        def count(edition: Edition) -> int:
            """Scale the count up to all rows, so that null geometries do not affect the share."""
            return round(
                np.count_nonzero(picks(edition))
                / (np.count_nonzero(edition.placed) / len(edition) or 1)
            )

        more = {"part": part, "rows": placed, "level": limits.FORMAT}
        return of_share(evidence, name, count, explain, excess=True, **more)

    for number, kind in enumerate(("curves or collections", "points", "lines", "polygons")):
        yield share("other_type_ratio", kind, partial(_of_kind, number), f"are {kind}")
    degrees = horizontal(batch.frame).is_geographic
    for decimals in _GRIDS[degrees] if not evidence.changes or evidence.changes.same_crs else ():
        grid = f"{decimals} decimals" if degrees else f"multiples of {10**-decimals}"
        says = f"have coordinates rounded to {plural(decimals, 'decimal') if degrees else grid}"
        yield share("rounded_ratio", grid, partial(_rounded, decimals), says)
    if evidence.is_increment:
        if degrees:  # a decimal comma can truncate x or y to an integer
            says = "have a whole number of degrees for x or y"
            yield share("rounded_ratio", "one axis", _has_whole_axis, says)
        says = "have no heights"
        yield share(
            "heights_changed_ratio", "", lambda own: own.placed & ~(abs(own["height"]) > 0), says
        )


def _of_kind(number: int, edition: Edition) -> Mask:
    """`number` is the dimension plus 1 for the six simple WKB types, and 0 for the others."""
    is_simple = edition["code"] < TYPE_CODES["GEOMETRYCOLLECTION"]
    return np.asarray(((edition.dimensions + 1) * is_simple == number) & edition.placed)


def _rounded(decimals: int, edition: Edition) -> Mask:
    return _once_a_place(edition["decimals"] <= decimals, edition)


def _has_whole_axis(edition: Edition) -> Mask:
    return _once_a_place((edition.points() % 1 == 0).any(axis=1), edition)


def _once_a_place(rows: Mask, edition: Edition) -> Mask:
    found = rows & edition.placed
    found[found] = ~repeats.is_duplicate(edition.place_keys[found])
    return found


def numbers(evidence: Evidence, changes: Changes) -> Iterator[Number]:
    """Yield the signals for rows that are in both the snapshot and its reference."""
    pairs = partial(of_pairs, changes)
    plain = np.minimum(*changes.of_pairs("vertices")) > 0
    is_far, says = _other_heights(changes, plain)
    yield pairs("heights_changed_ratio", is_far, says, "has other heights")
    is_changed = np.abs(np.subtract(*changes.of_pairs("height"))) > METRES
    yield from values_in_snapshot.of_heights(evidence, changes, plain & is_changed)
    is_reversed = changes.turns > _REVERSED
    if is_reversed.any():  # one piece of a winding line may run against the whole
        is_reversed &= ~(changes.redivided[0][changes.old] | changes.redivided[1][changes.new])
    yield pairs("reversed_ratio", is_reversed, "now run the other way", "reversed")
    fewer = plain & np.greater(*changes.of_pairs("parts"))
    if fewer.any():  # parts that were merged, or split off as new rows, are not lost
        old, new = changes.old[fewer], changes.new[fewer]
        smaller = changes.after.sizes(new) < (1 - TOLERANCE) * changes.before.sizes(old)
        fewer[fewer] = (smaller | (changes.before.dimensions[old] == 0)) & ~changes.redivided[0][
            old
        ]
    yield pairs("parts_lost_ratio", fewer, "have lost some of their parts", "has lost parts")
    yield from _redrawn_alike(evidence, changes, plain & changes.moved)
    yield from _totals(changes, plain)


def _other_heights(changes: Changes, plain: Mask) -> tuple[Mask, str]:
    """Mask the pairs whose height was lost, or changed by over a factor of 2 and over 1 m."""
    heights = changes.of_pairs("height")
    then, now = (np.abs(np.nan_to_num(own)) for own in heights)
    is_far = (np.abs(now - then) > 1) & (np.maximum(now, then) > 2 * np.minimum(now, then))
    found = plain & (then > 0) & (is_far | np.isnan(heights[1]))
    if not (factors := now[found] / then[found]).any():
        return found, "have lost their heights"
    if np.ptp(factors) < TOLERANCE * factors.max():
        return found, f"have heights {figure(float(factors[0]))} times what they were"
    return found, "have lost their heights, or their heights have halved or doubled"


def _redrawn_alike(evidence: Evidence, changes: Changes, moved: Mask) -> Iterator[Number]:
    """Find groups of rows reshaped in the same way. Manual edits would be scattered instead."""
    before = changes.before
    # Skip split or merged rows, and invalid ones: a self-intersecting polygon has no true area.
    moved = moved & ~changes.redivided[0][changes.old] & (before["invalid", changes.old] == 0)
    holes, vertices, sizes = (changes.of_pairs(fact) for fact in ("holes", "vertices", "size"))
    same_facts = (changes.metres == 0) & np.isclose(*sizes, RELATIVE, 0) & ~changes.reshaped
    had_holes = before["holes"] > 0 if (holes[0] > holes[1]).any() else None
    events = {
        "have lost their holes": ((holes[0] > 0) & (holes[1] == 0), had_holes),
        "have under half of their vertices": (vertices[1] < vertices[0] / 2, None),
        "have under half of their size": (sizes[1] < sizes[0] / 2, None),
        "have over twice their size": (sizes[1] > 2 * sizes[0], None),
        "are mirrored or rotated": (same_facts & (sizes[0] > 0), None),
    }
    min_rows = signals.min_rows("reshaped_ratio", len(before), evidence.thresholds)
    for says, (pairs, among) in events.items():
        event = changes.old[pairs & moved]
        group = where.find(before, event, min_rows, among) or where.in_a_block(
            before, event, min_rows
        )
        in_group = np.isin(changes.old, (group or where.NONE).rows)
        reason = says.replace("have", "has").replace("are", "is").replace("their", "its")
        yield of_pairs(changes, "reshaped_ratio", in_group, says, reason, part=says)


def _measured(edition: Edition, rows: Indices) -> Floats:
    """Each row's length, area and vertices, as a (3, n) array."""
    sizes = edition["size", rows] * edition.placed[rows]
    dimensions = edition.dimensions[rows]
    return np.array(
        [sizes * (dimensions == 1), sizes * (dimensions == 2), edition["vertices", rows]]
    )


def _totals(changes: Changes, plain: Mask) -> Iterator[Number]:
    """Compare total size and vertex count. Skip added and removed rows, which can hide a loss."""
    sizes = changes.of_pairs("size")
    before = changes.before
    after = changes.after
    resized = ~np.isclose(*sizes, RELATIVE, 0) | np.not_equal(*changes.of_pairs("vertices"))
    resized &= changes.moved
    moved = plain & resized
    is_same = ~changes.fresh(resized)
    # Unchanged shapes add the same to both totals, so read them from the later edition only.
    parts = (_measured(after, some[is_same[some]]) for some in in_chunks(len(after)))
    each = np.array(
        [(*own.sum(1), own[1].max(initial=0), np.count_nonzero(own[2])) for own in parts]
    )
    *shared, _, rows = each.sum(axis=0)
    old, new = (own.copy() for own in changes.redivided)
    old[changes.old[moved]], new[changes.new[moved]] = True, True
    then, now = (
        shared + _measured(e, np.flatnonzero(own)).sum(1)
        for e, own in ((before, old), (after, new))
    )

    def number(name: str, value: float, fact: str, says: str, reason: str) -> Number:
        def explain(typical: float) -> Explanation:
            compare = np.less if name.endswith("_factor") else np.greater
            own = changes.new[changes.reshaped & compare(*changes.of_pairs(fact))]
            blamed = np.concatenate([own, changes.added[new[changes.added]]])
            return Explanation(
                f"the remaining rows have {says}", [OffendingRows(after, blamed, reason)]
            )

        return Number(name, max(0, float(value)), explain)

    if then[at := int(then[1] > 0)]:
        # Ignore the two largest losses and the two largest gains, which may be manual edits.
        each_pair = np.array([own[moved] for own in sizes])
        ranked = each_pair[
            :, np.argsort(np.diff(each_pair, axis=0)[0]) if changes.paired > SEVERAL else []
        ]
        kept = now[at] / then[at]
        rests = ((then[at], now[at]) - own.sum(axis=1) for own in (ranked[:, :2], ranked[:, -2:]))
        low, high = (rest[1] / rest[0] if rest[0] > 0 else kept for rest in rests)
        says = f"{percent(kept)} of their {('length', 'area')[at]}"
        yield number("size_lost_ratio", 1 - max(low, kept), "size", says, "smaller")
        yield number("size_growth_factor", min(high, kept) - 1, "size", says, "larger")
    yield from _largest_polygon(changes, resized, each[:, -2].max())
    if then[2] > 2 * (rows + old.sum()):  # merging rows removes vertices, so compare per row
        kept = now[2] / then[2] * max(1, (rows + old.sum()) / max(rows + new.sum(), 1))
        says = f"{percent(now[2] / then[2])} of their vertices"
        yield number("detail_lost_ratio", 1 - kept, "vertices", says, "has fewer vertices")


def _largest_polygon(changes: Changes, resized: Mask, unchanged: float) -> Iterator[Number]:
    old = np.concatenate([changes.old[resized], changes.removed])
    new = np.concatenate([changes.new[resized], changes.added])
    areas = _measured(changes.before, old)[1], _measured(changes.after, new)[1]
    then, now = (float(own.max(initial=unchanged)) for own in areas)
    if then:  # subtract the area of merged rows, since a merge rightly makes a larger polygon
        merged = float(areas[0][changes.redivided[0][old]].sum())
        says = f"the largest polygon is {figure(now / then)} times the size of the earlier largest"
        larger = OffendingRows(
            changes.after, new[areas[1] > (then + now) / 2], "far larger than any before"
        )
        value = max(0, (now - merged) / then - 1)
        yield Number("largest_area_factor", value, lambda _: Explanation(says, [larger]))
