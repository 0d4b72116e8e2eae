from threading import Event

import pytest

from spatial_health.common.caching import cached
from spatial_health.common.threads import ahead


class Slow:
    def __init__(self, fails=False):
        self.begun, self.may_end, self.calls, self.fails = Event(), Event(), 0, fails

    @cached
    def value(self):
        self.calls += 1
        self.begun.set()
        assert self.may_end.wait(10)
        if self.fails:
            raise ValueError("no value")
        return 7


def test_work_that_is_under_way_is_awaited_and_holds_up_no_other_instance():
    one, other = Slow(), Slow()
    ahead(lambda: one.value)
    assert one.begun.wait(10)
    other.may_end.set()
    assert other.value == 7
    ahead(one.may_end.set)
    assert (one.value, one.calls) == (7, 1)


def test_whoever_needs_the_value_gets_its_error():
    slow = Slow(fails=True)
    ahead(lambda: slow.value)
    assert slow.begun.wait(10)
    slow.may_end.set()
    with pytest.raises(ValueError, match="no value"):
        _ = slow.value
