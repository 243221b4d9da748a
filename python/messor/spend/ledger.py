"""The ledger's rows, and sums over them. It holds counts and prices, never text or keys."""

import time
from collections.abc import Iterator
from typing import Literal, TypedDict, Unpack

from msgspec import Struct, field, msgpack

from messor import _core
from messor.spend.usage import Usage
from messor.state import Store

LEDGER_IS_AWAY = "calls go on, and reach the ledger only if it is back before this process ends"
PAGE_ROWS = 10_000
Status = Literal["ok", "cached", "failed", "abandoned", "reversed", "refused"]
Dimension = Literal["all", "run", "model", "tool", "key", "day", "status", "waste"]


class Row(Struct, array_like=True, gc=False):
    """One call. The order of fields is the stored format, which the core's `ledger::Row` reads."""

    at: float
    run: str
    visits: tuple[int, ...]
    tool: str
    key: str
    api: str
    model: str
    status: Status = "ok"
    usage: Usage = field(default_factory=Usage)
    cost: int | None = 0
    """In nanos. None if the model has no price."""
    baseline: int | None = 0
    """What the call would have cost without Messor."""
    estimated: bool = False
    latency_us: int = 0
    notes: str = ""
    """What Messor did, and why."""
    waste_cause: str = ""
    waste: int = 0


class Totals(Struct, array_like=True, gc=False):
    name: str = ""
    calls: int = 0
    cache_hits: int = 0
    failed: int = 0
    refused: int = 0
    unpriced: int = 0
    estimated: int = 0
    usage: Usage = field(default_factory=Usage)
    cost: int = 0
    baseline: int = 0
    waste: int = 0
    latency_us: int = 0
    solved: int = 0
    judged: int = 0


class Filter(TypedDict, total=False):
    after: int
    through: int
    run: str | None
    visit: int | None
    key: str | None
    since: float | None
    until: float | None


def rows(store: Store, last: int | None = None, **only: Unpack[Filter]) -> list[Row]:
    store.budgets.reap(time.time())
    return [msgpack.decode(row, type=Row) for row in _core.ledger_rows(store.ledger, only, last)]


def every_row(store: Store) -> Iterator[Row]:
    """A page at a time, so that memory does not grow with the ledger."""
    store.budgets.reap(time.time())
    for after in range(0, position(store), PAGE_ROWS):
        yield from rows(store, after=after, through=after + PAGE_ROWS)


def totals(store: Store, *by: Dimension, **only: Unpack[Filter]) -> list[list[Totals]]:
    store.budgets.reap(time.time())
    return msgpack.decode(_core.ledger_totals(store.ledger, only, by), type=list[list[Totals]])


def position(store: Store) -> int:
    return store.ledger.position("calls")


def record_outcome(store: Store, run: str, score: float) -> None:
    store.ledger.append("outcomes", msgpack.encode((time.time(), run, score)))
