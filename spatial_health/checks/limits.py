"""What is usual for a dataset. Every learned limit comes from here, for one of two kinds of number.

An **amount** says how much has changed, and is 0 where nothing has:
    limit = median + max(default, noise, MARGIN * (second highest - median))

A **level** describes one batch of a feed, whose rows come in clusters. So the batch is the unit:
    limit = median + t * spread
That is a Student's t prediction interval, on a scale where the spread is about constant.
"""

import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date
from statistics import NormalDist, median, median_low
from typing import NamedTuple

from spatial_health.checks import history
from spatial_health.checks.history import FEWEST_BATCHES, RECENT_BATCHES, History, Seen
from spatial_health.compare.constants import ALL_BUT_A_FEW, DEVIATIONS, NOTICEABLE, SEVERAL

MARGIN = 2
CREEP = 1.5
"""Small steps may add up to this many times what is allowed in one."""
LIVE_TURNOVER, LIVE_SWING = NOTICEABLE, 5
"""A snapshot is live if it typically replaces this share of its rows. Its count may then swing by
this many times that share."""
FALSE_ALARMS, CHECKS_WITH_LEVELS = 0.005, 4
"""The share of a feed's good batches that all its levels together may hold. Each check gets an
equal part of that, and divides it among its own levels."""
PRIOR_BATCHES = 3
"""The weight of the prior on a level's spread, in batches."""
LARGEST_LOGARITHM = 308
"""A cap that keeps `math.exp` from overflowing."""
TURNOVER, SHARED = "turnover", "shared"
"""What the ledger calls the share of a batch's rows that are replaced, and a number that is near 0
for a feed's batch and not for a snapshot."""


def just_under(count: float, rows: int) -> float:
    """The limit on a share of `rows` that this count breaches, and that one row fewer does not."""
    return (count - 0.5) / rows


@dataclass(frozen=True)
class Amount:
    default: float = 0
    at_first: float = 0
    """In place of `default` until `FEWEST_BATCHES`, and in a live snapshot, if it is more."""
    min_rows: int = 3
    """Fewer rows than this are never a breach."""
    max_rows: float = math.inf
    """More rows than this are a breach by default, however large the layer."""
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
        return max(
            min(default, just_under(self.max_rows + 1, rows)), just_under(self.min_rows, rows)
        )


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
    most_freedom: float = math.inf
    """A cap on the degrees of freedom, for a number whose distribution has heavy tails."""
    most: float = math.inf
    """However short the history, a share that has always been under half may not pass this."""

    def scaled(self, value: float) -> float:
        if self.is_share:
            return math.copysign(math.asin(math.sqrt(min(abs(value), 1))), value)
        return math.log(max(value, sys.float_info.min))

    def unscaled(self, value: float) -> float:
        if self.is_share:
            return math.copysign(math.sin(min(abs(value), math.pi / 2)) ** 2, value)
        return math.exp(min(value, LARGEST_LOGARITHM))


SHARE, SIZE, COUNT = Level(True, 0.03), Level(False, 0.1), Level(False, 0.15)
SHARE_BOTH_WAYS, SIZE_BOTH_WAYS = replace(SHARE, both_ways=True), replace(SIZE, both_ways=True)
GROWING_COUNT = replace(COUNT, grows=True)
NEW_SHARE = replace(SHARE, starts_at_zero=True, most=0.5)
FILLED = replace(SHARE, most_freedom=SEVERAL)
STACK = replace(FILLED, least_rise=NOTICEABLE)
"""One event may leave many rows without a value, or at one place."""
MODE = replace(SHARE, most=ALL_BUT_A_FEW)
"""The share of the commonest value."""


class Limit(NamedTuple):
    value: float
    typical: float
    origin: str


def sampling_noise(count: float) -> float:
    """The Poisson noise of a count with this expected value."""
    return DEVIATIONS * math.sqrt(max(count, 0))


def error_of_share(rows: int) -> float:
    """The standard error of a share of this many rows, on the arcsine scale."""
    return 1 / (2 * math.sqrt(rows))


def repeats_by_chance(rows: int, unique_rows: int) -> float:
    """The share of `rows` that may repeat a value, in a column that was unique in `unique_rows`.

    By the rule of three, as many rows as that may have three repeats. Repeats grow with rows².
    """
    repeats = 3
    return repeats * rows / unique_rows**2 + sampling_noise(repeats) / 2 / unique_rows


