"""A dictionary that cannot grow without end."""

from collections import OrderedDict
from contextlib import suppress
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(OrderedDict[K, V]):
    """Keeps the most recently set items."""

    def __init__(self, capacity: int = 10_000) -> None:
        super().__init__()
        self.capacity = capacity

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        # Another thread may have dropped the item in between.
        with suppress(KeyError):
            self.move_to_end(key)
            if len(self) > self.capacity:
                self.popitem(last=False)
