"""Loads each path alone, with locust and then with wrk. Fails above 1% errors or a p99 of 1 s."""

import argparse
import json
import os
import platform
import sys
import tempfile
from contextlib import nullcontext
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from messor.display import table

from loadtest import paths, servers
from loadtest.populate import populate
from loadtest.trial import PEER, Trial

RESULTS = Path(__file__).parent / "results"
Result = dict[str, Any]


def measure(options: argparse.Namespace, folder: Path) -> list[Result]:
    os.environ["MESSOR_HOME"] = str(folder / "state")
    paths.write(folder, options.trails, populate(options.trails))
    trial = Trial(folder, options.seconds, options.peak_seconds)
    with servers.provider() as provider:
        trial.load_trails(provider.url)
        with (
            servers.litellm(options.litellm, provider.url, folder)
            if options.litellm
            else nullcontext() as peer
        ):
            trial.load_gateway(provider, peer)
        trial.soak(provider.url, options.soak)
    return trial.results


def save(options: argparse.Namespace, load: float, results: list[Result]) -> None:
    packages = ("messor", "locust")
    record = {
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, load {load:.1f}",
        "python": platform.python_version(),
        "versions": {name: metadata.version(name) for name in packages},
        "options": vars(options) | {"litellm": bool(options.litellm)},
        "results": results,
    }
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{datetime.now(UTC):%Y-%m-%dT%H%M}.json").write_text(json.dumps(record, indent=1) + "\n")


def has_failed(result: Result) -> bool:
    is_slow = result["p99_ms"] > 1000 and "open streams" not in result["path"]
    return is_slow or not result["requests"] or result["errors"] > 0.01 * result["requests"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trails", type=int, default=100_000)
    parser.add_argument("--seconds", type=int, default=30, help="for each path, under locust")
    parser.add_argument(
        "--peak-seconds", type=int, default=3, help="for each of a path's three turns under wrk"
    )
    parser.add_argument(
        "--soak", type=int, default=0, metavar="REQUESTS", help="to watch the gateway's memory"
    )
    parser.add_argument(
        "--litellm", metavar="COMMAND", help="the LiteLLM proxy, to run it beside the gateway"
    )
    options, load = parser.parse_args(), os.getloadavg()[0]
    with tempfile.TemporaryDirectory() as folder:
        results = measure(options, Path(folder))
    save(options, load, results)
    formats = {"per_second": ",.0f", "p50_ms": ".2f", "p99_ms": ".1f", "errors": ".0f", "server_mb": "d"}
    rows = [
        [result["path"], result["tool"], *(format(result[name], spec) for name, spec in formats.items())]
        for result in results
    ]
    print(table(["path", "tool", ">per second", ">p50 ms", ">p99 ms", ">errors", ">server MB"], rows))
    return any(has_failed(result) for result in results if PEER not in result["path"])


sys.exit(main())
