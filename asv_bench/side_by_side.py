"""Measures the installed Messor beside its peers, and rewrites the speed table in the docs.

Usage: side_by_side.py [FEATURE ...]
"""

import json
import os
import platform
import re
import subprocess
import sys
from datetime import UTC, datetime
from importlib import import_module, metadata
from pathlib import Path

from benchmarks._harness import Case, Result, Suite, measure

HERE = Path(__file__).resolve().parent
DOCS = HERE.parent / "docs/benchmarks.md"
FEATURES = sorted(path.stem for path in HERE.glob("benchmarks/[!_]*.py"))


def main(features: list[str]) -> None:
    if unknown := set(features) - set(FEATURES):
        sys.exit(f"there is no benchmark named {min(unknown)!r}; there are {', '.join(FEATURES)}")
    for feature in features or FEATURES:
        module = import_module(f"benchmarks.{feature}")
        suites = [suite for suite in Suite.__subclasses__() if suite.__module__ == module.__name__]
        cases = [_run(case) for suite in suites for case in suite.cases]
        results = json.dumps({"environment": _environment(), "cases": cases}, separators=(",", ":"))
        (HERE / f"results/{feature}.json").write_text(results + "\n")
    table = f"<!-- speed -->\n{_table()}\n<!-- /speed -->"
    DOCS.write_text(
        re.sub(r"(?s)<!-- speed -->.*<!-- /speed -->", lambda _: table, DOCS.read_text("utf-8")), "utf-8"
    )


def _run(case: Case) -> dict:
    samples = measure(case).samples
    record = {
        "name": case.name,
        "most_ratio": case.most_ratio,
        "most_seconds": case.most_seconds,
        "nanoseconds": {name: [round(time * 1e9) for time in times] for name, times in samples.items()},
    }
    print(_row(record), flush=True)
    return record


def _environment() -> dict:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    imported = {
        name
        for module, names in metadata.packages_distributions().items()
        if module in sys.modules
        for name in names
    }
    return {
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "commit": subprocess.getoutput(f'git -C "{HERE}" describe --always --dirty'),
        "machine": f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {platform.system()}",
        "load": round(os.getloadavg()[0], 1) if hasattr(os, "getloadavg") else None,
        "python": platform.python_version(),
        "versions": {name: metadata.version(name) for name in sorted(imported | {"messor"})},
    }


def _table() -> str:
    rows, notes = (
        ["| What | Messor | Peer | Messor / peer | Bare | Target |", "|---|--:|--:|--:|--:|---|"],
        [],
    )
    for path in sorted(HERE.glob("results/*.json")):
        results = json.loads(path.read_text())
        rows += map(_row, results["cases"])
        environment = results["environment"]
        peers = {name for case in results["cases"] for name in case["nanoseconds"]} - {"messor"}
        versions = "".join(
            f", {name} {version}" for name, version in environment["versions"].items() if name in peers
        )
        notes.append(
            "- `{}`: {date}; {machine}, load {load}; Python {python}{}.".format(
                path.stem, versions, **environment
            )
        )
    return "\n".join([*rows, "", *notes])


def _row(case: dict) -> str:
    result = Result({name: [time / 1e9 for time in times] for name, times in case["nanoseconds"].items()})
    ours, target = result.seconds("messor"), ""
    if most := case["most_ratio"]:
        target = f"{most}: {'met' if result.ratio <= most else '**missed**'}"
    elif most := case["most_seconds"]:
        target = f"{most} s: {'met' if ours <= most else '**missed**'}"
    peer = (
        [f"{result.peer}: {_time(result.seconds(result.peer))}", f"{result.ratio:.3f}"]
        if result.peer
        else ["", ""]
    )
    return f"| {' | '.join([case['name'], _time(ours), *peer, _time(result.bare) if result.bare else '', target])} |"


def _time(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.0009995 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


if __name__ == "__main__":
    main(sys.argv[1:])
