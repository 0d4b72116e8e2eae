import numpy as np
import pytest
from scipy.spatial.distance import cdist

from spatial_health.compare import strays


@pytest.mark.parametrize("seed", range(10))
def test_the_grid_hides_no_place_that_is_remote_enough_to_widen_the_limit(seed):
    chance = np.random.default_rng(seed)
    places = chance.standard_t(2, (60, 3)) * 10_000
    isolation = np.sort(np.sort(cdist(places, places))[:, 1])
    for far in (1000, isolation[-2], 1.9 * isolation[-2], 3 * isolation[-2]):
        expected = max(far, 2 * isolation[-2])
        assert max(far, strays._remote(places, far)) == pytest.approx(expected, rel=0.002)
