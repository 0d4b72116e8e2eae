from datetime import date, timedelta

import pytest

from spatial_health.common.rhythm import missing_dates

MONDAY = date(2026, 3, 2)
WORKING_DAYS = [n for n in range(26) if n % 7 < 5]


def days(numbers):
    return [MONDAY + timedelta(n) for n in numbers]


@pytest.mark.parametrize(
    ("present", "missing"),
    [
        ([0, 1, 2, 4], [3]),
        ([0, 1, 2, 3, 4, 6, 7], [5]),
        ([0, 1, 2, 3, 6, 7, 8], [4, 5]),
        (WORKING_DAYS, []),
        (WORKING_DAYS[:7], []),
        ([n for n in WORKING_DAYS if n != 9], [9]),
        ([n for n in range(28) if n % 7 != 2], []),
        ([0, 7, 15, 21, 35, 42], [28]),
        ([0, 2, 9, 10, 25, 60], []),
        ([0, 1, 3], []),
        ([1, 3, 8, 10], []),
        ([0, 2, 4, 6, 8, 10, 12, 14, 18], [16]),
    ],
)
def test_days_and_weeks(present, missing):
    assert missing_dates(days(present)) == days(missing)


def test_months():
    months = [
        date(2025, 10, 1),
        date(2025, 11, 3),
        date(2025, 12, 1),
        date(2026, 2, 2),
        date(2026, 3, 2),
    ]
    assert missing_dates(months) == [date(2026, 1, 1)]
    drifting = [date(2025, 11, 30), date(2025, 12, 31), date(2026, 1, 31), date(2026, 3, 1)]
    assert missing_dates(drifting) == []
