"""Computes every learned limit. There are two kinds of number.

An **amount** says how much has changed, and is 0 if nothing has:

    limit = median + max(default, noise, median, MARGIN * (second highest - median))

A **level** describes one batch of a feed. Its rows are correlated, so a batch is one observation:

    limit = median + t * spread

That is a Student's t prediction interval, on a variance-stabilising scale (log or arcsine).
"""

import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date
from statistics import NormalDist, median, median_low
from typing import NamedTuple

from spatial_health.checks import history
from spatial_health.checks.history import FEWEST_BATCHES, RECENT_BATCHES, History, Observed
from spatial_health.compare.constants import (
    ALL_BUT_A_FEW,
    DISTINCT_FACTOR,
    MAX_Z_SCORE,
    NOTICEABLE,
    SEVERAL,
)

MARGIN = 2
CREEP = 1.5
"""The limit on cumulative change, as a multiple of the limit for one batch."""
LIVE_TURNOVER, LIVE_SWING = NOTICEABLE, 5
"""A snapshot is live if its median turnover (share of rows replaced) is at least LIVE_TURNOVER.
Its row count may then vary by LIVE_SWING * turnover."""
FALSE_ALARMS, CHECKS_WITH_LEVELS = 0.005, 4
"""The target false alarm rate per good batch of a feed. It is split equally among the checks, and
then among each check's levels (a Bonferroni correction)."""
PRIOR_BATCHES = 3
"""The weight of the prior on a level's spread, in batches."""
LARGEST_LOGARITHM = 308
"""A cap that keeps `math.exp` from overflowing."""
TURNOVER, IS_SNAPSHOT = "turnover", "shared"
"""Ledger keys. TURNOVER is the share of rows replaced. IS_SNAPSHOT records the load type: it is high
for a snapshot and near 0 for a feed."""


def just_under(count: float, rows: int) -> float:
    """The limit on a share that `count` rows out of `rows` breach, but `count - 1` rows do not."""
    return (count - 0.5) / rows


@dataclass(frozen=True)
class Amount:
    """The settings for an amount's limit. `default` is its allowance."""

    default: float = 0
    initial: float = 0
    """A higher allowance, used before `FEWEST_BATCHES` are accepted and in a live snapshot."""
    min_rows: int = 3
    """Fewer rows than this are never a breach."""
    max_rows: float = math.inf
    """Caps the allowance at this many rows, however large the layer is."""
    grows: bool = False
    """Whether the amount may keep rising steadily. If so, old batches do not cap its limit."""
    is_cumulative: bool = True
    """Whether it is cumulative over batches. False for a maximum, such as the longest distance."""
    edits_accumulate: bool = False
    """Whether ordinary edits accumulate in it, so that its cumulative limit grows per batch."""
    churns: bool = True
    """Whether the normal turnover of a live snapshot adds to it."""

    def allowed(self, rows: int | None, *, young: bool = False) -> float:
        default = max(self.default, self.initial * young)
        if not rows:
            return default
        return max(
            min(default, just_under(self.max_rows + 1, rows)), just_under(self.min_rows, rows)
        )


@dataclass(frozen=True)
class Level:
    is_share: bool
    """True for a share, judged as asin(sqrt(x)). False for a size, judged as log(x)."""
    spread: float
    """The prior standard deviation, on that scale."""
    both_ways: bool = False
    grows: bool = False
    weekend_effect: float | None = None
    """How far a weekend may move it, on that scale. None if that is unknown, as for a row count."""
    starts_at_zero: bool = False
    """Whether its normal value is 0, so that it has a limit even without history."""
    least_rise: float = 0
    max_freedom: float = math.inf
    """A cap on the degrees of freedom, for a number whose distribution has heavy tails."""
    most: float = math.inf
    """A cap on the limit, however short the history. It applies if all earlier values are < 0.5."""

    def scaled(self, value: float) -> float:
        if self.is_share:
            return math.copysign(math.asin(math.sqrt(min(abs(value), 1))), value)
        return math.log(max(value, sys.float_info.min))

    def unscaled(self, value: float) -> float:
        if self.is_share:
            return math.copysign(math.sin(min(abs(value), math.pi / 2)) ** 2, value)
        return math.exp(min(value, LARGEST_LOGARITHM))


SHARE, SIZE, COUNT = Level(True, 0.03), Level(False, 0.1), Level(False, 0.15)
FORMAT = replace(SHARE, weekend_effect=0)
FORMAT_BOTH_WAYS = replace(FORMAT, both_ways=True)
SCALE = replace(SIZE, both_ways=True, weekend_effect=math.log(DISTINCT_FACTOR))
GROWING_COUNT = replace(COUNT, grows=True)
LIVE_DROP = replace(COUNT, least_rise=1)
"""For a live snapshot's `earlier rows / rows`. Its count may always halve."""
NEW_FORMAT = replace(FORMAT, starts_at_zero=True, most=0.5)
FILLED = replace(SHARE, max_freedom=SEVERAL)
STACK = replace(FILLED, least_rise=NOTICEABLE)
"""FILLED and STACK have heavy tails: one event can leave many rows null, or at one location."""
MODE = replace(SHARE, most=ALL_BUT_A_FEW)
"""For the share of rows that have a column's most common value."""


class Limit(NamedTuple):
    value: float
    typical: float
    origin: str


def sampling_noise(count: float) -> float:
    """The Poisson noise to allow in a count with this mean: MAX_Z_SCORE standard deviations."""
    return MAX_Z_SCORE * math.sqrt(max(count, 0))


