"""What a hook remembers from one event to the next. Each event is a process of its own."""

from __future__ import annotations

import time

from messor import _core
from messor.errors import StoreError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LAST_FAULT = "last fault"
TTL_SECONDS = 86_400
_MAX_BYTES, _MAX_ENTRIES = 32 << 20, 2000
_WAIT_SECONDS = 2
# It errs high. Loading the tokenizer would take many times as long as the rest of the hook.
_BYTES_PER_TOKEN = 3


def short_hash(text: str) -> str:
    return _core.digest(text)[:8].hex()


class Notes:
    """JSON values that expire, in a file of bounded size."""

    def __init__(self, home: str) -> None:
        self._entries = _core.Entries(home, "hooks", _MAX_BYTES, _MAX_ENTRIES)

    def get(self, name: str) -> Any:
        raw = self._entries.get(_core.digest(name), time.time())
        return None if raw is None else _core.from_json(raw)

    def put(self, name: str, value: object, seconds: float = TTL_SECONDS) -> None:
        self._entries.put(_core.digest(name), _core.to_json(value), time.time(), seconds)

    def erase_expired(self) -> None:
        self._entries.prune(time.time())

    def lock(self, name: str) -> None:
        deadline = time.monotonic() + _WAIT_SECONDS
        while not self._entries.claim(_core.digest(name)):
            if time.monotonic() > deadline:
                raise StoreError("another hook of this conversation is taking too long")
            time.sleep(0.002)

    def unlock(self, name: str) -> None:
        self._entries.release(_core.digest(name))


class Memory:
    """One conversation's notes. Tools run in parallel, so their hooks take turns inside `with`."""

    def __init__(self, notes: Notes, name: str) -> None:
        self._notes, self._name = notes, name
        self.model = ""
        self.steps: list[dict[str, Any]] = []
        """Redacted commands and edits, from the turn's first error on."""
        self.calls: list[str] = []
        """For the loop guard, a hash of each call and one of its result."""
        self.shown: list[str] = []
        """What the conversation holds already: trails by id, and code by hash."""
        self.trials: dict[str, dict[str, Any]] = {}
        """By the hash of a command that failed in this turn: the trail shown, and how it has gone since."""
        self.carried_tokens = 0
        """All that was added to the conversation, and is read again by each later model call."""
        self.unbooked_tokens = {"added": 0, "reread": 0}

    def __enter__(self) -> Memory:
        self._notes.lock(self._name)
        vars(self).update(self._notes.get(self._name) or {})
        self._before = _core.to_json(self._fields())
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if _core.to_json(self._fields()) != self._before:
                self._notes.put(self._name, self._fields())
        finally:
            self._notes.unlock(self._name)

    def show(self, name: str, text: str) -> bool:
        """Counts text that is about to be added. False if the conversation has it already."""
        if name in self.shown:
            return False
        tokens = len(text.encode()) // _BYTES_PER_TOKEN
        self.shown = [*self.shown[-99:], name]
        self.carried_tokens += tokens
        self.unbooked_tokens["added"] += tokens
        return True

    def note_model_call(self) -> None:
        self.unbooked_tokens["reread"] += self.carried_tokens

    def _fields(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}
