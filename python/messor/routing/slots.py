"""Holds calls to the slots of their tier."""

import threading
from collections import Counter


class Occupancy:
    """How many calls each tier has in flight, in this process."""

    def __init__(self) -> None:
        self._calls: Counter[str] = Counter()
        # A collected stream frees its slot, and that may happen while this thread holds the lock.
        self._lock = threading.RLock()

    def enter(self, tier: str, slots: float) -> bool:
        with self._lock:
            is_free = self._calls[tier] < slots
            self._calls[tier] += is_free
            return is_free

    def leave(self, tier: str) -> None:
        with self._lock:
            self._calls[tier] -= 1
