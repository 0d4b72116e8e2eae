"""What is usual for a dataset. Every learned limit comes from here, for one of two kinds of number.

An **amount** says how much has changed, and is 0 where nothing has:
    limit = median + max(default, noise, MARGIN * (second highest - median))

A **level** describes one batch of a feed, whose rows come in clusters. So the batch is the unit:
    limit = median + t * spread
That is a Student's t prediction interval, on a scale where the spread is about constant.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from statistics import NormalDist, median, median_low

RECENT_BATCHES = 30
"""A limit follows this many accepted batches. Older ones keep it from creeping."""
FEWEST_BATCHES = 5
"""From this many on, a quiet history tightens a default."""
MARGIN = 2.0
CREEP = 1.5
"""Small steps may add up to this many times what is allowed in one."""
DEVIATIONS = 4.0
"""Sampling noise may take a count this many standard deviations from its expected value."""
LIVE_TURNOVER, LIVE_SWING = 0.05, 5.0
"""A snapshot is live if it typically replaces this share of its rows. Its count may then swing by
this many times that share."""
LIVE_MIN_ROWS = 5
"""In such a snapshot, fewer rows than this are no breach, however small it is."""
FALSE_ALARMS = 0.005
"""The share of a feed's good batches that all its levels together may hold."""
CHECKS_WITH_LEVELS = 4
"""Each gets an equal part of that, and divides it among its own levels."""
PRIOR_BATCHES = 3
"""The weight of the prior on a level's spread, in batches."""
SEASON_DAYS = 45
"""Days this near in the year are of one season."""
DAILY_DAYS = 3
"""The day of the week counts for batches that come at least this often."""
TURNOVER, SHARED = "turnover", "shared"
"""What the ledger calls the share of a batch's rows that are replaced, and a number that is near 0
for a feed's batch and not for a snapshot."""


@dataclass(frozen=True)
class Amount:
    default: float = 0
    at_first: float = 0
    """In place of `default` until `FEWEST_BATCHES`, and in a live snapshot, if it is more."""
    min_rows: int = 3
    """Fewer rows than this are never a breach."""
    max_rows: float = math.inf
    """This many rows are a breach by default, however large the layer."""
    grows: bool = False
    """Whether it may rise for ever, if it does so steadily."""
    adds_up: bool = True
    """False for a maximum, which is no larger over several batches than in one."""
    piles_up: bool = False
    """Whether ordinary edits add to it, edition after edition."""
    churns: bool = True
    """Whether the rows that come and go in a live snapshot add to it."""

    def allowed(self, rows: int | None, *, young: bool = False) -> float:
        default = max(self.default, self.at_first * young)
        if not rows:
            return default
        return max(min(default, (self.max_rows - 0.5) / rows), (self.min_rows - 0.5) / rows)


@dataclass(frozen=True)
class Level:
    is_share: bool
    """A share is judged by its arcsine square root, and a size by its logarithm."""
    spread: float
    """The prior standard deviation, on that scale."""
    both_ways: bool = False
    grows: bool = False
    starts_at_zero: bool = False
    """Whether its normal value is 0, so that it needs no history."""
    least_rise: float = 0
    most: float = math.inf
    """However short the history, a share that has always been under half may not pass this."""

    def scaled(self, value: float) -> float:
        if self.is_share:
            return math.copysign(math.asin(math.sqrt(min(abs(value), 1))), value)
        return math.log(max(value, 1e-300))

    def unscaled(self, value: float) -> float:
        if self.is_share:
            return math.copysign(math.sin(min(abs(value), math.pi / 2)) ** 2, value)
        return math.exp(min(value, 700))


SHARE, SIZE = Level(True, 0.03), Level(False, 0.1)
SHARE_BOTH_WAYS, SIZE_BOTH_WAYS = replace(SHARE, both_ways=True), replace(SIZE, both_ways=True)
STACK = replace(SHARE, least_rise=0.05)
"""One event may leave many rows at one place."""
NEW_SHARE = replace(SHARE, starts_at_zero=True, most=0.5)
MODE = replace(SHARE, most=0.98)
"""The share of the commonest value."""
COUNT = Level(False, 0.15)
GROWING_COUNT = replace(COUNT, grows=True)


