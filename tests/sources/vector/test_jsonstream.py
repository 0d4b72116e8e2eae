import io
import json
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from spatial_health.sources.vector import jsonstream

# Text and nested objects that look like the start of the next element.
TEXTS = st.sampled_from(['},{"type"', ', {"type":', "\ud800", "\t", "é"]) | st.text(max_size=3)
VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | TEXTS,
    lambda inner: st.lists(inner) | st.fixed_dictionaries({"type": inner}),
    max_leaves=6,
)


@given(
    st.lists(st.fixed_dictionaries({"type": VALUES}) | VALUES, max_size=30),
    st.sampled_from([None, 1]),
    st.sampled_from([7, 200, 10**6]),
)
def test_an_array_is_read_as_the_standard_decoder_reads_it(values, indent, block):
    text = json.dumps([values, {"type": 1}, {"type": 2}], indent=indent)
    with mock.patch.object(jsonstream, "_BLOCK", block):
        stream = jsonstream.JsonStream(io.StringIO(text[1:]), 10**6, 10**6)
        assert repr([*stream.elements()]) == repr(json.loads(text)[0])
        assert stream.peek() == ","
