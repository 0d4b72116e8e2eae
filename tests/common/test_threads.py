import pytest

from spatial_health.common.threads import one_ahead


def test_reading_ahead_gives_every_item_before_an_error():
    def items():
        yield from (0, 1, 2)
        raise OSError("cut")

    found = []
    with pytest.raises(OSError, match="cut"):
        found.extend(one_ahead(items()))
    assert found == [0, 1, 2]


def test_it_reads_only_one_item_past_the_last_that_was_used():
    items = iter(range(10))
    ahead = one_ahead(items)
    assert next(ahead) == 0
    ahead.close()
    assert next(items) == 2
