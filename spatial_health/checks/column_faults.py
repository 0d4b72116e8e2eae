"""The numbers of `values`, for each column. Those that name a cause come first."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import combinations, pairwise

import numpy as np

from spatial_health.checks import allowances, usual, values_in_pairs
from spatial_health.checks.compared_columns import DAMAGED, Compared, compared, naming, number_of
from spatial_health.checks.comparing import rows_of
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.naming import Named
from spatial_health.checks.numbers import Number, Told
from spatial_health.common.wording import figure, percent
from spatial_health.compare import damage, undoing
from spatial_health.geo.arrays import Indices, Mask
from spatial_health.measures.statistics import FEWEST_VALUES

_UNLIKE = 0.4


def numbers(evidence: Evidence) -> Iterator[Number]:
    columns, changes = compared(evidence), evidence.changes
    # The more columns there are, the further one of them strays by chance.
    deviations = (usual.DEVIATIONS**2 + 2 * math.log(max(len(columns), 1))) ** 0.5
    paired = {
        name: undoing.PairedColumn(changes, own.earlier_name, own.earlier[0])
        for name, own in columns.items()
        if changes
        and own.earlier_name in changes.shared_columns
        and name != changes.after.id_column
    }
    yield from values_in_pairs.proved(changes, paired) if changes else ()
    yield from _swapped(evidence, [own for own in columns.values() if own.has_enough])
    for name, own in columns.items():
        if own.has_enough:
            yield from _marked(evidence, own, deviations)
        yield from _blank_in_an_area(evidence, own, paired.get(name))
    for name, column in paired.items():
        yield values_in_pairs.rewritten(evidence, columns[name], column, deviations)
    if evidence.load == "incremental" and evidence.steps == 1:
        yield from _parted_from_places(evidence, columns, deviations)


def _swapped(evidence: Evidence, columns: list[Compared]) -> Iterator[Number]:
    def unlike(one: Compared, other: Compared) -> float:
        return min(damage.unlike(one.now, each) for each in other.earlier)

    odd = {own.name: (own, apart) for own in columns if (apart := unlike(own, own)) > _UNLIKE}
    for (one, far), (other, as_far) in combinations(odd.values(), 2):
        if max(unlike(one, other), unlike(other, one)) < min(far, as_far) / 2:
            says = f"{one.name} looks as {other.name} did, and {other.name} as {one.name} did"
            for own in (one, other):
                yield number_of(
                    own.name,
                    "swapped",
                    says,
                    naming(evidence, own.name),
                    value=far,
                    rows=own.now.filled,
                )


def _marked(evidence: Evidence, own: Compared, deviations: float) -> Iterator[Number]:
    name, now, edition, changes = own.name, own.now, evidence.edition, evidence.changes
    # Of a snapshot, only the rows that came and went are a draw from what is usual.
    drawn = min(1, (len(changes.added) + len(changes.removed)) / len(edition)) if changes else 1
    fewest = min(now.filled, sum(each.filled for each in own.earlier))
    factor = damage.scale(now, own.earlier)
    # Serial numbers rise from nearly each batch to the next, and may start again.
    middles = [each.quartiles[1] for each in own.earlier if each.quartiles]
    is_serial = not changes and "decimals" not in now.traits and now.distinct > 0.9
    is_serial &= sum(a > b for a, b in pairwise(middles)) >= 0.8 * (len(middles) - 1)
    if now.quartiles and not is_serial:
        spread = math.log(now.quartiles[2] / now.quartiles[0])
        times = (
            f"at least {figure(factor)} times"
            if factor > 1
            else f"at most 1/{figure(1 / factor)} of"
        )
        yield number_of(
            name,
            "",
            f"the quartiles of {name} are all {times} what they were",
            naming(evidence, name),
            name="scale_factor",
            value=max(factor, 1 / factor) - 1,
            chance=lambda typical: math.expm1(
                min(20, deviations * spread * (2 * drawn / fewest) ** 0.5)
            ),
            shown=lambda value, typical: 1 + value,
        )

    def picked(mark: damage.Mark) -> Mask:
        return mark.picks(edition.values(name), edition.hashes(name))

    for mark in damage.marks(now, own.earlier, partial(edition.values, name)):
        # Where so many rows were due, or came, that many deviations are needed.
        chance = deviations**2 / 2 * drawn / fewest * mark.may_be_chance
        rows = naming(evidence, name, partial(picked, mark))
        yield number_of(
            name,
            mark.name,
            f"{name} {mark.says}",
            rows,
            value=mark.share,
            rows=now.filled,
            chance=lambda typical, own=chance: own,
        )
    if (
        evidence.load == "incremental"
        and now.days
        and (swapped := damage.dates_swapped(edition.values(name), own.earlier)).any()
    ):
        says = f"{name} fits the feed's dates only with day and month swapped, "
        says += f"in {rows_of(edition, int(swapped.sum()))}"
        yield number_of(
            name,
            "dates",
            says,
            naming(evidence, name, swapped.copy),
            value=float(swapped.mean()),
            chance=lambda typical: 0.2,
        )


def _blank_in_an_area(
    evidence: Evidence, own: Compared, paired: undoing.PairedColumn | None
) -> Iterator[Number]:
    edition, blank = evidence.edition, evidence.edition.hashes(own.name) == 0
    fewest = allowances.SNAPSHOT[DAMAGED].above(0, len(edition), young=False) * len(edition)
    if paired:  # only the rows that had a value
        lost = paired.changes.new[paired.changed[paired.now[paired.changed] == 0]]
    else:
        usually = max(1 - each.filled / max(each.rows, 1) for each in own.earlier)
        lost = np.flatnonzero(blank & (blank.mean() > 2 * usually))
    if len(lost) <= fewest:
        return
    places = edition.places
    marked = places.with_any(np.flatnonzero(blank)) & ~places.with_any(np.flatnonzero(~blank))
    if not (blocks := places.only(places.blocks(marked, fewest), lost)):
        return
    rows: Indices = np.concatenate([block.rows for block in blocks])
    chance = places.by_chance(places.with_any(lost), fewest) if blocks[0].places > fewest else 0
    yield number_of(
        own.name,
        "blank",
        f"{own.name} is blank in {rows_of(edition, len(blocks[0].rows), 'neighbouring row')} "
        + edition.where(blocks[0].rows),
        partial(Named, edition, rows, f"{own.name} has no value"),
        value=blocks[0].places / len(edition),
        rows=len(edition),
        chance=lambda typical: usual.MARGIN * chance / len(edition),
    )


def _parted_from_places(
    evidence: Evidence, columns: dict[str, Compared], deviations: float
) -> Iterator[Number]:
    """In a feed, this is what shows that a column such as the district is shifted against its rows."""
    edition = evidence.edition
    if len(rows := np.flatnonzero(edition.placed)[:20_000]) < FEWEST_VALUES:
        return
    beside = edition.nearest_rows(rows)

    def tell(name: str, alike: float, typical: float) -> Told:
        says = f"{name} no longer goes with the places of its rows: neighbours share its value "
        says += f"{percent(max(alike, 0))} more often than by chance, against {percent(-typical)} before"
        return Told(says, [naming(evidence, name)()])

    for name in columns:
        hashes = edition.hashes(name)
        by_chance = float(
            (hashes[rows] == np.random.default_rng(0).permutation(hashes[rows])).mean()
        )
        alike = float((hashes[rows] == hashes[beside]).mean()) - by_chance
        yield Number(
            name=DAMAGED,
            part=f"place {name}",
            about=name,
            allowance=allowances.GOES_WITH_ITS_PLACE,
            value=-alike,
            chance=lambda typical: deviations * (0.5 / len(rows)) ** 0.5,
            shown=lambda value, typical: max(0, value - typical),
            tell=partial(tell, name, alike),
            kind="values_damaged",
            advice="Look for a sort or a join that parted this column from its rows.",
        )
