import numpy as np
import pytest

from spatial_health.common.samples import sample_rows


@pytest.mark.parametrize("count", [0, 1, 99, 100, 101, 250, 10_007])
def test_a_sample_has_distinct_rows_in_order(count):
    rows = sample_rows(count, 100)
    assert min(count, 50) <= len(rows) <= min(count, 100)
    assert rows.tolist() == sorted({*rows.tolist()} & {*range(count)})


@pytest.mark.parametrize("period", [2, 3, 7, 10, 24])
def test_a_sample_shows_every_part_of_a_cycle(period):
    for step in (period, 5 * period):
        shares = np.bincount(sample_rows(2000 * step) % period, minlength=period) / 2000
        assert np.allclose(shares, 1 / period, rtol=0.1)
