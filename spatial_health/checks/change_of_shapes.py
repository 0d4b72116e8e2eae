"""The numbers of `change` on what the geometries are like."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from spatial_health.checks import amounts
from spatial_health.checks.change_of_places import of_pairs
from spatial_health.checks.comparing import rows_of, share_number
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.naming import Named
from spatial_health.checks.numbers import Explanation, Number
from spatial_health.common.wording import figure, percent
from spatial_health.compare import repeats, where
from spatial_health.compare.changes import Changes
from spatial_health.editions.edition import Edition
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.geo.crs import horizontal
from spatial_health.model.report import CauseKind

_HEIGHTS = "Look for an export in two dimensions, or for heights in another unit."
_FEW_ROWS = 10
_RESCALED = 2
"""A height that changes by this factor, and by a metre, is no new survey of the same thing."""


def shares(evidence: Evidence) -> Iterator[Number]:
    """Of the batch's rows. A snapshot's are set against its reference's, and a feed's against the usual."""
    batch = evidence.edition

    def share(
        name: str,
        part: str,
        picks: Callable[[Edition], Mask],
        says: str,
        kind: CauseKind,
        advice: str,
    ) -> Number:
        def explain(before: float) -> Explanation:
            picked = np.flatnonzero(picks(batch))
            message = f"{rows_of(batch, len(picked))} {says}, against {percent(before)} before"
            return Explanation(
                message,
                [
                    Named(
                        batch,
                        evidence.changed(picked),
                        says.replace("are", "one of the", 1).replace("have", "has", 1),
                    )
                ],
            )

        return share_number(
            evidence,
            name,
            part,
            lambda e: int(np.count_nonzero(picks(e))),
            explain,
            kind,
            advice,
            excess=True,
        )

    for dimension, kind in enumerate(("points", "lines", "polygons")):
        yield share(
            "other_type_ratio",
            kind,
            partial(_of_dimension, dimension),
            f"are {kind}",
            "geometry_type",
            "Look for an export of centroids or outlines, or of the wrong layer.",
        )
    # Grids of about 10 m and coarser: finer rounding moves nothing by more than a few metres.
    degrees = horizontal(batch.frame).is_geographic
    comparable = evidence.changes is None or evidence.changes.same_crs
    for decimals in (range(5) if degrees else range(-3, 0)) if comparable else ():
        grid = f"{decimals} decimals" if degrees else f"multiples of {10**-decimals}"
        yield share(
            "rounded_ratio",
            grid,
            partial(_rounded, decimals),
            f"have coordinates rounded to {grid}",
            "rounded",
            "Look for an export or a spreadsheet that cut off digits.",
        )
    if evidence.load == "incremental":
        yield share(
            "heights_changed_ratio", "", _flat, "have no heights", "heights_changed", _HEIGHTS
        )


def _of_dimension(dimension: int, edition: Edition) -> Mask:
    return np.asarray((edition.dimensions == dimension) & edition.placed)


def _rounded(decimals: int, edition: Edition) -> Mask:
    """Rows at the same place count once."""
    found = np.asarray((edition["decimals"] <= decimals) & edition.placed)
    found[found] = ~repeats.have_come_before(edition.place_keys[found])
    return found


def _flat(edition: Edition) -> Mask:
    return np.asarray(np.nan_to_num(edition["height"]) == 0)


def numbers(evidence: Evidence) -> Iterator[Number]:
    """Of the rows that a snapshot and its reference both have."""
    changes = evidence.changes
    assert changes is not None
    pairs, plain = partial(of_pairs, changes), np.minimum(*changes.of_pairs("vertices")) > 0
    then, now = (np.abs(np.nan_to_num(own)) for own in changes.of_pairs("height"))
    rescaled = plain & (then > 0) & (np.abs(now - then) > 1)
    rescaled &= np.maximum(now, then) > _RESCALED * np.minimum(now, then)
    rescaled |= plain & (then > 0) & np.isnan(changes.of_pairs("height")[1])

    def of_heights() -> str:
        factors = now[rescaled] / then[rescaled]
        if not factors.any():
            return "have lost their heights"
        alike = np.ptp(factors) < 0.01 * factors.max()
        return (
            f"have heights {figure(float(factors[0]))} times what they were"
            if alike
            else "have lost their heights, or have quite other ones"
        )

    yield pairs(
        "heights_changed_ratio",
        rescaled,
        of_heights,
        "has other heights",
        "heights_changed",
        _HEIGHTS,
    )
    yield pairs(
        "reversed_ratio",
        changes.turns > 0.45,
        lambda: "now run the other way",
        "reversed",
        "reversed",
        "Look for a merge or a snap that turned lines round. One-way rules and flows depend on it.",
    )
    fewer = plain & np.greater(*changes.of_pairs("parts"))
    if fewer.any():  # parts that were joined, or became rows of their own, are not lost
        old, new = changes.old[fewer], changes.new[fewer]
        smaller = changes.after.sizes(new) < 0.99 * changes.before.sizes(old)
        fewer[fewer] = (smaller | (changes.before.dimensions[old] == 0)) & ~changes.redivided[0][
            old
        ]
    yield pairs(
        "parts_lost_ratio",
        fewer,
        lambda: "have lost some of their parts",
        "has lost parts",
        "parts_lost",
        "Look for a cast to single geometries that kept only the first part.",
    )
    yield from _redrawn_alike(evidence, changes, plain)
    yield from _totals(changes, plain)


def _redrawn_alike(evidence: Evidence, changes: Changes, plain: Mask) -> Iterator[Number]:
    """A group of rows whose shapes have all changed in one way. People redraw scattered ones."""
    before, rows = changes.before, len(changes.before)
    plain = plain & changes.moved & ~changes.redivided[0][changes.old]
    holes, vertices, sizes = (changes.of_pairs(fact) for fact in ("holes", "vertices", "size"))
    same_facts = (changes.metres == 0) & np.isclose(*sizes, rtol=1e-6, atol=0) & ~changes.reshaped
    had_holes = before["holes"] > 0 if (holes[0] > holes[1]).any() else None
    events = {
        "have lost their holes": ((holes[0] > 0) & (holes[1] == 0), had_holes),
        "have under half of their vertices": (vertices[1] < vertices[0] / 2, None),
        "have under half of their size": (sizes[1] < sizes[0] / 2, None),
        "have over twice their size": (sizes[1] > 2 * sizes[0], None),
        "are mirrored or turned": (same_facts & (sizes[0] > 0), None),
    }
    min_rows = amounts.min_rows("reshaped_ratio", rows, evidence.thresholds)
    for says, (pairs, among) in events.items():
        event = changes.old[pairs & plain]
        group = where.find(before, event, among, None, min_rows)
        group = group or where.in_a_block(before, event, min_rows)
        number = of_pairs(
            changes,
            "reshaped_ratio",
            np.isin(changes.old, group.rows if group else []),
            partial(str, says),
            says.replace("have", "has").replace("are", "is").replace("their", "its"),
            "reshaped",
            "Look for a step that simplifies, buffers, clips or converts geometries.",
        )
        yield replace(number, part=says)


def _totals(changes: Changes, plain: Mask) -> Iterator[Number]:
    """Removed and added rows are left out of the totals, so that they cannot hide a loss."""
    before, after = changes.before, changes.after
    # Identical rows add the same to both totals, so only the later edition's are read.
    same = changes.identical[1] & (after["vertices"] > 0)
    old, new = (own.copy() for own in changes.redivided)
    old[changes.old[plain]], new[changes.new[plain]] = True, True
    sides = (before, np.flatnonzero(old)), (after, np.flatnonzero(new))

    def number(
        name: str, value: float, fact: str, says: str, reason: str, kind: CauseKind, advice: str
    ) -> Number:
        grown = name.endswith("_factor")

        def explain(typical: float) -> Explanation:
            then, now = (own * 1.0 for own in changes.of_pairs(fact))
            own = changes.new[changes.reshaped & (now > then if grown else now < then)]
            return Explanation(
                says,
                [Named(after, np.concatenate([own, changes.added[new[changes.added]]]), reason)],
            )

        return Number(name=name, value=max(0, value), explain=explain, kind=kind, advice=advice)

    dimension = max(before.dimensions[old].max(initial=0), (after.dimensions * same).max(initial=0))
    shared = after["size"].sum(where=same & (after.dimensions == dimension))
    then, now = (
        float(shared + e["size", at[e.dimensions[at] == dimension]].sum()) for e, at in sides
    )
    if then:
        # Two rows that are redrawn are no fault of a program, however large they are.
        sizes = np.array(changes.of_pairs("size"), dtype=float)[:, plain]
        sizes = sizes[:, np.argsort(sizes[1] - sizes[0]) if changes.paired > _FEW_ROWS else []]
        rests = ((then, now) - own.sum(axis=1) for own in (sizes[:, :2], sizes[:, -2:]))
        low, high = (float(rest[1] / rest[0]) if rest[0] > 0 else now / then for rest in rests)
        what = "area" if dimension == 2 else "length"
        says = f"the rows that stayed have {percent(now / then)} of their {what}"
        advice = "Look for geometries that were clipped, or have lost some of their parts."
        yield number(
            "size_lost_ratio",
            1 - max(low, now / then),
            "size",
            says,
            "smaller",
            "size_changed",
            advice,
        )
        advice = "Look for geometries that were buffered, or replaced by their boxes."
        yield number(
            "size_growth_factor",
            min(high, now / then) - 1,
            "size",
            says,
            "larger",
            "size_changed",
            advice,
        )
    yield from _largest_polygon(changes)
    shared = after["vertices"].sum(where=same)
    then, now = (float(shared + edition["vertices", at].sum()) for edition, at in sides)
    rows_then, rows_now = (int(np.count_nonzero(same)) + len(at) for _, at in sides)
    if then > 2 * rows_then:
        # Merging rows lowers their vertices too.
        kept = now / then * max(1, rows_then / max(rows_now, 1))
        yield number(
            "detail_lost_ratio",
            1 - kept,
            "vertices",
            f"the rows that stayed have {percent(now / then)} of their vertices",
            "has fewer vertices",
            "simplified",
            "Look for a simplification, or an export for a smaller scale.",
        )


def _largest_polygon(changes: Changes) -> Iterator[Number]:
    def areas(edition: Edition, rows: Indices) -> Floats:
        is_polygon = (edition.dimensions[rows] == 2) & edition.placed[rows]
        return np.asarray(edition["size", rows] * is_polygon)

    before, after, later_rows = changes.before, changes.after, changes.differing[1][1]
    is_same = changes.identical[1] & (after.dimensions == 2) & after.placed
    shared = after["size"].max(where=is_same, initial=0)
    then, now = (float(areas(*side).max(initial=shared)) for side in changes.differing)
    if not then:
        return

    def explain(typical: float) -> Explanation:
        larger = later_rows[areas(after, later_rows) > (then + now) / 2]
        message = f"the largest polygon is {figure(now / then)} times as large as the largest was"
        return Explanation(message, [Named(after, larger, "far larger than any before")])

    # Where rows were merged, the largest may be as large as all that it took over.
    merged = float(areas(before, np.flatnonzero(changes.redivided[0])).sum())
    yield Number(
        name="largest_area_factor",
        value=max(0, (now - merged) / then - 1),
        explain=explain,
        kind="size_changed",
        advice="Look for a polygon with a misplaced vertex.",
    )
