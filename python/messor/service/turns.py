"""Work that the requests of one turn of the server share. A lone request waits for nobody."""

import time
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from messor._core import next_turn
from messor.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_KEPT_BYTES = 64 << 20
_ENTRY_BYTES = 200
# A trail's strength fades, but not by a thousandth in this time.
_KEPT_SECONDS = 600


class SharedCommit(Generic[Item, Result]):
    """Gives `write` all the items of a turn at once. It must take all of them or none."""

    def __init__(self, write: Callable[[Sequence[Item]], Sequence[Result]]) -> None:
        self._write = write
        self._items: list[Item] = []
        self._results: list[Result | Exception] = []

    async def submit(self, item: Item) -> Result:
        items, results, place = self._items, self._results, len(self._items)
        items.append(item)
        await next_turn()
        if items is self._items:
            self._items, self._results = [], []
            results += self._commit(items)
        if isinstance(result := results[place], Exception):
            raise result
        return result

    def _commit(self, items: list[Item]) -> Sequence[Result | Exception]:
        try:
            return self._write(items)
        except Exception as error:
            if isinstance(error, InputError) and len(items) > 1:
                # One caller's bad item must not fail the others.
                return [self._commit([item])[0] for item in items]
            return [error] * len(items)


class KeptAnswers:
    """Keeps what `answer` gives until `revision` changes.

    No answer is stale, whoever writes to the store: `revision` is asked after each request has come.
    """

    def __init__(self, answer: Callable[[str], bytes], revision: Callable[[], object]) -> None:
        self._answer, self._revision = answer, revision
        self._kept: dict[str, bytes] = {}
        self._kept_for: object = None
        self._bytes = 0
        self._renewals = 0

    async def get(self, key: str) -> bytes:
        renewals = self._renewals
        await next_turn()
        if renewals == self._renewals:
            self._renew()
        if (answer := self._kept.get(key)) is None:
            answer = self._kept[key] = self._answer(key)
            self._bytes += len(answer) + _ENTRY_BYTES
        return answer

    def _renew(self) -> None:
        state = self._revision(), time.monotonic() // _KEPT_SECONDS
        if state != self._kept_for or self._bytes > _MOST_KEPT_BYTES:
            self._kept, self._kept_for, self._bytes = {}, state, 0
        self._renewals += 1
