import pyarrow as pa

from spatial_health.common import hashing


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
