import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spatial_health.common import sets

hashes = st.lists(st.sampled_from([0, 1, 7, 2**63, 2**64 - 1])).map(lambda v: np.array(v, "u8"))


@given(hashes, hashes)
def test_they_agree_with_numpy(values, known):
    assert sets.distinct(values).tolist() == np.unique(values).tolist()
    assert sets.among(values, known).tolist() == np.isin(values, known).tolist()
