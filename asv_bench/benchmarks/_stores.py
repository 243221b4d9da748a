"""Fills the benchmark's own store."""

import random
from pathlib import Path

import messor
from messor import state
from messor.spend.ledger import Row
from messor.spend.usage import Usage
from msgspec import msgpack

from . import _errors


def task(number):
    return f"Refund order {number} for customer Smith"


def plan(number):
    return [{"tool": "find_order", "id": number}, {"tool": "refund", "to": "Smith"}]


def put_plans(count, context=""):
    plans = messor.Plans()
    for number in range(count):
        plans.put(task(number), plan(number), context=context)
    return plans


def import_trails(count):
    with Path("trails.jsonl").open("w") as file:
        file.writelines(_errors.export_lines(count))
    assert messor.Trails().import_file("trails.jsonl") == {"indexed": count}


def record_calls(calls, calls_in_a_run=20, start=1.8e9):
    """Spread over the month from `start`."""
    ledger, count = state.load()[0].ledger, random.Random(0).randrange
    for call in range(calls):
        run, at = call // calls_in_a_run, start + call * 30 * 86_400 / calls
        row = Row(at, f"ticket-{run}", (run << 32,), f"tool-{call % 7}", "", "anthropic", f"model-{call % 3}")
        row.usage = Usage(count(500), count(90_000), count(3000), 0, count(900))
        row.cost, row.baseline, row.latency_us = count(10**7), count(10**8), count(10**7)
        row.notes = "marked the prompt's end, as calls like it go on"
        ledger.append("calls", msgpack.encode(row))
