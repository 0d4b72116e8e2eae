"""The signals of `change` on what the geometries are like."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from spatial_health.checks import limits, signals
from spatial_health.checks.comparing import of_pairs, of_share, rows_of
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.naming import Named
from spatial_health.checks.numbers import Explanation, Number
from spatial_health.common.parallel import in_chunks
from spatial_health.common.samples import sample_rows
from spatial_health.common.wording import figure, percent
from spatial_health.compare import repeats, where
from spatial_health.compare.changes import Changes
from spatial_health.editions.edition import Edition
from spatial_health.editions.tolerances import RELATIVE
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.geo.crs import horizontal

_FEW_ROWS = 10
_SAME = 0.01
"""Sizes and factors that differ by a smaller share count as equal."""
_OF_NATURAL_SIZES = 0.5
"""As a standard error, this lets a feed's shapes be about eight times as large or as small."""
_REVERSED = 0.45
"""As a share of a circle."""
_GRIDS = {True: range(5), False: range(-3, 0)}
"""The decimals of grids of about 10 m and coarser, in degrees and in metres."""


def shares(evidence: Evidence) -> Iterator[Number]:
    """The shares of the batch's rows that have some trait."""
    batch = evidence.edition

    def share(name: str, part: str, picks: Callable[[Edition], Mask], says: str) -> Number:
        def explain(before: float) -> Explanation:
            picked = np.flatnonzero(picks(batch))
            message = f"{rows_of(batch, len(picked))} {says}, against {percent(before)} before"
            reason = says.replace("are", "one of the", 1).replace("have", "has", 1)
            return Explanation(message, [Named(batch, evidence.changed(picked), reason)])

        def count(edition: Edition) -> int:
            return int(np.count_nonzero(picks(edition)))

        return of_share(evidence, count, name=name, part=part, explain=explain, excess=True)

    for dimension, kind in enumerate(("points", "lines", "polygons")):
        yield share("other_type_ratio", kind, partial(_of_dimension, dimension), f"are {kind}")
    degrees = horizontal(batch.frame).is_geographic
    for decimals in _GRIDS[degrees] if not evidence.changes or evidence.changes.same_crs else ():
        grid = f"{decimals} decimals" if degrees else f"multiples of {10**-decimals}"
        says = f"have coordinates rounded to {grid}"
        yield share("rounded_ratio", grid, partial(_rounded, decimals), says)
    if evidence.is_increment:
        yield share("heights_changed_ratio", "", _flat, "have no heights")
        yield from _typical_size(batch)


