"""The two load generators. Both read a file that `paths` wrote, and give the same figures."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

from loadtest.servers import GENERATOR_CORE

HERE = Path(__file__).parent
USERS = 64
Figures = dict[str, float]
_LOCUST_COLUMNS = {
    "requests": "Request Count",
    "per_second": "Requests/s",
    "p50_ms": "50%",
    "p99_ms": "99%",
    "errors": "Failure Count",
}


def locust(url: str, requests: Path, headers: dict[str, str], seconds: int) -> Figures:
    stats = requests.with_suffix("")
    options = f"--headless -u {USERS} -r {USERS} -t {seconds}s --exit-code-on-error 0".split()
    files = ["-f", str(HERE / "locustfile.py"), "--csv", str(stats)]
    subprocess.run(
        [*GENERATOR_CORE, sys.executable, "-m", "locust", "-H", url, *files, *options],
        env=os.environ | {"LOAD_REQUESTS": str(requests), "LOAD_HEADERS": json.dumps(headers)},
        check=True,
        capture_output=True,
    )
    *_, total = csv.DictReader(Path(f"{stats}_stats.csv").read_text().splitlines())
    return {name: float(total[column]) for name, column in _LOCUST_COLUMNS.items()}


def wrk(url: str, requests: Path, headers: dict[str, str], seconds: int, users: int = USERS) -> Figures:
    options = f"-t1 -c{users} -d{seconds}s --timeout 20s".split()
    arguments = [str(requests), *(word for pair in headers.items() for word in pair)]
    command = [*GENERATOR_CORE, "wrk", *options, "-s", str(HERE / "requests.lua"), url, "--", *arguments]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return json.loads(output.splitlines()[-1])
