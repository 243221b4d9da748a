"""Runs that callers name in headers."""

from collections import OrderedDict
from typing import Annotated

from msgspec import Meta, Struct, structs

from messor.errors import InputError
from messor.runs.scope import MAX_LESSONS, Scope
from messor.service.http import Exchange, Problem
from messor.spend import ledger
from messor.state import Store

# Each call leaves something for its run's outcome to judge, and many runs are never given one.
MAX_REMEMBERED_CALLS = 100_000
_CALLS_PER_RUN = 4
"""An open run takes as much memory as this many calls."""


class Outcome(Struct):
    run: str
    score: bool | Annotated[float, Meta(ge=0, le=1)]


class _Open(Struct):
    scope: Scope
    weight: int = _CALLS_PER_RUN


class Runs:
    def __init__(self, store: Store, base: Scope) -> None:
        self._store, self._base = store, base
        self._open: OrderedDict[tuple[str, str], _Open] = OrderedDict()
        self._weight = 0

    def scope_of(self, exchange: Exchange) -> Scope:
        get = exchange.headers.get
        name = get("x-messor-run") or get("x-claude-code-session-id")
        usd, tokens = _number(get("x-messor-budget-usd")), _number(get("x-messor-budget-tokens"))
        if not name:
            if usd is not None or tokens is not None:
                raise InputError("a budget header needs x-messor-run, since a budget belongs to a run")
            scope = self._root(exchange)
        else:
            run = self._resume(exchange, name)
            # Read on every call, since another node may have been given the budget.
            scope = run.scope = run.scope.with_shared_budget(self._store.budgets.restate, usd, tokens)
        if task_type := get("x-messor-task-type"):
            scope = structs.replace(scope, task_type=task_type[:128])
        agents = filter(None, (get("x-claude-code-parent-agent-id"), get("x-claude-code-agent-id")))
        if tool := get("x-messor-tool") or "/".join(agents):
            scope = scope.with_tool(tool, scope.run, None, None)
        models = exchange.key.models if exchange.key else None
        return (
            scope
            if models is None and scope.models is None
            else structs.replace(scope, models=models and tuple(models))
        )

    async def take_outcome(self, exchange: Exchange, _: str) -> None:
        """Say how a run went. The router, the cache and trails learn from it."""
        outcome = await exchange.decoded(Outcome)
        known = self._open.get((exchange.key.name if exchange.key else "", outcome.run))
        scope = known.scope if known else self._root(exchange).with_run(outcome.run, None, None)
        ledger.record_outcome(self._store, scope.run, float(outcome.score))
        scope.visits[-1].teach(float(outcome.score))
        scope.visits[-1].repeats.clear()
        exchange.send_json({"run": scope.run, "learned": known is not None})

    def _resume(self, exchange: Exchange, name: str) -> _Open:
        """Counts a call, and forgets the runs that have been quiet longest if too many are remembered."""
        place = (exchange.key.name if exchange.key else "", name)
        if run := self._open.get(place):
            self._open.move_to_end(place)
        else:
            run = self._open[place] = _Open(self._root(exchange).with_run(name, None, None))
            self._weight += run.weight
        if run.weight < MAX_LESSONS:
            run.weight += 1
            self._weight += 1
        while self._weight > MAX_REMEMBERED_CALLS:
            self._weight -= self._open.popitem(last=False)[1].weight
        return run

    def _root(self, exchange: Exchange) -> Scope:
        """A key's runs lie under its name, so that no caller can spend or judge another's."""
        key = exchange.key
        return self._base if key is None else structs.replace(self._base, run=key.name, key=key.name)


def _number(text: str | None) -> float | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        raise Problem(
            400, "invalid_request", f"a budget header takes a number, not {text[:40] if text else text!r}"
        ) from None
