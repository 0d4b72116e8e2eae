"""The one function that says what is usual for a dataset. Every learned limit comes from it."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from statistics import median, median_low

RECENT_BATCHES = 30
"""A limit follows this many accepted batches. Older ones keep it from creeping."""
FEWEST_BATCHES = 5
"""From this many on, a quiet history tightens a limit."""
FIRST_BATCHES = 3
"""In a young dataset, these stand in for the older ones."""
MARGIN = 2.0
"""A number may pass its typical value by this many times what the second highest did."""
CREEP = 1.5
"""Small steps may add up to this many times what is allowed in one."""
DEVIATIONS = 4.0
"""Chance may take a count this many standard deviations from its expected value."""
LIVE_TURNOVER, LIVE_SWING = 0.05, 5.0
"""A snapshot is live if it typically replaces this share of its rows. Its count may then swing by
this many times that share."""
SEASON_DAYS = 45
"""Days this near in the year are of one season."""
DAILY_DAYS = 3
"""The day of the week counts for batches that come at least this often."""

TURNOVER, SHARED = "turnover", "shared"
"""What the ledger calls the share of a batch's rows that are replaced, and a number that is near 0
for a feed's batch and not for a snapshot."""


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """How far above its typical value a number may always lie."""

    least: float = 0
    at_first: float = 0
    """In place of `least` until `FEWEST_BATCHES`, if it is more."""
    most_rows: float = math.inf
    """Of a share of the rows: however large the layer, `least` is no more rows than this."""
    fewest_rows: float = 2.5
    """And however small, it is no fewer."""
    times: float = 1
    """Or this share of the typical value."""
    times_at_first: float = 0
    ceiling: float = math.inf
    """What the number cannot pass. `times` is of the way there, if that is shorter."""
    needs: int = 0
    """How many accepted batches it takes to know the typical value. With 0, it starts at zero."""
    grows: bool = False
    """Whether it may rise for ever, if it does so steadily."""
    piles_up: bool = False
    """Whether ordinary edits add to it, edition after edition."""

    def above(self, typical: float, rows: int | None, *, young: bool) -> float:
        least = max(self.least, self.at_first * young)
        if rows:
            least = max(min(least, self.most_rows / rows), self.fewest_rows / rows)
        times = max(self.times, self.times_at_first * young)
        return max(least, times * min(abs(typical), self.ceiling - typical))


@dataclass(frozen=True)
class Seen:
    """A number of an accepted batch. Higher is worse."""

    value: float
    day: date | None = None
    released: bool = False
    """Whether the batch was held for anything."""
    breached: bool = False
    """Whether it was held for this number."""


@dataclass(frozen=True)
class Limit:
    value: float
    typical: float
    origin: str


def limit(
    history: Sequence[Seen],
    allowance: Allowance,
    *,
    today: date | None = None,
    rows: int | None = None,
    chance: Callable[[float], float] = lambda typical: 0,
    margin: float = MARGIN,
) -> Limit | None:
    """The highest usual value, or None if there is too little history. `history` is newest first.

    `rows` is what the number is a share of, if it is one. `chance` gives how far above a typical
    value it may lie by chance.
    """
    counted = _counted(history)
    if len(counted) < allowance.needs:
        return None
    young = len(counted) < FEWEST_BATCHES

    def room(typical: float) -> float:
        return max(allowance.above(typical, rows, young=young), chance(typical))

    def reach(some: Sequence[Seen]) -> tuple[float, float]:
        values = sorted(seen.value for seen in some) or [0.0]
        typical = median_low(values)
        return typical, max(room(typical), margin * (_second_highest(values) - typical))

    peers = _like_today(counted, today, room)[: 2 * RECENT_BATCHES]
    taught = [seen for seen in peers[RECENT_BATCHES:] if seen.breached]
    typical, above = reach([*peers[:RECENT_BATCHES], *taught])
    highest = typical + above
    if peers and allowance.needs:  # a level may follow a trend
        highest = max(highest, peers[0].value + room(peers[0].value))
    if not allowance.grows:
        old = _old(peers)
        then, above = reach([*old, *(s for s in peers[: len(peers) - len(old)] if s.breached)])
        highest = min(highest, then + CREEP * above)

    if highest <= typical + chance(typical) > typical + allowance.above(typical, rows, young=young):
        return Limit(highest, typical, "what chance allows")
    if not allowance.needs and highest == allowance.above(0, rows, young=True):
        return Limit(highest, typical, "the default")
    count = min(len(peers), RECENT_BATCHES)
    origin = "from the last accepted batch" if count == 1 else f"from {count} accepted batches"
    return Limit(highest, typical, origin)


def typical(history: Sequence[Seen]) -> float:
    return median_low([seen.value for seen in _counted(history)[:RECENT_BATCHES]] or [0.0])


def pace(steps: Sequence[Seen], released: Sequence[Seen], allowance: Allowance) -> float:
    """How much a batch may steadily add to a number: what it did long ago, or what was released.

    `released` has the amounts for each batch of the sums that were released.
    """
    old = _old(_counted(steps)[: 2 * RECENT_BATCHES]) if allowance.piles_up else ()
    known = ([seen.value for seen in some] for some in (old, _counted(released)))
    return MARGIN * max(_second_highest(sorted([0.0, 0.0, *values])) for values in known)


def by_chance(due: float) -> float:
    """How far a count of independent events may lie from its expected value, `due`."""
    return float(DEVIATIONS * max(due, 0) ** 0.5)


def _counted(history: Sequence[Seen]) -> list[Seen]:
    """The history to learn from. Released batches count only if there are at least two."""
    released, breached = sum(s.released for s in history), sum(s.breached for s in history)
    return [
        s for s in history if not ((s.released and released < 2) or (s.breached and breached < 2))
    ]


def _second_highest(ordered: Sequence[float]) -> float:
    return ordered[-2:][0]


def _old(peers: Sequence[Seen]) -> Sequence[Seen]:
    return peers[min(RECENT_BATCHES, max(0, len(peers) - FIRST_BATCHES)) :]


def _like_today(
    history: list[Seen], today: date | None, room: Callable[[float], float]
) -> list[Seen]:
    """The history without the weekdays or seasons in which the number clearly differs from today's."""
    days = sorted({seen.day for seen in history if seen.day})
    if today is None or len(days) < 2:
        return history
    kinds: list[Callable[[date], Hashable]] = []
    if median((later - day).days for day, later in pairwise(days)) <= DAILY_DAYS:
        kinds += [lambda day: day.weekday() >= 5, date.weekday]

    def season(day: date) -> Hashable:
        apart = (day - today).days % 365
        return None if min(apart, 365 - apart) <= SEASON_DAYS else (day.month + 1) // 3

    if sum(season(day) is None and (today - day).days > 2 * SEASON_DAYS for day in days) >= 2:
        kinds.append(season)
    for kind_of in kinds:
        values: dict[Hashable, list[float]] = {}
        for seen in (seen for seen in history if seen.day):
            values.setdefault(kind_of(seen.day or today), []).append(seen.value)
        levels = {kind: median(own[:RECENT_BATCHES]) for kind, own in values.items() if own[1:]}
        level = levels.get(kind_of(today), median(seen.value for seen in history[:RECENT_BATCHES]))
        unlike = {k for k, own in levels.items() if abs(own - level) > room(min(own, level))}
        history = [seen for seen in history if not (seen.day and kind_of(seen.day) in unlike)]
    return history
