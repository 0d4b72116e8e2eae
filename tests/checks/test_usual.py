"""The function that says what is usual, on histories that are written out."""

from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spatial_health.checks import allowances, usual
from spatial_health.checks.usual import Seen

ALLOWANCES = st.sampled_from([*allowances.SNAPSHOT.values(), *allowances.FEED.values()])
HISTORIES = st.lists(st.floats(0, 0.01).map(Seen), min_size=3, max_size=80)
MONDAY = date(2026, 3, 2)


def highest(history, allowance, **more):
    return usual.limit(history, allowance, rows=1000, **more).value


@given(HISTORIES, ALLOWANCES, st.floats(1.1, 5), st.integers(0, 3))
def test_one_release_changes_no_limit_and_two_of_a_kind_do(history, allowance, times, place):
    before = highest(history, allowance)
    released = Seen(before * times + 0.001, released=True, breached=True)
    once = [*history[:place], released, *history[place:]]
    assert highest(once, allowance) == before
    assert highest([released, *once], allowance) >= released.value


@given(HISTORIES, ALLOWANCES)
def test_releases_for_something_else_open_no_limit(history, allowance):
    other = Seen(usual.limit(history, allowance).typical, released=True)
    breached = Seen(100, released=True, breached=True)
    assert highest([other, breached, *history], allowance) < 100


@given(
    ALLOWANCES.filter(lambda a: not a.grows),
    st.floats(0, 0.3),
    st.integers(1, 20),
    st.integers(5, 70),
)
def test_a_level_that_creeps_is_held_before_the_fault_is_twice_as_large(
    allowance, level, steps, quiet
):
    history = [Seen(level)] * quiet
    fault = 1.01 * (highest(history, allowance) - level) + 1e-6
    for step in range(1, 2 * steps):
        if (value := level + fault * step / steps) > highest(history, allowance):
            return
        history.insert(0, Seen(value))
    pytest.fail(f"it crept to {value}")


def count_passes(history, rows, today):
    """`history` has the rows of each day, and whether that batch was released."""
    found = []
    for key, value in (("count_factor more", lambda n: n), ("count_factor fewer", lambda n: 1 / n)):
        seen = [
            Seen(value(n), day, held, held and value(n) > value(1000))
            for day, n, held in history[::-1]
        ]
        limit = usual.limit(seen, allowances.FEED[key], today=today)
        found.append(limit is None or value(rows) <= limit.value)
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
