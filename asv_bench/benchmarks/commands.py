"""Whole processes, from start to exit."""

import os
import random
import subprocess
import sys
import sysconfig
from functools import partial

from messor import state
from messor.spend.ledger import Row
from messor.spend.usage import Usage
from msgspec import msgpack

from ._harness import Case, Suite

MESSOR = os.path.join(sysconfig.get_path("scripts"), "messor")


def command(*arguments):
    return lambda number: subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)


def against_python(*arguments):
    command(MESSOR, "budget", "set", "daily", "--usd", "5")(0)
    yield {"messor": command(*arguments), "python -c pass": command(sys.executable, "-c", "pass")}


def report(calls):
    """Runs of 20 calls, spread over a month."""
    ledger, count = state.load()[0].ledger, random.Random(0).randrange
    for call in range(calls):
        run, at = call // 20, 1.8e9 + call * 30 * 86_400 / calls
        row = Row(at, f"ticket-{run}", (run << 32,), f"tool-{call % 7}", "", "anthropic", f"model-{call % 3}")
        row.usage = Usage(count(500), count(90_000), count(3000), 0, count(900))
        row.cost, row.baseline, row.latency_us = count(10**7), count(10**8), count(10**7)
        row.notes = "marked the prompt's end, as calls like it go on"
        ledger.append("calls", msgpack.encode(row))
    yield {"messor": command(MESSOR, "report")}


class Commands(Suite):
    cases = (
        Case(
            "`import messor`",
            partial(against_python, sys.executable, "-c", "import messor"),
            100,
            most_ratio=1.5,
        ),
        Case(
            "`messor budget check`",
            partial(against_python, MESSOR, "budget", "check", "daily", "--usd", "1"),
            100,
            most_ratio=2,
        ),
        Case("`messor report`, a million calls in 50,000 runs", partial(report, 10**6), 7, most_seconds=1),
    )
