"""How long `messor.Plans` takes to look a plan up among 100,000.

Usage: python evals/plan_latency.py
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import messor

STORED = 100_000
FIRST_LOOK = """
import sys, time, messor
plans = messor.Plans(related=True)
start = time.perf_counter()
plans.get(sys.argv[1])
print(f"{(time.perf_counter() - start) * 1e3:.1f} ms")
"""


def task(number: int) -> str:
    return f"Refund order {number} for customer Smith"


def median_microseconds(action: Callable[[str], object], tasks: list[str]) -> float:
    times = []
    for text in tasks:
        start = time.perf_counter()
        action(text)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def main() -> None:
    plans = messor.Plans()
    stored = list(map(task, range(STORED)))
    put = median_microseconds(lambda text: plans.put(text, [{"tool": "refund", "of": text}]), stored)
    print(f"put: {put:.1f} µs")
    for label, tasks, exact in (
        ("exact hit", random.Random(0).sample(stored, 5000), True),
        ("other values", list(map(task, range(STORED, STORED + 5000))), False),
    ):
        hit = plans.get(tasks[0])
        assert hit and hit.exact == exact
        print(f"{label}: {median_microseconds(plans.get, tasks):.1f} µs")
    for label, text in (("exact hit", task(7)), ("related look-up", "Refund the last order")):
        print(f"first {label} of a new process: ", end="", flush=True)
        subprocess.run([sys.executable, "-c", FIRST_LOOK, text], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["MESSOR_HOME"] = home
        main()