@dataclass(frozen=True)
class Seen:
    """A number of an accepted batch. Higher is worse."""

    value: float
    day: date | None = None
    breached: bool = False
    """Whether the batch was held for this number, and released."""


@dataclass(frozen=True)
class Limit:
    value: float
    typical: float
    origin: str


def sampling_noise(count: float) -> float:
    """The Poisson noise of a count with this expected value."""
    return float(DEVIATIONS * max(count, 0) ** 0.5)


def repeats_by_chance(rows: int, unique_rows: int) -> float:
    """The share of `rows` that may repeat a value, in a column that was unique in `unique_rows`.

    By the rule of three, as many rows as that may have three repeats. Repeats grow with rows².
    """
    return 3 * rows / unique_rows**2 + sampling_noise(3) / 2 / unique_rows


def of_amount(
    history: Sequence[Seen],
    amount: Amount,
    *,
    today: date | None = None,
    rows: int | None = None,
    noise: float = 0,
    is_live: bool = False,
) -> Limit:
    """`history` is newest first, and `rows` is what the number is a share of, if it is one."""
    counted = _counted(history)
    default = amount.allowed(rows, young=is_live or len(counted) < FEWEST_BATCHES)

    def reach(some: Sequence[Seen]) -> tuple[float, float]:
        typical, excess = _median_and_excess(some)
        # An amount that is seldom 0 may always double. A share may rise halfway to 1.
        usual = min(typical, (1 - typical) / 2) if rows else typical
        return typical, max(default, noise, usual, MARGIN * excess)

    peers = _like_today(
        counted, today, lambda one, other: abs(one - other) > max(default, noise, min(one, other))
    )
    typical, above = _followed(peers, reach, grows=amount.grows)
    if typical + above <= typical + noise > typical + default:
        return Limit(typical + above, typical, "what sampling noise allows")
    if typical + above == amount.allowed(rows, young=True):
        return Limit(typical + above, typical, "the default")
    return Limit(typical + above, typical, _origin(peers))


def to_be_set(history: Sequence[Seen], floor: float, margin: float) -> Limit:
    """A threshold that suits this history. One that is set cannot creep, so only recent batches count."""
    recent = _counted(history)[:RECENT_BATCHES]
    typical, above = _median_and_excess(recent)
    return Limit(typical + max(floor, margin * above), typical, _origin(recent))


def _median_and_excess(history: Sequence[Seen]) -> tuple[float, float]:
    """The median, and how far the second highest lies above it."""
    values = sorted(seen.value for seen in history) or [0.0]
    return median_low(values), values[-2:][0] - median_low(values)


def of_level(
    history: Sequence[Seen],
    level: Level,
    value: float,
    *,
    levels: int,
    today: date | None = None,
    noise: float = 0,
) -> Limit | None:
    """The limit on the side of `value`, if it has one there. None without an earlier batch.

    `levels` is how many its check has, and `noise` the standard error of this batch's own.
    """
    if not (counted := _counted(history) or [Seen(0)] * level.starts_at_zero):
        return None
    from scipy.special import stdtrit

    alarms = FALSE_ALARMS / CHECKS_WITH_LEVELS / levels / (1 + level.both_ways)
    by_chance = -NormalDist().inv_cdf(alarms) * noise
    scaled = [replace(seen, value=level.scaled(seen.value)) for seen in counted]
    apart = DEVIATIONS * math.hypot(level.spread, noise)
    peers = _like_today(scaled, today, lambda one, other: abs(one - other) > apart)
    if _is_first_of_its_days(scaled, today):
        peers = peers[:2]  # which gives a wide interval
    is_lower = level.scaled(value) < median(seen.value for seen in peers[:RECENT_BATCHES])
    side = -1 if level.both_ways and is_lower else 1
    peers = [replace(seen, value=side * seen.value) for seen in peers]

    def reach(some: Sequence[Seen]) -> tuple[float, float]:
        typical, count = median(seen.value for seen in some), len(some)
        squares = sum((seen.value - typical) ** 2 for seen in some)
        freedom = PRIOR_BATCHES + count - 1
        spread = math.sqrt((PRIOR_BATCHES * level.spread**2 + squares) / freedom * (1 + 1 / count))
        released = sorted(seen.value - typical for seen in some if seen.breached)
        above = max(-float(stdtrit(freedom, alarms)) * spread, by_chance)
        return typical, max(above, CREEP * released[-2] if released[1:] else 0)

    typical, above = _followed(peers, reach, grows=level.grows)
    highest, typical = (level.unscaled(side * own) for own in (typical + above, typical))
    if 2 * max(seen.value for seen in counted) < 1:
        highest = min(highest, level.most)
    if level.least_rise:
        highest = max(highest, typical + level.least_rise)
    return Limit(highest, typical, _origin(peers))