def _typical_size(batch: Edition) -> Iterator[Number]:
    """The geometric mean of the polygons' areas, or of the lines' lengths, in a feed's batch."""
    rows = sample_rows(len(batch))
    dimension = batch.dimensions[rows].max(initial=0)
    sizes = batch.sizes(rows[batch.dimensions[rows] == dimension])
    if len(logs := np.log(sizes[sizes > 0])) < _FEW_ROWS:
        return
    size, fact = float(np.exp(logs.mean())), "area" if dimension == 2 else "length"

    def explain(usual: float) -> Explanation:
        message = (
            f"the geometric mean of the rows' {fact} is {figure(size / usual)} times the usual"
        )
        return Explanation(
            message, [Named(batch, np.flatnonzero(batch.placed), "has another size")]
        )

    noise = max(float(logs.std()) / len(logs) ** 0.5, _OF_NATURAL_SIZES)
    number = partial(Number, part=fact, level=limits.SIZE, noise=noise)
    yield number(name="size_growth_factor", value=size, explain=explain)
    yield number(
        name="size_lost_ratio",
        value=1 / size,
        shown=lambda value, typical: max(0, 1 - typical / value),
        explain=lambda inverse: explain(1 / inverse),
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


def numbers(evidence: Evidence, changes: Changes) -> Iterator[Number]:
    """Of the rows that a snapshot and its reference both have."""
    pairs, plain = partial(of_pairs, changes), np.minimum(*changes.of_pairs("vertices")) > 0
    yield pairs("heights_changed_ratio", *_other_heights(changes, plain), "has other heights")
    yield pairs("reversed_ratio", changes.turns > _REVERSED, "now run the other way", "reversed")
    fewer = plain & np.greater(*changes.of_pairs("parts"))
    if fewer.any():  # parts that were joined, or became rows of their own, are not lost
        old, new = changes.old[fewer], changes.new[fewer]
        smaller = changes.after.sizes(new) < (1 - _SAME) * changes.before.sizes(old)
        smaller |= changes.before.dimensions[old] == 0
        fewer[fewer] = smaller & ~changes.redivided[0][old]
    yield pairs("parts_lost_ratio", fewer, "have lost some of their parts", "has lost parts")
    yield from _redrawn_alike(evidence, changes, plain)
    yield from _totals(changes, plain)


def _other_heights(changes: Changes, plain: Mask) -> tuple[Mask, str]:
    """A height that doubles or halves, and changes by over a metre, is no new survey."""
    heights = changes.of_pairs("height")
    then, now = (np.abs(np.nan_to_num(own)) for own in heights)
    is_far = (np.abs(now - then) > 1) & (np.maximum(now, then) > 2 * np.minimum(now, then))
    found = plain & (then > 0) & (is_far | np.isnan(heights[1]))
    if not (factors := now[found] / then[found]).any():
        return found, "have lost their heights"
    if np.ptp(factors) < _SAME * factors.max():
        return found, f"have heights {figure(float(factors[0]))} times what they were"
    return found, "have lost their heights, or have quite other ones"


def _redrawn_alike(evidence: Evidence, changes: Changes, plain: Mask) -> Iterator[Number]:
    """A group of rows whose shapes have all changed in one way. People redraw scattered ones."""
    before = changes.before
    plain = plain & changes.moved & ~changes.redivided[0][changes.old]
    plain &= before["invalid", changes.old] == 0  # a bow tie's area is meaningless
    holes, vertices, sizes = (changes.of_pairs(fact) for fact in ("holes", "vertices", "size"))
    same_facts = (changes.metres == 0) & np.isclose(*sizes, RELATIVE, 0) & ~changes.reshaped
    had_holes = before["holes"] > 0 if (holes[0] > holes[1]).any() else None
    events = {
        "have lost their holes": ((holes[0] > 0) & (holes[1] == 0), had_holes),
        "have under half of their vertices": (vertices[1] < vertices[0] / 2, None),
        "have under half of their size": (sizes[1] < sizes[0] / 2, None),
        "have over twice their size": (sizes[1] > 2 * sizes[0], None),
        "are mirrored or turned": (same_facts & (sizes[0] > 0), None),
    }
    min_rows = signals.min_rows("reshaped_ratio", len(before), evidence.thresholds)
    for says, (pairs, among) in events.items():
        event = changes.old[pairs & plain]
        group = where.find(before, event, among, None, min_rows)
        group = group or where.in_a_block(before, event, min_rows)
        in_group = np.isin(changes.old, group.rows if group else [])
        reason = says.replace("have", "has").replace("are", "is").replace("their", "its")
        yield of_pairs(changes, "reshaped_ratio", in_group, says, reason, part=says)


def _measured(edition: Edition, rows: Indices) -> Floats:
    """Each row's length, area and vertices, as a (3, n) array."""
    sizes, dimensions = edition["size", rows] * edition.placed[rows], edition.dimensions[rows]
    vertices = edition["vertices", rows]
    return np.array([sizes * (dimensions == 1), sizes * (dimensions == 2), vertices])


def _totals(changes: Changes, plain: Mask) -> Iterator[Number]:
    """Removed and added rows are left out of the totals, so that they cannot hide a loss."""
    before, after = changes.before, changes.after
    # Unchanged shapes add the same to both totals, so only the later edition's are read.
    plain, is_same = plain & changes.moved, ~changes.fresh(changes.moved)
    shared, largest, rows = np.zeros(3), 0.0, 0
    for some in in_chunks(len(after)):
        own = _measured(after, some[is_same[some]])
        shared, largest = shared + own.sum(axis=1), own[1].max(initial=largest)
        rows += int(np.count_nonzero(own[2]))
    old, new = (own.copy() for own in changes.redivided)
    old[changes.old[plain]], new[changes.new[plain]] = True, True
    sides = _measured(before, np.flatnonzero(old)), _measured(after, np.flatnonzero(new))
    then, now = (shared + own.sum(axis=1) for own in sides)

    def number(name: str, value: float, fact: str, says: str, reason: str) -> Number:
        def explain(typical: float) -> Explanation:
            compare = np.less if name.endswith("_factor") else np.greater
            own = changes.new[changes.reshaped & compare(*changes.of_pairs(fact))]
            blamed = np.concatenate([own, changes.added[new[changes.added]]])
            return Explanation(f"the rows that stayed have {says}", [Named(after, blamed, reason)])

        return Number(name=name, value=max(0, float(value)), explain=explain)

    if then[at := int(then[1] > 0)]:
        # Two rows that are redrawn are no fault of a program, however large they are.
        sizes = np.array(changes.of_pairs("size"), dtype=float)[:, plain]
        sizes = sizes[:, np.argsort(sizes[1] - sizes[0]) if changes.paired > _FEW_ROWS else []]
        kept = now[at] / then[at]
        rests = ((then[at], now[at]) - own.sum(axis=1) for own in (sizes[:, :2], sizes[:, -2:]))
        low, high = (rest[1] / rest[0] if rest[0] > 0 else kept for rest in rests)
        says = f"{percent(kept)} of their {('length', 'area')[at]}"
        yield number("size_lost_ratio", 1 - max(low, kept), "size", says, "smaller")
        yield number("size_growth_factor", min(high, kept) - 1, "size", says, "larger")
    yield from _largest_polygon(changes, largest)
    if then[2] > 2 * (rows_then := rows + len(sides[0][0])):
        # Merging rows lowers their vertices too.
        kept = now[2] / then[2] * max(1, rows_then / max(rows + len(sides[1][0]), 1))
        says = f"{percent(now[2] / then[2])} of their vertices"
        yield number("detail_lost_ratio", 1 - kept, "vertices", says, "has fewer vertices")


def _largest_polygon(changes: Changes, unchanged: float) -> Iterator[Number]:
    old = np.concatenate([changes.old[changes.moved], changes.removed])
    new = np.concatenate([changes.new[changes.moved], changes.added])
    areas = _measured(changes.before, old)[1], _measured(changes.after, new)[1]
    then, now = (float(own.max(initial=unchanged)) for own in areas)

    def explain(typical: float) -> Explanation:
        larger = new[areas[1] > (then + now) / 2]
        message = f"the largest polygon is {figure(now / then)} times as large as the largest was"
        return Explanation(message, [Named(changes.after, larger, "far larger than any before")])

    if then:  # where rows were merged, the largest may be as large as all that it took over
        merged = _measured(changes.before, np.flatnonzero(changes.redivided[0]))[1].sum()
        value = max(0, float(now - merged) / then - 1)
        yield Number(name="largest_area_factor", value=value, explain=explain)
