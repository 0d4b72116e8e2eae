"""The functions that say what is usual, on histories that are written out."""

import math
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spatial_health.checks import limits, signals
from spatial_health.checks.history import Observed

KINDS = st.sampled_from(
    [
        *(own.amount for own in signals.SIGNALS.values()),
        limits.SHARE,
        limits.SIZE,
        limits.COUNT,
    ]
)
HISTORIES = st.lists(st.floats(0.005, 0.01).map(Observed), min_size=3, max_size=80)
MONDAY = date(2026, 3, 2)


def limit(history, kind, value=1, **more):
    if isinstance(kind, limits.Level):
        return limits.of_level(history, kind, value, **{"levels": 10} | more)
    return limits.of_amount(history, kind, rows=1000, **more)


@given(HISTORIES, KINDS, st.floats(1.1, 2), st.integers(0, 3))
def test_one_release_changes_no_limit_and_two_of_a_kind_do(history, kind, times, place):
    before = limit(history, kind).value
    released = Observed(min(before * times + 0.001, max(before, 1)), breached=True)
    once = [*history[:place], released, *history[place:]]
    assert limit(once, kind).value == before
    assert limit([released, *once], kind).value >= released.value


@given(KINDS.filter(lambda kind: not kind.grows), st.integers(1, 20), st.integers(5, 70))
def test_a_number_that_creeps_is_held_before_it_has_gone_twice_as_far_as_one_step_may(
    kind, steps, quiet
):
    scaled, unscaled = (
        (kind.scaled, kind.unscaled) if isinstance(kind, limits.Level) else (abs, abs)
    )
    history, start = [Observed(0.01)] * quiet, scaled(0.01)
    fault = 1.01 * (scaled(limit(history[:5], kind).value) - start)
    for step in range(1, 2 * steps):
        if (value := unscaled(start + fault * step / steps)) > limit(history, kind).value:
            return
        history.insert(0, Observed(value))
    pytest.fail(f"it crept to {value}")


@pytest.mark.parametrize("levels", [1, 200])
def test_all_levels_of_a_check_together_keep_to_its_share_of_the_false_alarms(levels):
    """Each swings as much as is assumed at first. Of 4,000 values, 5 / levels are due to be held."""
    chance, held = np.random.default_rng(0), 0
    for _ in range(4000):
        value, *past = np.exp(chance.normal(0, limits.SIZE.spread, chance.integers(2, 12)))
        held += value > limit([*map(Observed, past)], limits.SIZE, levels=levels).value
    assert held <= 4000 * limits.FALSE_ALARMS / limits.CHECKS_WITH_LEVELS / levels


def test_a_level_is_wide_while_the_history_is_short_and_follows_the_spread_between_batches():
    def times(values):
        return limit([*map(Observed, values)], limits.COUNT, levels=2).value / np.median(values)

    assert times([20]) > times([20] * 3) > times([20] * 30) > 22 / 20
    assert times([10, 20, 40] * 10) > 5 * times([20] * 30)


def test_a_null_rate_has_heavier_tails_than_another_share_once_its_history_is_long():
    def limits_after(batches):
        history = [Observed(0.2), Observed(0.3)] * (batches // 2)
        return [limit(history, kind).value for kind in (limits.SHARE, limits.FILLED)]

    (other, young), (other_later, later) = limits_after(6), limits_after(30)
    assert (young == other, later > other_later) == (True, True)


def test_a_level_that_may_stray_both_ways_has_its_limit_on_the_side_of_the_value():
    history = [Observed(0.5)] * 9
    low, high = (limit(history, limits.FORMAT_BOTH_WAYS, value).value for value in (0.1, 0.9))
    assert (low < 0.5 < high, low + high) == (True, pytest.approx(1))


def count_passes(history, rows, today):
    """`history` has the rows of each day, and whether that batch was released."""
    found = []
    for kind, value in ((limits.GROWING_COUNT, lambda n: n), (limits.COUNT, lambda n: 1 / n)):
        seen = [
            Observed(value(n), d, held and value(n) > value(1000)) for d, n, held in history[::-1]
        ]
        own = limit(seen, kind, levels=2, today=today, noise=1 / math.sqrt(1000))
        found.append(own is None or value(rows) <= own.value)
    return all(found)


def replayed(days, rows_on):
    history = []
    for day in days:
        history.append((day, rows_on(day), not count_passes(history, rows_on(day), day)))
    return history


@pytest.mark.parametrize("quiet_days", [(5, 6), (6,), (4,)])
@pytest.mark.parametrize("weeks", [2, 3, 12])
def test_quiet_days_are_learned_and_let_no_other_day_through(quiet_days, weeks):
    days = [MONDAY + timedelta(n) for n in range(7 * weeks)]
    history = replayed(days, lambda day: 100 if day.weekday() in quiet_days else 1000)
    assert sum(held for *_, held in history) == 2
    for day in (days[-1] + timedelta(n) for n in range(1, 8)):
        is_quiet = day.weekday() in quiet_days
        assert [count_passes(history, n, day) for n in (100, 1000)] == [is_quiet, not is_quiet]


def test_a_season_is_known_from_the_year_before():
    months = [date(2024 + n // 12, n % 12 + 1, 1) for n in range(24)]
    by_month = [1000, 1000, 1500, 2500, 4000, 6000, 7000, 7000, 5000, 3000, 1800, 1200]
    history = replayed(months, lambda day: by_month[day.month - 1])
    assert not any(held for *_, held in history[12:])
    winter, summer = date(2026, 1, 1), date(2026, 7, 1)
    assert [count_passes(history, n, winter) for n in (1000, 7000)] == [True, False]
    assert [count_passes(history, n, summer) for n in (1000, 7000)] == [False, True]


def test_a_released_day_of_ten_times_the_rows_opens_nothing():
    history = [(None, 1000, False)] * 8 + [(None, 10_000, True)]
    assert [count_passes(history, n, None) for n in (80, 1000, 10_000)] == [False, True, False]


def test_steady_growth_passes():
    days = [MONDAY + timedelta(n) for n in range(90)]
    assert not any(held for *_, held in replayed(days, lambda d: 1000 * 1.08 ** (d - MONDAY).days))
