"""Runs every scenario under every arm, through the real pipeline."""

import random
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack

import httpx2

from messor import state
from messor._core import count_tokens
from messor.bench.loop.arms import AllTools, HelperTurn, InRuntime, Shortlisting
from messor.bench.loop.planners import Planner, PlannerFailed
from messor.bench.loop.registry import TOOLS, WORKING_TOOLS, Json, declared
from messor.bench.loop.results import Outcome, Setup, summarise
from messor.bench.loop.scenarios import SCENARIOS, Scenario
from messor.bench.result import Result
from messor.calls.apis import recognise
from messor.calls.engine import Engine
from messor.calls.pipeline import Pipeline
from messor.errors import BudgetExceeded, InputError
from messor.money import to_usd
from messor.replay.traces import Message
from messor.sdk.transport import Transport
from messor.spend import ledger
from messor.spend.usage import Usage
from messor.tools.index import ToolIndex

MAX_TOOLS = 8
ARMS: dict[str, tuple[type[AllTools], int | None]] = {
    "all tools": (AllTools, None),
    "helper turn": (HelperTurn, None),
    "in the runtime": (InRuntime, None),
    "with a shortlist": (Shortlisting, None),
    f"max_tools={MAX_TOOLS}": (AllTools, MAX_TOOLS),
}


def bench(
    planner: Planner, *, tools: int, runs: int, seed: int, advance: Callable[[], None] = lambda: None
) -> Result:
    if not len(WORKING_TOOLS) <= tools <= len(TOOLS):
        raise InputError(f"--tools must be from {len(WORKING_TOOLS)} to {len(TOOLS)}, not {tools}")
    shuffled, outcomes = random.Random(seed).sample, []
    with ExitStack() as stack:
        arms = [_Arm(name, planner, tools, stack) for name in ARMS]
        for _ in range(runs):
            for scenario in shuffled(SCENARIOS, len(SCENARIOS)):
                for arm in shuffled(arms, len(arms)):
                    outcomes.append(arm.run(scenario))
                    if not any(other.was_answered for other in arms):
                        raise InputError(
                            f"{outcomes[0].failure}: check --base-url, --model and --api-key-env"
                        )
                    advance()
    return summarise(Setup(planner.model, planner.base_url is None, tools, runs, seed), list(ARMS), outcomes)


class _Arm:
    """Has a store of its own, so that no arm learns from another and the user's ledger is left alone."""

    def __init__(self, name: str, planner: Planner, tools: int, stack: ExitStack) -> None:
        self._name, self._tools = name, TOOLS[:tools]
        self._loop, max_tools = ARMS[name]
        home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        self._store, settings = state.load(home)
        engine = Engine(self._store, settings, observe=max_tools is None)
        endpoint = recognise(planner.url)
        assert endpoint
        self._card = engine.card(*endpoint, planner.model, time.time())
        if not planner.base_url and not self._card.listing.tiers:
            raise InputError(
                f'{planner.model!r} has no known price: set one under [models."{planner.model}"] in messor.toml, '
                "or give --base-url to have it plan"
            )
        inner = stack.enter_context(planner.transport(self._card.rules))
        transport = Transport(inner, Pipeline(engine, "off", max_tools=max_tools), lambda error: error)
        self._planner, self._http, self.was_answered = planner, httpx2.Client(transport=transport), False
        self._index = ToolIndex(map(declared, self._tools), home=home)
        # Loading the tokenizer is no part of a run's time.
        count_tokens("")

    def _ask(self, messages: list[Json], tools: list[Json]) -> Message:
        answer = self._planner.ask(self._http, messages, tools)
        self.was_answered = True
        return answer

    def run(self, scenario: Scenario) -> Outcome:
        rules = self._card.rules
        loop = self._loop(self._ask, self._tools, self._index, rules.read if rules else 1.0)
        position, started, failure = ledger.position(self._store), time.perf_counter(), None
        try:
            loop.run(scenario)
        except (PlannerFailed, BudgetExceeded) as error:
            failure = str(error)
        seconds = time.perf_counter() - started
        if failure is None and not scenario.passes(loop.repository):
            failure = "the check failed"
        rows = ledger.rows(self._store, after=position)
        uncached = [self._card.listing.cost(Usage(row.usage.prompt, output=row.usage.output)) for row in rows]
        return Outcome(
            arm=self._name,
            scenario=scenario.name,
            failure=failure,
            planner_requests=len(rows),
            input_tokens=sum(row.usage.prompt for row in rows),
            cached_tokens=sum(row.usage.cache_read for row in rows),
            output_tokens=sum(row.usage.output for row in rows),
            usd=_usd([row.cost for row in rows]),
            uncached_usd=_usd(uncached),
            tool_calls=loop.tool_calls,
            # Under max_tools, the pipeline makes a request of its own when a tool is missing.
            fallbacks=loop.fallbacks + max(len(rows) - loop.requests, 0),
            routing_seconds=loop.routing_seconds,
            wall_seconds=seconds,
        )


def _usd(costs: list[int | None]) -> float | None:
    return None if None in costs else to_usd(sum(filter(None, costs)))
