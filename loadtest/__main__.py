"""Loads each path alone, with locust and then with wrk. Fails above 1% errors or a p99 of 1 s."""

import argparse
import csv
import json
import os
import platform
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from messor.display import table

from loadtest import paths, servers
from loadtest.populate import populate

HERE = Path(__file__).parent
USERS = 64
OPEN_STREAMS = 1000


def locust(url: str, requests: Path, headers: dict[str, str], seconds: int) -> dict:
    stats = requests.with_suffix("")
    options = [
        "--headless",
        "-u",
        str(USERS),
        "-r",
        str(USERS),
        "-t",
        f"{seconds}s",
        "--csv",
        str(stats),
        "--exit-code-on-error",
        "0",
    ]
    command = [
        *servers.GENERATOR_CORE,
        sys.executable,
        "-m",
        "locust",
        "-f",
        str(HERE / "locustfile.py"),
        "-H",
        url,
        *options,
    ]
    subprocess.run(
        command,
        env=os.environ | {"LOAD_REQUESTS": str(requests), "LOAD_HEADERS": json.dumps(headers)},
        check=True,
        capture_output=True,
    )
    *_, total = csv.DictReader(Path(f"{stats}_stats.csv").read_text().splitlines())
    columns = {
        "requests": "Request Count",
        "per_second": "Requests/s",
        "p50_ms": "50%",
        "p99_ms": "99%",
        "errors": "Failure Count",
    }
    return {name: float(total[column]) for name, column in columns.items()}


def wrk(url: str, requests: Path, headers: dict[str, str], seconds: int, users: int = USERS) -> dict:
    script = [
        "-s",
        str(HERE / "requests.lua"),
        url,
        "--",
        str(requests),
        *(word for pair in headers.items() for word in pair),
    ]
    command = [
        *servers.GENERATOR_CORE,
        "wrk",
        "-t1",
        f"-c{users}",
        f"-d{seconds}s",
        "--timeout",
        "20s",
        *script,
    ]
    return json.loads(
        subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()[-1]
    )


def measure(options: argparse.Namespace, folder: Path) -> list[dict]:
    names = paths.write(folder, options.trails, populate(options.trails))
    gateway, miss = paths.GATEWAY_HEADERS, folder / "gateway-miss.tsv"
    (folder / "slow.tsv").write_text(
        (folder / "gateway-stream.tsv").read_text().replace('"content":"', '"content":"slowly ')
    )
    results = []

    def note(name, tool, server, figures):
        results.append({"path": name, "tool": tool, **figures, "server_mb": servers.megabytes(server)})
        print(results[-1], file=sys.stderr)

    with servers.empty_handler() as (url, server):
        note(
            "empty handler",
            "wrk",
            server,
            wrk(url, folder / "look-up.tsv", paths.HEADERS, options.peak_seconds),
        )
    with servers.provider() as (upstream, provider):
        note("provider alone, one caller", "wrk", provider, wrk(upstream, miss, gateway, 2, users=1))
        for is_gateway in (False, True):
            with servers.messor(upstream) as (url, server):
                for name in (name for name in names if name.startswith("gateway") == is_gateway):
                    requests, headers = folder / f"{name}.tsv", gateway if is_gateway else paths.HEADERS
                    # A first request may load an index or look a price up.
                    wrk(url, requests, headers, 2, users=1)
                    note(name, "locust", server, locust(url, requests, headers, options.seconds))
                    note(name, "wrk", server, wrk(url, requests, headers, options.peak_seconds))
                if is_gateway:
                    note("gateway-miss, one caller", "wrk", server, wrk(url, miss, gateway, 3, users=1))
                    note(
                        f"{OPEN_STREAMS} open streams of 3 s",
                        "wrk",
                        server,
                        wrk(url, folder / "slow.tsv", gateway, 8, OPEN_STREAMS),
                    )
                    for _ in range(options.soak_minutes):
                        note("gateway-miss, a minute more", "wrk", server, wrk(url, miss, gateway, 60))
        if options.litellm:
            with servers.litellm(options.litellm, upstream, folder) as (url, server):
                wrk(url, miss, gateway, 3, users=1)
                note("LiteLLM proxy", "wrk", server, wrk(url, miss, gateway, options.peak_seconds))
                note("LiteLLM proxy, one caller", "wrk", server, wrk(url, miss, gateway, 3, users=1))
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trails", type=int, default=100_000)
    parser.add_argument("--seconds", type=int, default=30, help="for each path, under locust")
    parser.add_argument("--peak-seconds", type=int, default=10, help="for each path, under wrk")
    parser.add_argument("--soak-minutes", type=int, default=0, help="to watch the gateway's memory")
    parser.add_argument(
        "--litellm", metavar="COMMAND", help="the LiteLLM proxy's command, to run it beside the gateway"
    )
    options, load = parser.parse_args(), os.getloadavg()[0]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MESSOR_HOME"] = f"{folder}/state"
        results = measure(options, Path(folder))
    environment = {
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, load {load:.1f}",
        "python": platform.python_version(),
        "versions": {
            name: metadata.version(name) for name in ("messor", "granian", "aiohttp", "uvloop", "locust")
        },
        "options": vars(options) | {"litellm": bool(options.litellm)},
    }
    (HERE / "results").mkdir(exist_ok=True)
    (HERE / "results" / f"{datetime.now(UTC):%Y-%m-%dT%H%M}.json").write_text(
        json.dumps({**environment, "results": results}, indent=1) + "\n"
    )
    rows = [
        [
            row["path"],
            row["tool"],
            round(row["per_second"]),
            f"{row['p50_ms']:.2f}",
            f"{row['p99_ms']:.1f}",
            round(row["errors"]),
            row["server_mb"],
        ]
        for row in results
    ]
    print(table(["path", "tool", ">per second", ">p50 ms", ">p99 ms", ">errors", ">server MB"], rows))
    ours = [row for row in results if "LiteLLM" not in row["path"]]
    return any(
        not row["requests"]
        or row["errors"] > 0.01 * row["requests"]
        or (row["p99_ms"] > 1000 and "open streams" not in row["path"])
        for row in ours
    )


sys.exit(main())
