"""A property that is worked out once."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class cached(Generic[_Value]):
    """Like `functools.cached_property`, which in Python 3.11 has one lock for all instances, and so
    makes threads wait for each other."""

    def __init__(self, work: Callable[[Any], _Value]) -> None:
        self._work, self.__doc__ = work, work.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._work.__name__] = self._work(instance)
        return value
