"""What the loop guard would have stopped: `python evals/loops.py DATA/traces/*.jsonl.gz`."""

import sys
from typing import Any

from messor._core import Request
from messor.display import table
from messor.money import dollars
from messor.records import read_records
from msgspec import json


def streaks(run: dict[str, Any]) -> list[int]:
    """For each call of a run, how many steps before it repeat earlier ones."""
    messages = run["messages"]
    calls = (index for index, message in enumerate(messages) if message["role"] == "assistant")
    return [Request(json.encode({"messages": messages[:index]})).repeats()[0] for index in calls]


def main(paths: list[str]) -> None:
    rows = []
    for path in paths:
        runs = [(run, streaks(run)) for run in read_records(path, dict[str, Any])]
        solved = sum(float(run["reward"]) > 0 for run, _ in runs)
        for limit in (2, 3, 4):
            stops = [
                (run, next(call for call, streak in enumerate(own) if streak >= limit))
                for run, own in runs
                if max(own) >= limit
            ]
            failed = [(run, call) for run, call in stops if float(run["reward"]) == 0]
            saved = sum(bill["cost_usd"] or 0 for run, call in failed for bill in run.get("usage", [])[call:])
            money = dollars(round(saved * 1e9)) if "usage" in runs[0][0] else "no bills"
            rows.append(
                [
                    path.rpartition("/")[2],
                    limit,
                    f"{len(stops) - len(failed)} of {solved}",
                    len(failed),
                    money,
                ]
            )
    print(
        table(
            [
                "traces",
                ">max_repeats",
                ">solved runs stopped",
                ">failed runs stopped",
                ">saved on failed runs",
            ],
            rows,
        )
    )


if __name__ == "__main__":
    main(sys.argv[1:])
