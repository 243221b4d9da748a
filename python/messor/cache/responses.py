"""Stored answers. A fault here costs a cache miss and one warning, never the call."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from msgspec import DecodeError, Struct, msgpack

from messor.cache.entries import answer_entries
from messor.errors import StoreError
from messor.state import Store

T = TypeVar("T")

MAX_ANSWER_BYTES = 32 << 20
_PROVIDER_STAYS_WARM_SECONDS = 600
_UNSTORABLE_SECONDS = 10


class Stored(Struct, array_like=True, gc=False):
    at: float
    model: str
    content_type: str
    body: bytes
    cold_cost: int | None
    warm_cost: int | None
    """What a repeat would cost while the provider's own cache holds the prompt."""

    def baseline(self, now: float) -> int | None:
        return self.warm_cost if now - self.at < _PROVIDER_STAYS_WARM_SECONDS else self.cold_cost


_decode = msgpack.Decoder(Stored).decode


class ResponseCache:
    def __init__(self, store: Store, settings: Mapping[str, Any]) -> None:
        self._store = store
        self._ttl = settings["cache_ttl_seconds"]
        self.entries = answer_entries(store, settings)

    def get(self, key: bytes, now: float) -> Stored | None:
        try:
            value = self.entries.get(key, now)
            return None if value is None else _decode(value)
        except (StoreError, DecodeError) as error:
            self._note(error)
            return None

    def put(self, key: bytes, answer: Stored) -> None:
        self._attempt(self.entries.put, key, msgpack.encode(answer), answer.at, self._ttl)

    def link(self, alias: bytes, key: bytes, now: float) -> None:
        """Leads `alias` to an answer's key. The answer is stored once, so its eviction ends the alias too."""
        self._attempt(self.entries.put, alias, key, now, self._ttl)

    def follow(self, alias: bytes, now: float) -> bytes | None:
        return self._attempt(self.entries.get, alias, now)

    def mark_unstorable(self, key: bytes, now: float) -> None:
        """Tells those who wait for this answer that it will not come, or they would take turns for nothing."""
        self._attempt(self.entries.put, key[::-1], b"", now, _UNSTORABLE_SECONDS)

    def is_unstorable(self, key: bytes, now: float) -> bool:
        return self._attempt(self.entries.get, key[::-1], now) is not None

    def evict(self, key: bytes) -> None:
        self._attempt(self.entries.remove, key)

    def claim(self, key: bytes) -> bool:
        """False while another caller is getting this answer."""
        return self._attempt(self.entries.claim, key) is not False

    def release(self, key: bytes) -> None:
        self._attempt(self.entries.release, key)

    def _attempt(self, action: Callable[..., T], *arguments: object) -> T | None:
        try:
            return action(*arguments)
        except StoreError as error:
            self._note(error)
            return None

    def _note(self, error: Exception) -> None:
        self._store.note_fault(StoreError(error), "calls go on without the response cache")
