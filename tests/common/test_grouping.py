from collections import Counter

import numpy as np
import pytest

from spatial_health.common import grouping


@pytest.fixture(params=[(0, 1), (1, 1), (50, 20), (5000, 4000), (5000, 10**9)], ids=str)
def keys(request):
    """Many share their low bits, or all but those, which the shortcuts go by."""
    count, kinds = request.param
    values = np.random.default_rng(0).integers(0, kinds, count).astype(np.uint64)
    return np.where(values % 2, values << np.uint64(30), values)


def test_they_agree_with_counting(keys):
    own, counts = keys.tolist(), Counter(keys.tolist())
    some, known = np.arange(0, len(keys), 3), keys[: len(keys) // 2]
    assert grouping.distinct(keys).tolist() == sorted(counts)
    assert grouping.sharing(keys).tolist() == [n for n, key in enumerate(own) if counts[key] > 1]
    assert grouping.alone(keys, some).tolist() == [counts[key] == 1 for key in own[::3]]
    assert (grouping.among(keys, known) == np.isin(keys, known)).all()
    assert set(grouping.firsts(keys)) <= set(grouping.nearly_distinct(keys))
