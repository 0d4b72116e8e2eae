import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from spatial_health.common import hashing

texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=50)


@given(values=st.lists(texts, min_size=2))
def test_text_is_hashed_as_postgresql_does_it(shared_db, values):
    expected = shared_db.execute("SELECT hashtext(unnest(%s::text[]))", [values]).fetchall()
    assert hashing.of_texts(pa.array(values)[1:]).view(np.int32).tolist() == [
        h for (h,) in expected[1:]
    ]


@given(values=st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_integers_are_hashed_as_postgresql_does_it(shared_db, values):
    expected = shared_db.execute("SELECT hashint8(unnest(%s::int8[]))", [values]).fetchall()
    assert hashing.of_integers(np.array(values)).view(np.int32).tolist() == [h for (h,) in expected]


def test_a_change_in_a_column_of_any_type_changes_the_hash_of_its_row():
    columns = {
        "whole": [1, 2**32, None],
        "real": [0.5, 0.25, None],
        "long": ["a" * 500, "a" * 499 + "b", None],
        "flag": [True, False, None],
        "time": pa.array([1, 2, None], pa.timestamp("us")),
        "nested": [{"a": 1}, {"a": 2}, None],
        "list": [[1], [2], None],
        "coded": pa.array(["a", "b", None]).dictionary_encode(),
    }
    for name, values in columns.items():
        assert len(set(hashing.of_attributes(pa.record_batch({name: values}), 3))) == 3, name


def test_a_whole_number_hashes_alike_as_an_integer_and_as_a_float():
    one, other = (hashing.of_attributes(pa.record_batch({"n": [value]}), 1) for value in (2, 2.0))
    assert one == other
