"""What the loop guard would have stopped: `python evals/loops.py DATA/traces/*.jsonl.gz`."""

import os
import sys
from typing import Any

from messor._core import Request
from messor.display import table
from messor.money import NANOS_PER_USD, dollars
from messor.records import read_records
from msgspec import json

HEADINGS = ["traces", ">max_repeats", ">solved runs stopped", ">failed runs stopped", ">saved on failed runs"]


def streaks(run: dict[str, Any]) -> list[int]:
    """For each call of a run, how many steps before it repeat earlier ones."""
    messages = run["messages"]
    calls = (index for index, message in enumerate(messages) if message["role"] == "assistant")
    return [Request(json.encode({"messages": messages[:index]})).repeats()[0] for index in calls]


def figures(runs: list[tuple[dict[str, Any], list[int]]], limit: int) -> list[object]:
    solved = solved_stops = failed_stops = saved = 0
    for run, own in runs:
        is_solved = float(run["reward"]) > 0
        solved += is_solved
        stop = next((call for call, streak in enumerate(own) if streak >= limit), None)
        if stop is not None and is_solved:
            solved_stops += 1
        elif stop is not None:
            failed_stops += 1
            saved += sum(bill["cost_usd"] or 0 for bill in run.get("usage", [])[stop:])
    money = dollars(round(saved * NANOS_PER_USD)) if "usage" in runs[0][0] else "no bills"
    return [f"{solved_stops} of {solved}", failed_stops, money]


def main(paths: list[str]) -> None:
    rows = []
    for path in paths:
        runs = [(run, streaks(run)) for run in read_records(path, dict[str, Any])]
        rows += ([os.path.basename(path), limit, *figures(runs, limit)] for limit in (2, 3, 4))
    print(table(HEADINGS, rows))


if __name__ == "__main__":
    main(sys.argv[1:])