def of_amount(
    past: History,
    amount: Amount,
    *,
    today: date | None = None,
    rows: int | None = None,
    noise: float = 0,
    is_live: bool = False,
) -> Limit:
    """`rows` is what the number is a share of, if it is one."""
    past = history.counted(past)
    default = amount.allowed(rows, young=is_live or len(past) < FEWEST_BATCHES)

    def reach(some: History) -> tuple[float, float]:
        typical, excess = _median_and_excess(some)
        # An amount that is seldom 0 may always double. A share may rise halfway to 1.
        usual = min(typical, (1 - typical) / 2) if rows else typical
        return typical, max(default, noise, usual, MARGIN * excess)

    peers = history.like_today(
        past, today, lambda a, b: abs(a - b) > max(default, noise, min(a, b))
    )
    typical, above = _followed(peers, reach, grows=amount.grows)
    origin = _origin(peers)
    if above <= noise > default:
        origin = "what sampling noise allows"
    elif typical + above == amount.allowed(rows, young=True):
        origin = "the default"
    return Limit(typical + above, typical, origin)


def to_be_set(past: History, floor: float, margin: float) -> Limit:
    """A threshold that suits this history. One that is set cannot creep, so only recent batches count."""
    typical, above = _median_and_excess(recent := history.counted(past)[:RECENT_BATCHES])
    return Limit(typical + max(floor, margin * above), typical, _origin(recent))


def _median_and_excess(past: History) -> tuple[float, float]:
    """The median, and how far the second highest lies above it."""
    values = sorted(seen.value for seen in past) or [0.0]
    return median_low(values), values[-2:][0] - median_low(values)


def of_level(
    past: History,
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
    if not (past := history.counted(past) or ([Seen(0)] if level.starts_at_zero else [])):
        return None
    from scipy.special import stdtrit

    alarms = FALSE_ALARMS / CHECKS_WITH_LEVELS / levels / (1 + level.both_ways)
    scaled = [seen._replace(value=level.scaled(seen.value)) for seen in past]
    apart = DEVIATIONS * math.hypot(level.spread, noise)
    peers = history.like_today(scaled, today, lambda one, other: abs(one - other) > apart)
    if history.is_first_of_its_days(scaled, today):
        peers = peers[:2]  # which gives a wide interval
    is_lower = level.scaled(value) < median(seen.value for seen in peers[:RECENT_BATCHES])
    side = -1 if level.both_ways and is_lower else 1

    def reach(some: History) -> tuple[float, float]:
        typical = median(side * seen.value for seen in some)
        count = len(some)
        squares = sum((side * seen.value - typical) ** 2 for seen in some)
        freedom = PRIOR_BATCHES + count - 1
        spread = math.sqrt((PRIOR_BATCHES * level.spread**2 + squares) / freedom * (1 + 1 / count))
        released = _second_highest(side * seen.value - typical for seen in some if seen.breached)
        t = stdtrit(min(freedom, level.most_freedom), alarms)
        interval = -min(t * spread, NormalDist().inv_cdf(alarms) * noise)
        return typical, max(float(interval), CREEP * released)

    typical, above = _followed(peers, reach, grows=level.grows)
    highest, typical = (level.unscaled(side * own) for own in (typical + above, typical))
    if 2 * max(seen.value for seen in past) < 1:
        highest = min(highest, level.most)
    if level.least_rise:
        highest = max(highest, typical + level.least_rise)
    return Limit(highest, typical, _origin(peers))


def _followed(
    peers: History, reach: Callable[[History], tuple[float, float]], *, grows: bool
) -> tuple[float, float]:
    """The recent median and the allowance above it, capped so that their sum cannot creep."""
    peers = peers[: 2 * RECENT_BATCHES]
    typical, above = reach([s for n, s in enumerate(peers) if n < RECENT_BATCHES or s.breached])
    if grows:
        return typical, above
    old = history.old(peers)
    then, room = reach([*old, *(s for s in peers[: len(peers) - len(old)] if s.breached)])
    return typical, min(above, then + CREEP * room - typical)


def _second_highest(values: Iterable[float]) -> float:
    """0 until two of them are above 0."""
    return sorted([0, 0, *values])[-2]


def _origin(peers: History) -> str:
    count = min(len(peers), RECENT_BATCHES)
    return "from the last accepted batch" if count == 1 else f"from {count} accepted batches"


def released(past: History, rows: float = math.inf) -> float:
    """The second highest released value (a share of `rows`), plus a margin. 0 until there are two."""
    usual = _second_highest(s.value for s in past[: 2 * RECENT_BATCHES] if s.breached)
    return max(MARGIN * usual, usual + sampling_noise(usual / rows))


def pace(steps: History, sums: History, amount: Amount) -> float:
    """How much a batch may steadily add to an amount: what it did long ago, or what was released.

    `sums` has the amount for each batch of the sums that were released.
    """
    old = history.old(history.counted(steps)) if amount.piles_up else ()
    return max(MARGIN * _second_highest(seen.value for seen in old), released(sums))
