"""What was chosen for a conversation, so that every later turn repeats it in any process."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TypeVar

from msgspec import DecodeError, msgpack

from messor import _core
from messor.calls import marks
from messor.calls.call import Call
from messor.calls.meter import Metered
from messor.calls.steps import Answer
from messor.errors import StoreError
from messor.state import Store

T = TypeVar("T")

_KEPT_SECONDS = 30 * 86_400
_MAX_BYTES = 256_000_000
_MAX_TURNS = 500_000
_TURNS_SEARCHED = 8


class Memory:
    """One kind of choice. Each turn stores it under its own prompt, which the next turn begins with.

    Twins, which are conversations with the same prompt, may choose differently. So the choice is also
    stored under the run and under the mark of the answer, and the closest match wins.
    """

    def __init__(self, store: Store, kind: str) -> None:
        self._store, self._kind = store, kind
        self._entries = store.entries("conversations", _MAX_BYTES, _MAX_TURNS)

    def begin(self, call: Call) -> list[bytes]:
        """This turn's key, then those of the turns before it. Credentials are left out, as they may be renewed."""
        # A stream's mark is read once it has ended.
        call.keeps_answer |= call.options.streamed
        turns = call.request.turn_keys(self._key(call, ""), _TURNS_SEARCHED)
        earlier = call.options.previous_id
        return [*turns[:1], self._response_key(call, earlier)] if earlier else turns

    def earlier_keys(self, call: Call, turns: list[bytes]) -> Iterator[bytes]:
        """Where the turns before this one left their choice, the closest match first."""
        for start, end in call.request.answers()[:1]:
            for mark in marks.in_history(call.body[start:end]):
                yield from _narrowed(turns[1:2], call, mark)
        yield from _narrowed(turns[1:], call, "")

    def own_keys(self, call: Call, turns: list[bytes]) -> list[bytes]:
        """Where this turn leaves its choice: for its run if it is in one, and for any."""
        return list(_narrowed(turns[:1], call, ""))

    def keep_for_answer(self, call: Call, turns: list[bytes], choice: object, answer: Answer) -> None:
        """For the turn that will repeat this answer, or will name it if the provider keeps it."""
        answer.when_metered(partial(self._keep_for_answer, call, turns, choice, answer.reply.body))

    def _keep_for_answer(
        self, call: Call, turns: list[bytes], choice: object, body: bytes | None, metered: Metered
    ) -> None:
        keys = [self._response_key(call, metered.id)] if metered.id else []
        if mark := marks.of_answer(body or metered.body or b""):
            keys += _narrowed(turns[:1], call, mark)
        self.keep(keys, choice, call.at)

    def _response_key(self, call: Call, response_id: str) -> bytes:
        return self._key(call, f" response {response_id}")

    def task_key(self, call: Call) -> bytes:
        """For a conversation whose earlier turns were rewritten, as by a clock in the system prompt."""
        return self._key(call, f" task {call.request.task_text()}")

    def signature_keys(self, call: Call, answers: Iterable[bytes]) -> list[bytes]:
        """The same, for the first of these answers that is signed. No twin shares it."""
        signature = next(filter(None, map(marks.signature, answers)), None)
        return [self._key(call, f" signature {signature}")] if signature else []

    def _key(self, call: Call, subject: str) -> bytes:
        return _core.caller_scope(f"{self._kind} {call.scope.key} {call.options.model}{subject}", [])

    def recall(self, keys: Iterable[bytes], kind: type[T], now: float) -> T | None:
        try:
            value = next(filter(None, (self._entries.get(key, now) for key in keys)), None)
            return None if value is None else msgpack.decode(value, type=kind)
        except (StoreError, DecodeError) as error:
            self._store.note_fault(StoreError(error), "choices are made afresh on each turn")
            return None

    def keep(self, keys: list[bytes], choice: object, now: float) -> None:
        try:
            for key in keys:
                self._entries.put(key, msgpack.encode(choice), now, _KEPT_SECONDS)
        except StoreError as error:
            self._store.note_fault(error, "choices are made afresh on each turn")


def _narrowed(turns: list[bytes], call: Call, mark: str) -> Iterator[bytes]:
    """Each turn's key within the call's run, then for any run. Some servers give every tool call one id."""
    for turn in turns:
        for visit in call.scope.visit_ids[-1:]:
            yield _core.digest(f"{turn.hex()} {visit} {mark}")
        yield _core.digest(f"{turn.hex()} {mark}") if mark else turn
