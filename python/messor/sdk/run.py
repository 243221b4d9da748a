"""`messor.run`."""

from __future__ import annotations

import os
from contextvars import ContextVar
from typing import NamedTuple, Self

from msgspec import structs

from messor import state
from messor.errors import StoreError
from messor.proof.receipt import Receipt
from messor.runs import inherit
from messor.runs.scope import CURRENT, Scope, checked_count, checked_score
from messor.spend import ledger


class _Entry(NamedTuple):
    block: _Block
    outer: Scope


_ENTERED: ContextVar[tuple[_Entry, ...]] = ContextVar("messor_entered_blocks", default=())


class _Block:
    """Puts a scope in force. Any number of threads and tasks may enter the same block."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def __enter__(self) -> Self:
        _ENTERED.set((*_ENTERED.get(), _Entry(self, CURRENT.get())))
        CURRENT.set(self._scope)
        return self

    def __exit__(self, *exception: object) -> None:
        # A generator may end its block after later ones began, or in a context that never entered it.
        entered = list(_ENTERED.get())
        own = [index for index, entry in enumerate(entered) if entry.block is self]
        if not own:
            return
        outer = entered.pop(index := own[-1]).outer
        if index == len(entered):
            CURRENT.set(outer)
        else:
            entered[index] = entered[index]._replace(outer=outer)
        _ENTERED.set(tuple(entered))

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *exception: object) -> None:
        self.__exit__()


class Run(_Block):
    """One task of an agent. Made by `messor.run`."""

    def __init__(self, store: state.Store, scope: Scope) -> None:
        super().__init__(scope)
        self._store = store
        self._score: float | None = None
        self._start = 0
        try:
            self._start = ledger.position(store)
        except StoreError as error:
            store.note_fault(error, ledger.LEDGER_IS_AWAY)

    def __repr__(self) -> str:
        return f"<messor.Run {self.name!r}>"

    @property
    def name(self) -> str:
        """Its name, behind those of the runs around it: `outer/inner`."""
        return self._scope.run

    def tool(self, name: str, *, budget_usd: float | None = None, budget_tokens: int | None = None) -> _Block:
        """Books the calls in a `with` block to a tool. Its budget covers all of this run's uses of it."""
        current = CURRENT.get()
        scope = current if self._scope.visits[-1] in current.visits else self._scope
        return _Block(scope.with_tool(name, self.name, budget_usd, budget_tokens))

    def outcome(self, score: float) -> None:
        """Says how the task went: True, False or a score from 0 to 1. All that served it learns from this."""
        self._score = checked_score(score)
        try:
            ledger.record_outcome(self._store, self.name, self._score)
            self._scope.visits[-1].teach(self._score)
        except StoreError as error:
            self._store.note_fault(error, "outcomes are not recorded")

    def receipt(self) -> Receipt:
        """What the run's calls have cost so far, and what they would have cost without Messor."""
        return Receipt.read(self._store, self.name, after=self._start, visit=self._scope.visit_ids[-1])


def run(
    name: str | None = None,
    *,
    budget_usd: float | None = None,
    budget_tokens: int | None = None,
    task_type: str | None = None,
    max_repeats: int | None = None,
) -> Run:
    """Starts a run, for use in `with` or `async with`. Runs nest.

    A budget belongs to the run's name: every thread and process that uses the name shares it, and a
    restart does not refill it. With no name, the run gets one of its own. A router keeps its
    estimates apart for each `task_type`. A conversation whose last `max_repeats` steps all repeat
    earlier calls with the same results is stopped with `LoopDetected`; 4 suits most agents.
    """
    inherit.install()
    store, own_name = state.load()[0], f"run-{os.urandom(6).hex()}" if name is None else name
    scope = CURRENT.get().with_run(own_name, budget_usd, budget_tokens, task_type)
    if max_repeats is not None:
        scope = structs.replace(scope, max_repeats=checked_count(max_repeats, "max_repeats"))
    if name is not None:
        scope = scope.with_shared_budget(store.budgets.restate, budget_usd, budget_tokens)
    return Run(store, scope)