def _followed(
    peers: Sequence[Seen], reach: Callable[[Sequence[Seen]], tuple[float, float]], *, grows: bool
) -> tuple[float, float]:
    """The median of the recent batches and the allowance above it, capped so that it cannot
    creep."""
    peers = peers[: 2 * RECENT_BATCHES]
    typical, above = reach(
        [*peers[:RECENT_BATCHES], *(s for s in peers[RECENT_BATCHES:] if s.breached)]
    )
    if grows:
        return typical, above
    old = _old(peers)
    then, room = reach([*old, *(s for s in peers[: len(peers) - len(old)] if s.breached)])
    return typical, min(above, then + CREEP * room - typical)


def _origin(peers: Sequence[Seen]) -> str:
    count = min(len(peers), RECENT_BATCHES)
    return "from the last accepted batch" if count == 1 else f"from {count} accepted batches"


def typical(history: Sequence[Seen]) -> float:
    return median_low([seen.value for seen in _counted(history)[:RECENT_BATCHES]] or [0.0])


def released(history: Sequence[Seen], rows: float = math.inf) -> float:
    """The second highest released value, plus a margin. 0 until there are two.

    `rows` is what it is a share of.
    """
    values = sorted(seen.value for seen in history[: 2 * RECENT_BATCHES] if seen.breached)
    usual = values[-2] if values[1:] else 0
    return max(MARGIN * usual, usual + sampling_noise(usual / rows))


def pace(steps: Sequence[Seen], sums: Sequence[Seen], amount: Amount) -> float:
    """How much a batch may steadily add to an amount: what it did long ago, or what was released.

    `sums` has the amount for each batch of the sums that were released.
    """
    old = _old(_counted(steps)[: 2 * RECENT_BATCHES]) if amount.piles_up else ()
    return max(MARGIN * sorted([0.0, 0.0, *(seen.value for seen in old)])[-2], released(sums))


def _counted(history: Sequence[Seen]) -> list[Seen]:
    """The history to learn from. A release teaches only about its own number, and only a second one."""
    return list(history) if released_twice(history) else [s for s in history if not s.breached]


def released_twice(history: Sequence[Seen]) -> bool:
    return sum(seen.breached for seen in history) > 1


def _old(peers: Sequence[Seen]) -> Sequence[Seen]:
    return peers[min(RECENT_BATCHES, max(0, len(peers) - FEWEST_BATCHES)) :]


def _days(history: Sequence[Seen]) -> list[date]:
    return sorted({seen.day for seen in history if seen.day})


def _is_daily(days: Sequence[date]) -> bool:
    return len(days) > 1 and median((b - a).days for a, b in pairwise(days)) <= DAILY_DAYS


def _is_weekend(day: date) -> bool:
    return day.weekday() >= 5


def _is_first_of_its_days(history: Sequence[Seen], today: date | None) -> bool:
    """Whether a daily feed is at its first weekend, or its first working days. They may differ."""
    if not (today and _is_daily(days := _days(history))):
        return False
    return sum(_is_weekend(day) == _is_weekend(today) for day in days) < 2


def _like_today(
    history: list[Seen], today: date | None, differ: Callable[[float, float], bool]
) -> list[Seen]:
    """The history without the weekdays or seasons in which the number clearly differs from today's."""
    if today is None or len({seen.value for seen in history}) < 2:
        return history
    days = _days(history)
    kinds: list[Callable[[date], Hashable]] = [_is_weekend, date.weekday] if _is_daily(days) else []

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
        unlike = {kind for kind, own in levels.items() if differ(own, level)}
        history = [s for s in history if not (s.day and kind_of(s.day) in unlike)] or history
    return history
