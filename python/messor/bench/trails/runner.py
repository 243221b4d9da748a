"""Verifies each breakage, and then lets a pioneer and its followers solve it."""

import itertools
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from msgspec import json

from messor.bench.result import Result
from messor.bench.trails.agent import Agent, python, tokens
from messor.bench.trails.breakage import Breakage
from messor.bench.trails.results import FOLLOWERS, Record, Trial, summarise
from messor.bench.trails.workshop import Unavailable, Workshop, throwaway, toolchain, workshop
from messor.errors import InputError

# The shipped trails come from variant 0, so none that is tried here is that one.
_FIRST_VARIANT = 1
_NOT_RUNNABLE = (126, 127)


def bench(
    breakages: Mapping[str, Breakage], agent: Agent | None, runs: int, advance: Callable[[], None]
) -> Result:
    records = []
    with throwaway() as cache:
        for name, breakage in breakages.items():
            records.append(record := Record(name))
            try:
                record.versions = toolchain(breakage, cache)
                _verify(record, breakage, cache)
                if agent and not record.fault:
                    # Trials that were paid for stay, even if a later set-up fails.
                    record.trials.extend(_trials(agent, breakage, cache, runs))
            except Unavailable as reason:
                record.skipped = str(reason)
            advance()
    return summarise(records, has_agent=agent is not None, runs=runs)


def _verify(record: Record, breakage: Breakage, cache: Path) -> None:
    with workshop(breakage, cache, _FIRST_VARIANT) as place, place.provoked() as log:
        record.fails_before = True
        record.finds_trail = _first_steps(place, log) == breakage.trail.steps
        record.fault = place.mend()


def _trials(agent: Agent, breakage: Breakage, cache: Path, runs: int) -> Iterator[Trial]:
    """Each follower starts afresh, with what the pioneer published. Both of a pair get the same variant."""
    variants, published = itertools.count(_FIRST_VARIANT), str(cache / "published.jsonl")
    with workshop(breakage, cache, next(variants)) as place:
        yield _trial(agent, place, "pioneer", None)
        _must(place, "messor", "trails", "export", published)
    for variant in itertools.islice(variants, runs):
        # The first of a pair warms the provider's cache, so they take turns.
        for role in reversed(FOLLOWERS) if variant % 2 else FOLLOWERS:
            with workshop(breakage, cache, variant) as place:
                yield _trial(agent, place, role, published if role == "with trails" else None)


def _trial(agent: Agent, place: Workshop, role: str, trails: str | None) -> Trial:
    _must(place, "messor.bench.trails.forget")
    if trails:
        _must(place, "messor", "trails", "import", trails)
    with place.provoked() as log:
        had_trail = _first_steps(place, log) is not None
        started = time.perf_counter()
        ran = agent.work(place, role)
        seconds, failed_attempts = time.perf_counter() - started, place.failed_attempts()
        if role == "pioneer" and ran.status in _NOT_RUNNABLE:
            raise InputError(f"--agent cannot be run: {ran.reason}")
        failure = "it ran out of time" if ran.status is None else place.judge()
    return Trial(role, failure, had_trail, tokens(ran.output), failed_attempts, round(seconds, 3), ran.status)


def _first_steps(place: Workshop, log: str) -> list[str] | None:
    """The fix in the best trail that the trial's store has for a log."""
    ran = python(place, "messor", "trails", "search", "--json", given=log)
    return list(json.decode(ran.output)[0]["trail"]["solution"]["steps"]) if ran.passed else None


def _must(place: Workshop, *arguments: str) -> None:
    if not (ran := python(place, *arguments)).passed:
        raise Unavailable(f"its store failed: {ran.reason}")
