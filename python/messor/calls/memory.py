"""What was chosen for a conversation, so that every later turn repeats it in any process."""

from typing import TypeVar

from msgspec import DecodeError, msgpack

from messor import _core
from messor.calls.call import Call
from messor.calls.meter import Metered
from messor.errors import StoreError
from messor.state import Store

T = TypeVar("T")

_KEPT_SECONDS = 30 * 86_400
_MAX_BYTES = 256_000_000
_MAX_TURNS = 500_000
_TURNS_SEARCHED = 8


class Memory:
    """One kind of choice. Each turn stores it under its own prompt, which the next turn begins with."""

    def __init__(self, store: Store, kind: str) -> None:
        self._store, self._kind = store, kind
        self._entries = store.entries("conversations", _MAX_BYTES, _MAX_TURNS)

    def keys(self, call: Call) -> list[bytes]:
        """This turn's key, then those of the turns before it. Credentials are left out, as they may be renewed."""
        turns = call.request.turn_keys(self._key(call, ""), _TURNS_SEARCHED)
        earlier = call.options.previous_id
        return [*turns[:1], self._response_key(call, earlier)] if earlier else turns

    def keep_for_response(self, call: Call, choice: object, metered: Metered) -> None:
        """For a turn that the provider keeps, which the next one names and does not repeat."""
        if metered.id:
            self.keep([self._response_key(call, metered.id)], choice, call.at)

    def _response_key(self, call: Call, response_id: str) -> bytes:
        return self._key(call, f" response {response_id}")

    def task_key(self, call: Call) -> bytes:
        """For a conversation whose earlier turns were rewritten, as by a clock in the system prompt."""
        return self._key(call, f" task {call.request.task_text()}")

    def _key(self, call: Call, subject: str) -> bytes:
        return _core.caller_scope(f"{self._kind} {call.scope.key} {call.options.model}{subject}", [])

    def recall(self, keys: list[bytes], kind: type[T], now: float) -> T | None:
        try:
            value = next(filter(None, (self._entries.get(key, now) for key in keys)), None)
            return None if value is None else msgpack.decode(value, type=kind)
        except (StoreError, DecodeError) as error:
            self._store.note_fault(StoreError(error), "choices are made afresh on each turn")
            return None

    def keep(self, keys: list[bytes], choice: object, now: float) -> None:
        try:
            for key in keys[:1]:
                self._entries.put(key, msgpack.encode(choice), now, _KEPT_SECONDS)
        except StoreError as error:
            self._store.note_fault(error, "choices are made afresh on each turn")
