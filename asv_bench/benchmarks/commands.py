"""Whole processes, from start to exit."""

import json
import os
import random
import subprocess
import sys
import sysconfig
import time
from functools import partial
from pathlib import Path

from messor import state
from messor.cache.responses import ResponseCache, Stored

from . import _errors, _prompts, _stores
from ._harness import Case, Suite

MESSOR = os.path.join(sysconfig.get_path("scripts"), "messor")


def command(*arguments):
    return lambda number: subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)


def python(script):
    return command(sys.executable, "-c", script)


def with_diskcache(script):
    """It imports Django if it can, which is here for another benchmark and would double its time."""
    return python(f"import sys; sys.modules['django'] = None; import diskcache; {script}")


def against_python(*arguments):
    yield {"messor": command(*arguments), "python -c pass": python("pass")}


def budget_check():
    command(MESSOR, "budget", "set", "daily", "--usd", "5")(0)
    yield from against_python(MESSOR, "budget", "check", "daily", "--usd", "1")


def report(calls):
    _stores.record_calls(calls)
    yield {"messor": command(MESSOR, "report")}


def explain(calls_in_the_run):
    _stores.record_calls(500 * calls_in_the_run, calls_in_the_run)
    yield from against_python(MESSOR, "explain", "ticket-7")


def trail_search(count):
    """bm25s only ranks the errors' texts, from an index that was saved beforehand."""
    import bm25s

    _stores.import_trails(count)
    errors, asked, index = list(map(_errors.error, range(count))), _errors.error(7, seen=1), bm25s.BM25()
    index.index(bm25s.tokenize(errors, show_progress=False), show_progress=False)
    index.save("bm25s", corpus=errors, show_progress=False)
    script = f"""
import bm25s
index = bm25s.BM25.load("bm25s", mmap=True, load_corpus=True, show_progress=False)
print(index.retrieve(bm25s.tokenize({asked!r}, show_progress=False), k=3, show_progress=False))"""
    yield {"messor": command(MESSOR, "trails", "search", asked), "bm25s": python(script)}


def route(size):
    models = "gpt-4o-mini,gpt-4.1,gpt-4o"
    yield from against_python(MESSOR, "route", _prompts.text(size), "--models", models)


def cache_stats(count):
    """Messor also sums its hits from a ledger of as many calls. diskcache keeps counters."""
    import diskcache

    _stores.record_calls(count)
    answer, ours = _prompts.text(600).encode(), ResponseCache(*state.load())
    with diskcache.Cache("diskcache") as theirs, theirs.transact():
        for _ in range(count):
            ours.put(key := random.randbytes(16), Stored(time.time(), "gpt-4o", "text/plain", answer, 1, 1))
            theirs.set(key, answer)
    script = "held = diskcache.Cache('diskcache'); print(len(held), held.volume(), held.stats())"
    yield {"messor": command(MESSOR, "cache", "stats"), "diskcache": with_diskcache(script)}


def replay(runs):
    """Each run makes ten calls behind the same 8 KB of instructions."""
    system = {"role": "system", "content": _prompts.text(8000)}
    with Path("runs.jsonl").open("w") as file:
        for run in range(runs):
            opening, *later = _prompts.history(8000, 20)
            opening["content"] += f" Ticket {run}."
            print(json.dumps({"messages": [system, opening, *later]}), file=file)
    yield {"messor": command(MESSOR, "replay", "runs.jsonl")}


def demo():
    yield {"messor": command(MESSOR, "demo")}


class Commands(Suite):
    cases = (
        Case(
            "`import messor`",
            partial(against_python, sys.executable, "-c", "import messor"),
            100,
            most_ratio=1.5,
        ),
        Case("`messor budget check`", budget_check, 100, most_ratio=2),
        Case("`messor report`, a million calls in 50,000 runs", partial(report, 10**6), 7, most_seconds=1),
        Case("`messor explain`, 20 calls among 10,000", partial(explain, 20), 15),
        Case("`messor explain`, 200 calls among 100,000", partial(explain, 200), 15),
        Case("`messor explain`, 2,000 calls among a million", partial(explain, 2000), 7),
        Case("`messor trails search` among 1,000", partial(trail_search, 1000), 10),
        Case("`messor trails search` among 10,000", partial(trail_search, 10_000), 10),
        Case("`messor route`, 1 KB", partial(route, 1000), 15),
        Case("`messor route`, 10 KB", partial(route, 10_000), 15),
        Case("`messor cache stats`, 10,000 answers", partial(cache_stats, 10_000), 15),
        Case("`messor cache stats`, 100,000 answers", partial(cache_stats, 100_000), 15),
        Case("`messor replay`, 100 calls", partial(replay, 10), 3),
        Case("`messor replay`, 1,000 calls", partial(replay, 100), 3),
        Case("`messor demo`", demo, 3),
    )
