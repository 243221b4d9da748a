"""The run, tool and budgets that a call is made under."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from msgspec import DecodeError, Struct, json, structs

from messor.bounded import Recent
from messor.errors import InputError, StoreError
from messor.money import to_nanos, to_tokens
from messor.runs.names import checked_name

MAX_LESSONS = 10_000

Limit = tuple[str, int | None, int | None]
"""An account's name, and its cap in nanos and in tokens."""
Restate = Callable[[str, int | None, int | None], tuple[int | None, int | None]]


class Visit:
    """One execution of a run. A name may be run again; a receipt and an outcome are for one visit."""

    def __init__(self, visit_id: int | None = None) -> None:
        self.id = int.from_bytes(os.urandom(7)) if visit_id is None else visit_id
        self.repeats: Recent[bytes, int] = Recent()
        self.awaited: Recent[object, list[Callable[[float], None]]] = Recent()
        self.lessons: deque[list[Callable[[float], None]]] = deque(maxlen=MAX_LESSONS)

    def teach(self, score: float) -> None:
        self.awaited.clear()
        while self.lessons:
            lesson = self.lessons.popleft()
            if lesson:
                lesson.pop()(score)

    def __reduce__(self) -> tuple[Any, ...]:
        return Visit, (self.id,)


class Scope(Struct, frozen=True):
    run: str = ""
    visits: tuple[Visit, ...] = ()
    visit_ids: tuple[int, ...] = ()
    tool: str = ""
    key: str = ""
    task_type: str = ""
    max_repeats: int = 0
    models: tuple[str, ...] | None = None
    """The only models that may be asked for."""
    limits: tuple[Limit, ...] = ()
    outer_tools: tuple[str, ...] = ()
    """The tools around `tool`, whose standing budgets cover it too."""

    def with_run(
        self, name: str, budget_usd: float | None, budget_tokens: int | None, task_type: str | None = None
    ) -> Scope:
        path = f"{self.run}/{checked_name(name, 'run')}" if self.run else checked_name(name, "run")
        visit = Visit()
        return structs.replace(
            self,
            run=path,
            task_type=self.task_type if task_type is None else checked_name(task_type, "task type"),
            visits=(*self.visits, visit),
            visit_ids=(*self.visit_ids, visit.id),
            limits=self._with_limit(_limit(f"run:{path}", budget_usd, budget_tokens)),
        )

    def with_shared_budget(self, restate: Restate, usd: float | None, tokens: float | None) -> Scope:
        """Under the budget that all who use this run's name share, once the amounts given are stored in it."""
        account = f"run:{self.run}"
        stated = _limit(account, usd, tokens)
        try:
            limit = (account, *restate(*stated))
        except StoreError:
            # Any limit that is known is enough to have calls refused.
            return structs.replace(self, limits=self._with_limit(stated))
        if limit in self.limits:
            return self
        others = tuple(other for other in self.limits if other[0] != account)
        return structs.replace(self, limits=others if limit[1:] == (None, None) else (*others, limit))

    def with_tool(self, name: str, owner: str, budget_usd: float | None, budget_tokens: int | None) -> Scope:
        account = f"tool:{checked_name(name, 'tool')}@{owner}"
        return structs.replace(
            self,
            tool=name,
            outer_tools=(*self.outer_tools, self.tool) if self.tool else (),
            limits=self._with_limit(_limit(account, budget_usd, budget_tokens)),
        )

    def variables(self) -> dict[str, str]:
        """The environment that puts another program's calls in this run, under its budgets."""
        return {"MESSOR_RUN": self.run, "MESSOR_RUN_LIMITS": json.encode(self.limits).decode()}

    def await_outcome(self, learn: Callable[[float], None], once: object = None) -> None:
        """Has `learn` called with the first outcome given to this run or to one around it.

        Of the lessons of a run that have the same `once`, the first is kept.
        """
        lesson = [learn]
        if (
            once is not None
            and self.visits
            and self.visits[-1].awaited.setdefault(once, lesson) is not lesson
        ):
            return
        for visit in self.visits:
            visit.lessons.append(lesson)

    def _with_limit(self, limit: Limit) -> tuple[Limit, ...]:
        if limit[1:] == (None, None):
            return self.limits
        return (*(other for other in self.limits if other[0] != limit[0]), limit)


def _limit(account: str, usd: float | None, tokens: float | None) -> Limit:
    nanos = None if usd is None else to_nanos(usd, "budget_usd")
    return account, nanos, None if tokens is None else to_tokens(tokens, "budget_tokens")


def checked_count(count: object, name: str) -> int:
    if isinstance(count, bool) or not isinstance(count, int) or count < 1:
        raise InputError(f"{name} must be a whole number, 1 or more, not {count!r}")
    return count


def checked_score(score: object) -> float:
    if isinstance(score, str) or not hasattr(score, "__float__") or not 0 <= float(score) <= 1:
        raise InputError(f"a score must be True, False or a number from 0 to 1, not {score!r}")
    return float(score)


def _from_environment() -> Scope:
    if not (name := os.environ.get("MESSOR_RUN")):
        return Scope()
    try:
        limits = json.decode(os.environ.get("MESSOR_RUN_LIMITS") or "[]", type=tuple[Limit, ...])
    except DecodeError as error:
        raise InputError(f"MESSOR_RUN_LIMITS is not as `messor exec` sets it: {error}") from None
    return Scope(run=checked_name(name, "run"), limits=limits)


OUTERMOST = _from_environment()
"""The scope of calls that are outside any `messor.run`."""
CURRENT: ContextVar[Scope] = ContextVar("messor_scope", default=OUTERMOST)
