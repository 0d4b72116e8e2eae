"""A thread-safe cached property."""

from functools import cached_property
from threading import RLock
from typing import TYPE_CHECKING, Any

_under_way: dict[tuple[int, str], RLock] = {}

if TYPE_CHECKING:
    cached = cached_property
else:

    class cached(cached_property):
        """Locks per instance. `cached_property` has one shared lock in 3.11, and none later."""

        def __get__(self, instance: object, owner: type | None = None) -> Any:
            if instance is None:
                return self
            key = (id(instance), self.attrname)
            known = vars(instance)
            try:
                with _under_way.setdefault(key, RLock()):
                    if self.attrname not in known:
                        known[self.attrname] = self.func(instance)
                    return known[self.attrname]
            finally:
                _under_way.pop(key, None)
