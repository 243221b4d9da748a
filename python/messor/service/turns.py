"""Work that the requests of one turn of the event loop share. A lone request waits for nobody."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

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
        self._waiting: dict[asyncio.Future[Result], Item] = {}

    def submit(self, item: Item) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._flush)
        future = loop.create_future()
        self._waiting[future] = item
        return future

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, {}
        self._commit({future: item for future, item in waiting.items() if not future.cancelled()})

    def _commit(self, waiting: dict[asyncio.Future[Result], Item]) -> None:
        try:
            results = self._write(list(waiting.values()))
        except Exception as error:
            for future, item in waiting.items():
                if isinstance(error, InputError) and len(waiting) > 1:
                    # One caller's bad item must not fail the others.
                    self._commit({future: item})
                else:
                    future.set_exception(error)
        else:
            for future, result in zip(waiting, results, strict=True):
                future.set_result(result)


class KeptAnswers:
    """Keeps what `answer` gives until `revision` changes, which is asked once a turn.

    No answer is stale, whoever writes to the store. Callbacks run in order, so a handler that runs
    before the next question, and has awaited nothing, had its request before the last one.
    """

    def __init__(self, answer: Callable[[str], bytes], revision: Callable[[], object]) -> None:
        self._answer, self._revision = answer, revision
        self._kept: dict[str, bytes] = {}
        self._kept_for: object = None
        self._bytes = 0
        self._is_current = False

    def get(self, key: str) -> bytes:
        if not self._is_current:
            self._renew()
        if (answer := self._kept.get(key)) is None:
            answer = self._kept[key] = self._answer(key)
            self._bytes += len(answer) + _ENTRY_BYTES
        return answer

    def _renew(self) -> None:
        state = self._revision(), time.monotonic() // _KEPT_SECONDS
        if state != self._kept_for or self._bytes > _MOST_KEPT_BYTES:
            self._kept, self._kept_for, self._bytes = {}, state, 0
        self._is_current = True
        asyncio.get_running_loop().call_soon(self._expire)

    def _expire(self) -> None:
        self._is_current = False
