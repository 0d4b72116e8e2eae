"""The numbers of `values`, for each column. The more that one says of the cause, the earlier it comes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise

import numpy as np

from spatial_health.checks import allowances, usual
from spatial_health.checks.base import Evidence
from spatial_health.checks.comparing import rows_of
from spatial_health.checks.naming import Named
from spatial_health.checks.numbers import Number, Told
from spatial_health.common.names import find_column, same_columns
from spatial_health.common.wording import figure, percent, plural
from spatial_health.compare import damage, undoing
from spatial_health.compare.changes import Changes
from spatial_health.compare.neighbours import Places
from spatial_health.geo.arrays import Indices, Mask
from spatial_health.measures.statistics import FEWEST_VALUES, STATISTICS, ColumnStatistics
from spatial_health.model.report import ColumnView

_DAMAGED = "damaged_values_ratio"
_ADVICE = (
    "Look at the step that last wrote this column: an export, a spreadsheet, a join or a cast."
)
_UNLIKE = 0.4


@dataclass(frozen=True)
class Compared:
    name: str
    earlier_name: str
    now: ColumnStatistics
    earlier: list[ColumnStatistics]

    @property
    def has_enough(self) -> bool:
        return min(each.filled for each in (self.now, *self.earlier)) >= FEWEST_VALUES


def compared(evidence: Evidence) -> dict[str, Compared]:
    """A row number says nothing of its row, and text that could not be decoded is not known."""
    profiles = [past.profile for past in evidence.history]
    if evidence.load == "snapshot":
        profiles = [evidence.reference] if evidence.reference else []
    elif len(unusual := [past.profile for past in evidence.history if past.released]) == 1:
        profiles = [profile for profile in profiles if profile is not unusual[0]]
    earlier = [profile[STATISTICS].by_name for profile in profiles if STATISTICS in profile]
    now = evidence.batch[STATISTICS].by_name
    left_out = {find_column(name, list(now)) for name in evidence.ignore_columns}
    found = {}
    for then, name in same_columns(list(earlier[0]), list(now)).items() if earlier else ():
        if name and name not in left_out:
            own = [each[then] for each in earlier if then in each]
            ample = [each for each in own if each.filled >= FEWEST_VALUES]
            undecoded = any("undecoded characters" in each.traits for each in (now[name], own[0]))
            if not (undecoded or (now[name].numbers_rows and own[0].numbers_rows)):
                found[name] = Compared(name, then, now[name], ample or own)
    return found


def numbers(evidence: Evidence) -> Iterator[Number]:
    columns, changes = compared(evidence), evidence.changes
    # The more columns there are, the further one of them strays by chance.
    deviations = (usual.DEVIATIONS**2 + 2 * math.log(max(len(columns), 1))) ** 0.5
    paired = {
        name: undoing.Column(changes, own.earlier_name, own.earlier[0])
        for name, own in columns.items()
        if changes
        and own.earlier_name in changes.shared_columns
        and name != changes.after.id_column
    }
    yield from _proved(changes, paired) if changes else ()
    yield from _swapped(evidence, [own for own in columns.values() if own.has_enough])
    for name, own in columns.items():
        if own.has_enough:
            yield from _marked(evidence, own, deviations)
        yield from _blank_in_an_area(evidence, own, paired.get(name))
    for name, column in paired.items():
        yield _rewritten(evidence, columns[name], column, deviations)
    if evidence.load == "incremental" and evidence.steps == 1:
        yield from _parted_from_places(evidence, columns, deviations)


def _number(
    column: str, part: str, says: str, named: Callable[[], Named], /, **more: object
) -> Number:
    fields = {"name": _DAMAGED, "kind": "values_damaged", "advice": _ADVICE} | more
    tell = lambda typical: Told(says, [named()])  # noqa: E731
    return Number(part=f"{part} {column}".strip(), about=column, tell=tell, **fields)  # type: ignore[arg-type]


def _proved(changes: Changes, paired: dict[str, undoing.Column]) -> Iterator[Number]:
    proofs = {name: own.proof() for name, own in paired.items() if len(own.changed) > 2}
    said = {name: proof.says.format(name) for name, proof in proofs.items() if proof}
    for one, other in combinations(said, 2):
        if said[one].endswith(undoing.TAKEN + other) and said[other].endswith(undoing.TAKEN + one):
            said[one] = said[other] = f"{one} and {other} have changed places"
    for name, proof in proofs.items():
        # That a few rows take another column's value is ordinary: what was planned has been built.
        if proof and not (
            undoing.TAKEN in said[name] and len(proof.pairs) < 0.15 * len(changes.old)
        ):
            about = "about " * (not changes.exact or proof.estimated != len(proof.pairs))
            says = f"{said[name]} in {about}{plural(changes.after.in_all(proof.estimated), 'row')}"
            rows = partial(Named, changes.after, changes.new[proof.pairs], said[name])
            count = len(changes.old)
            yield _number(name, "proved", says, rows, value=proof.estimated / count, rows=count)


def _named(
    evidence: Evidence, column: str, picks: Callable[[], Mask] | None = None
) -> Callable[[], Named]:
    """Those that `picks` gives. Of a snapshot, only the rows that are new or differ in this column."""

    def named() -> Named:
        edition, changes = evidence.edition, evidence.changes
        chosen = picks() if picks else edition.hashes(column) > 0
        fresh = np.ones(len(edition), dtype=bool)
        if changes:
            fresh[changes.new] = changes.columns.get(column, False)
        rows = np.flatnonzero(chosen & fresh if (chosen & fresh).any() else chosen)
        return Named(edition, rows, f"{column} looks damaged")

    return named


def _swapped(evidence: Evidence, columns: list[Compared]) -> Iterator[Number]:
    def unlike(one: Compared, other: Compared) -> float:
        return min(damage.unlike(one.now, each) for each in other.earlier)

    odd = {own.name: (own, apart) for own in columns if (apart := unlike(own, own)) > _UNLIKE}
    for (one, far), (other, as_far) in combinations(odd.values(), 2):
        if max(unlike(one, other), unlike(other, one)) < min(far, as_far) / 2:
            says = f"{one.name} looks as {other.name} did, and {other.name} as {one.name} did"
            for own in (one, other):
                yield _number(
                    own.name,
                    "swapped",
                    says,
                    _named(evidence, own.name),
                    value=far,
                    rows=own.now.filled,
                )


def _marked(evidence: Evidence, own: Compared, deviations: float) -> Iterator[Number]:
    name, now, edition, changes = own.name, own.now, evidence.edition, evidence.changes
    # Of a snapshot, only the rows that came and went are a draw from what is usual.
    drawn = min(1, (len(changes.added) + len(changes.removed)) / len(edition)) if changes else 1
    fewest = min(now.filled, sum(each.filled for each in own.earlier))
    factor = damage.scale(now, own.earlier)
    # Serial numbers follow on from the last batch's, and may start again.
    ranges = [each.quartiles for each in own.earlier if each.quartiles]
    is_serial = not changes and "decimals" not in now.traits and now.distinct > 0.9
    is_serial &= 2 * sum(a[0] > b[2] for a, b in pairwise(ranges)) >= len(ranges) - 1
    if now.quartiles and not is_serial:
        spread = math.log(now.quartiles[2] / now.quartiles[0])
        times = f"{figure(factor)} times" if factor > 1 else f"1/{figure(1 / factor)} of"
        yield _number(
            name,
            "",
            f"the quartiles of {name} are all {'at least' if factor > 1 else 'at most'} {times} what they were",
            _named(evidence, name),
            name="scale_factor",
            value=max(factor, 1 / factor) - 1,
            chance=lambda typical: math.expm1(
                min(20, deviations * spread * (2 * drawn / fewest) ** 0.5)
            ),
            shown=lambda value, typical: 1 + value,
        )

    def picked(mark: damage.Mark) -> Mask:
        return mark.picks(edition.values(name), edition.hashes(name))

    for mark in damage.marks(now, own.earlier):
        # Where so many rows were due, or came, that many deviations are needed.
        chance = deviations**2 / 2 * drawn / fewest * mark.may_be_chance
        rows = _named(evidence, name, partial(picked, mark))
        yield _number(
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
        says = f"{name} fits the feed's dates only with day and month swapped, in {rows_of(edition, int(swapped.sum()))}"
        yield _number(
            name,
            "dates",
            says,
            _named(evidence, name, swapped.copy),
            value=float(swapped.mean()),
            chance=lambda typical: 0.2,
        )


def _blank_in_an_area(
    evidence: Evidence, own: Compared, paired: undoing.Column | None
) -> Iterator[Number]:
    edition, blank = evidence.edition, evidence.edition.hashes(own.name) == 0
    fewest = allowances.SNAPSHOT[_DAMAGED].above(0, len(edition), young=False) * len(edition)
    if paired:  # only the rows that had a value
        lost = paired.changes.new[paired.changed[paired.now[paired.changed] == 0]]
    else:
        usually = max(1 - each.filled / each.rows for each in own.earlier)
        lost = np.flatnonzero(blank & (blank.mean() > 2 * usually))
    if len(lost) <= fewest:
        return
    places = Places(edition)
    marked = places.with_any(np.flatnonzero(blank)) & ~places.with_any(np.flatnonzero(~blank))
    if not (blocks := places.only(places.blocks(marked, fewest), lost)):
        return
    rows: Indices = np.concatenate([block.rows for block in blocks])
    chance = places.by_chance(places.with_any(lost), fewest) if blocks[0].places > fewest else 0
    yield _number(
        own.name,
        "blank",
        f"{own.name} is blank in {rows_of(edition, len(blocks[0].rows), 'neighbouring row')} {edition.where(blocks[0].rows)}",
        partial(Named, edition, rows, f"{own.name} has no value"),
        value=blocks[0].places / len(edition),
        rows=len(edition),
        chance=lambda typical: usual.MARGIN * chance / len(edition),
    )


def _rewritten(
    evidence: Evidence, own: Compared, column: undoing.Column, deviations: float
) -> Number:
    changes, pairs, count = column.changes, column.rewritten, max(len(column.changes.old), 1)
    says = f"{own.name} has another value in {rows_of(changes.after, len(pairs))}"
    # Without a history, a measurement or a label that is made anew may change like this every time.
    is_text = own.now.traits.get("text", 0) > 0.5 and not own.now.days
    may_always = not is_text or len(pairs) >= 0.9 * own.now.filled * count / own.now.rows
    is_new = len(evidence.seen(f"snapshot rewritten_ratio {own.name}")) < 2
    is_live = max(evidence.turnover, changes.turnover * is_new) >= usual.LIVE_TURNOVER
    made_anew = may_always and is_text and own.now.distinct > 0.99 and len(own.now.lengths) == 1
    made_anew &= own.now.lengths == own.earlier[0].lengths  # as a GUID is
    one_value = min(own.now.commonest, own.earlier[0].commonest) == 1  # such as the year
    return _number(
        own.name,
        "",
        says,
        partial(Named, changes.after, changes.new[pairs], f"{own.name} has another value"),
        name="rewritten_ratio",
        value=len(pairs) / count,
        rows=count,
        chance=lambda typical: deviations * (typical * (1 - typical) / count) ** 0.5,
        may_be_usual=(is_new and may_always) or is_live or made_anew or one_value,
        kind="values_rewritten",
        advice="Look for a join on the wrong key, or ask whether the source has revised this column.",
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
        return Told(says, [_named(evidence, name)()])

    for name in columns:
        hashes = edition.hashes(name)
        by_chance = float(
            (hashes[rows] == np.random.default_rng(0).permutation(hashes[rows])).mean()
        )
        alike = float((hashes[rows] == hashes[beside]).mean()) - by_chance
        yield Number(
            name=_DAMAGED,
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


def before_and_after(own: Compared) -> ColumnView:
    def facts(of: ColumnStatistics) -> dict[str, str]:
        found = {
            "rows with a value": percent(of.filled / max(of.rows, 1)),
            "quartiles, without sign or zeros": ", ".join(map(figure, of.quartiles)),
            "longest text": str(max(of.lengths, default="")),
            "commonest value": percent(of.commonest) * bool(of.commonest),
            "common values": ", ".join(
                f"{n} ({percent(s)})" for n, s in [*of.categories.items()][:4]
            ),
        }
        found |= {f"is {name}": percent(share) for name, share in of.placeholders.items()}
        return found | {
            f"{'is' if name in ('number', 'time', 'text') else 'has'} {name}": percent(share)
            for name, share in of.traits.items()
        }

    before, after = facts(own.earlier[0]), facts(own.now)
    rows = [(name, before.get(name, "0%"), after.get(name, "0%")) for name in {**before, **after}]
    return ColumnView(
        name=own.name,
        facts=tuple(row for n, row in enumerate(rows) if row[1] != row[2] or (n < 5 and row[1])),
    )
