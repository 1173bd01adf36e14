"""A cache that is bounded by the weight of what it holds."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """What was used longest ago goes first. The newest entry stays, whatever it weighs."""

    def __init__(self, most_weight: int) -> None:
        self.most_weight, self._weight = most_weight, 0
        self._entries = OrderedDict[Hashable, tuple[Value, int]]()

    def get(self, key: Hashable) -> Value | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: Value, weight: int = 1) -> None:
        if key in self._entries:
            self._weight -= self._entries.pop(key)[1]
        self._entries[key] = value, weight
        self._weight += weight
        while self._weight > self.most_weight and len(self._entries) > 1:
            self._weight -= self._entries.popitem(last=False)[1][1]
