"""Work that the requests of one turn of the server share. A lone request waits for nobody."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from messor._core import next_turn
from messor.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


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
