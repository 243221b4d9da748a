"""One run of a scenario, under each way of offering tools."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import json

from messor._core import count_tokens
from messor.bench.loop.registry import Json, function
from messor.bench.loop.repository import Repository, ToolFailed
from messor.bench.loop.scenarios import FILES, Scenario
from messor.replay.traces import Message, ToolCall
from messor.tools.index import ToolIndex
from messor.tools.registry import FINDER
from messor.tools.session import ToolSession

MOST_TRIES = 3
_INSTRUCTIONS = (
    "You maintain a small Python project. You are given a task, and then its steps one at a time. "
    "Carry out only the latest step, by calling a tool. If no tool that you have fits it, say so and call none."
)
_FINDER = function(FINDER, "Finds the tools for a step. Call it first.", {"need": "The step, in words."})

Ask = Callable[[list[Json], list[Json]], Message]


class AllTools:
    """Every request carries the whole registry."""

    SHORTLIST = 0

    def __init__(self, ask: Ask, tools: list[Json], index: ToolIndex, cache_read: float) -> None:
        self._planner, self._tools, self._index = ask, tools, index
        self._session = ToolSession(index, shortlist=self.SHORTLIST, cache_read=cache_read)
        self._messages: list[Json] = [{"role": "system", "content": _INSTRUCTIONS}]
        self.repository = Repository(FILES)
        self.requests = self.tool_calls = self.fallbacks = 0
        self.routing_seconds = 0.0

    def run(self, scenario: Scenario) -> None:
        task = "\n".join(f"{number}. {step.text}" for number, step in enumerate(scenario.steps, 1))
        self._messages.append({"role": "user", "content": f"The task:\n{task}"})
        for step in scenario.steps:
            self._messages.append({"role": "user", "content": step.text})
            self._take(step.text)

    def _take(self, step: str) -> None:
        self._plan(self._tools)

    def _ask(self, tools: list[Json]) -> Message:
        self.requests += 1
        return self._planner(self._messages, tools)

    def _plan(self, tools: list[Json]) -> bool:
        """Has the planner call a tool, and again if that fails. False means that it found none to call."""
        for _ in range(MOST_TRIES):
            answer = self._ask(tools)
            if not answer.tool_calls:
                return False
            self._messages.append(answer.as_openai())
            succeeded = [self._answer(call) for call in answer.tool_calls]
            if all(succeeded):
                break
        return True

    def _answer(self, call: ToolCall) -> bool:
        self.tool_calls += 1
        try:
            result, succeeded = self.repository.call(call.function.name, str(call.function.arguments)), True
        except ToolFailed as error:
            result, succeeded = f"error: {error}", False
        self._messages.append(Message("tool", result, tool_call_id=call.id).as_openai())
        return succeeded

    def _named(self, names: list[str]) -> list[Json]:
        return [tool for tool in self._tools if tool["function"]["name"] in names]

    @contextmanager
    def _routing(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.routing_seconds += time.perf_counter() - started


class HelperTurn(AllTools):
    """The planner calls the router as a tool, and then sees the five tools that it found."""

    def _take(self, step: str) -> None:
        answer, names = self._ask([_FINDER]), []
        if answer.tool_calls:
            self._messages.append(answer.as_openai())
        for call in answer.tool_calls or ():
            self.tool_calls += 1
            with self._routing():
                # The key `need` is no word of the step.
                names += self._index.select(str(call.function.arguments).replace('"need"', ""))
            self._messages.append(
                Message("tool", ", ".join(names) or "none", tool_call_id=call.id).as_openai()
            )
        if not names or not self._plan(self._named(names)):
            self.fallbacks += 1
            self._plan(self._tools)


class InRuntime(AllTools):
    """A `ToolSession` decides before the planner is asked."""

    def _take(self, step: str) -> None:
        with self._routing():
            route = self._session.route(
                step, history_tokens=count_tokens(json.encode(self._messages).decode())
            )
        if route.tool and route.action == "run":
            self.tool_calls += 1
            result = self.repository.call(route.tool, "{}")
            self._messages.append({"role": "assistant", "content": f"{route.tool} gave:\n{result}"})
            return
        if route.tools:
            if self._plan(self._named(route.tools)):
                return
            self._session.reject()
        self.fallbacks += 1
        self._plan(self._tools)


class Shortlisting(InRuntime):
    """The session offers a few tools where none has a clear lead."""

    SHORTLIST = 5