def error_of_share(rows: int) -> float:
    """The standard error of a share of this many rows, on the arcsine scale."""
    return 1 / (2 * math.sqrt(rows))


def repeats_by_chance(rows: int, unique_rows: int) -> float:
    """The share of `rows` that may repeat by chance, if the column was unique in `unique_rows`.

    Rule of three: seeing no repeats is consistent with a mean of 3. Repeats grow with rows².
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
    """Learn the limit on an amount. `rows` is the denominator, if the amount is a share."""
    past = history.counted(past)
    default = amount.allowed(rows, young=is_live or len(past) < FEWEST_BATCHES)

    def reach(some: History) -> tuple[float, float]:
        typical, excess = _median_and_excess(some)
        # The typical amount may always double, but a share may rise only halfway to 1 this way.
        usual = min(typical, (1 - typical) / 2) if rows else typical
        return typical, max(default, noise, usual, MARGIN * excess)

    peers = history.like_today(
        past, today, lambda a, b: abs(a - b) > max(default, noise, min(a, b))
    )
    typical, above = _capped_median_and_margin(peers, reach, grows=amount.grows)
    origin = _origin(peers)
    if above <= noise > default:
        origin = "what normal variation allows"
    elif typical + above == amount.allowed(rows, young=True):
        origin = "the default"
    return Limit(typical + above, typical, origin)


def suggested_threshold(past: History, floor: float, margin: float) -> Limit:
    """Suggest a fixed threshold. It cannot creep upwards, so recent batches are enough."""
    typical, above = _median_and_excess(recent := history.counted(past)[:RECENT_BATCHES])
    return Limit(typical + max(floor, margin * above), typical, _origin(recent))


def _median_and_excess(past: History) -> tuple[float, float]:
    """Return (median, second highest - median)."""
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
    """Learn the limit on a level, or None without history. If two-sided, the one on `value`'s side.

    `levels` is the number of levels in the check. `noise` is the standard error of `value`.
    """
    if not (past := history.counted(past) or ([Observed(0)] if level.starts_at_zero else [])):
        return None
    from scipy.special import stdtrit

    alarms = FALSE_ALARMS / CHECKS_WITH_LEVELS / levels / (1 + level.both_ways)
    scaled = [seen._replace(value=level.scaled(seen.value)) for seen in past]
    apart = MAX_Z_SCORE * math.hypot(level.spread, noise)
    peers = history.like_today(scaled, today, lambda one, other: abs(one - other) > apart)
    is_first = history.is_first_of_its_days(scaled, today)
    if is_first and level.weekend_effect is None:
        peers = peers[:2]  # a short history gives a wide interval
    is_lower = level.scaled(value) < median(seen.value for seen in peers[:RECENT_BATCHES])
    side = -1 if level.both_ways and is_lower else 1

    def reach(some: History) -> tuple[float, float]:
        typical = median(side * seen.value for seen in some)
        count = len(some)
        squares = sum((side * seen.value - typical) ** 2 for seen in some)
        freedom = PRIOR_BATCHES + count - 1
        spread = math.sqrt((PRIOR_BATCHES * level.spread**2 + squares) / freedom * (1 + 1 / count))
        released = _second_highest(side * seen.value - typical for seen in some if seen.breached)
        t = stdtrit(min(freedom, level.max_freedom), alarms)
        interval = -min(t * spread, NormalDist().inv_cdf(alarms) * noise)
        return typical, max(float(interval), CREEP * released)

    typical, above = _capped_median_and_margin(peers, reach, grows=level.grows)
    above = max(above, level.weekend_effect or 0) if is_first else above
    highest, typical = (level.unscaled(side * own) for own in (typical + above, typical))
    if 2 * max(seen.value for seen in past) < 1:
        highest = min(highest, level.most)
    if level.least_rise:
        highest = max(highest, typical + level.least_rise)
    return Limit(highest, typical, _origin(peers))


def _capped_median_and_margin(
    peers: History, reach: Callable[[History], tuple[float, float]], *, grows: bool
) -> tuple[float, float]:
    """The recent median and margin. Unless `grows`, sum <= old median + CREEP * old margin."""
    peers = peers[: 2 * RECENT_BATCHES]
    typical, above = reach([s for n, s in enumerate(peers) if n < RECENT_BATCHES or s.breached])
    if grows:
        return typical, above
    old = history.old(peers)
    then, room = reach([*old, *(s for s in peers[: len(peers) - len(old)] if s.breached)])
    return typical, min(above, then + CREEP * room - typical)


def _second_highest(values: Iterable[float]) -> float:
    """The second highest value, or 0 if fewer than two are positive."""
    return sorted([0, 0, *values])[-2]


def _origin(peers: History) -> str:
    count = min(len(peers), RECENT_BATCHES)
    return "from the last accepted batch" if count == 1 else f"from {count} accepted batches"


def released(past: History, rows: float = math.inf) -> float:
    """The second highest released value plus a margin, or 0 with fewer than two releases."""
    usual = _second_highest(s.value for s in past[: 2 * RECENT_BATCHES] if s.breached)
    return max(MARGIN * usual, usual + sampling_noise(usual / rows))


def pace(steps: History, sums: History, amount: Amount) -> float:
    """How much each batch adds to a cumulative limit, learned from old batches and from releases.

    `steps` has single-batch values. `sums` has released cumulative values, averaged per batch.
    """
    old = history.old(history.counted(steps)) if amount.edits_accumulate else ()
    return max(MARGIN * _second_highest(seen.value for seen in old), released(sums))
