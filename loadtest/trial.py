"""What is loaded, and in which order."""

import sys
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

import psutil

from loadtest import paths, servers
from loadtest.generators import USERS, Figures, locust, wrk

OPEN_STREAMS = 1000
PEER = "LiteLLM proxy"
# A shared machine's speed drifts, so peak rates are taken in turns and the middle one is kept.
_TURNS = 3


class Load(NamedTuple):
    name: str
    server: servers.Running
    requests: str
    users: int = USERS


class Trial:
    def __init__(self, folder: Path, seconds: int, peak_seconds: int) -> None:
        self._folder, self._seconds, self._peak_seconds = folder, seconds, peak_seconds
        self.results: list[dict[str, Any]] = []

    def load_trails(self, upstream: str) -> None:
        with servers.empty_handler() as empty, servers.messor(upstream) as messor:
            # Each turn of the second group ends in writes, so the next finds no answer kept.
            for names, ceiling in (
                (("look-up",), Load("empty handler", empty, "look-up")),
                (
                    ("look-up-new", "search", "report", "publish"),
                    Load("empty handler, with a body", empty, "report"),
                ),
            ):
                loads = [Load(name, messor, name) for name in names]
                self._sustain(loads)
                self._peak([ceiling, *loads])

    def load_gateway(self, provider: servers.Running, peer: servers.Running | None) -> None:
        with servers.messor(provider.url) as messor:
            miss, *others = (Load(name, messor, name) for name in paths.GATEWAY)
            compared = [miss, *([Load(PEER, peer, miss.requests)] if peer else [])]
            self._sustain([miss, *others])
            self._peak([*compared, *others])
            alone = [Load("provider alone", provider, miss.requests), *compared]
            self._peak([load._replace(name=f"{load.name}, one caller", users=1) for load in alone])
            streams = Load(f"{OPEN_STREAMS} open streams of 3 s", messor, "gateway-slow", OPEN_STREAMS)
            self._note(streams, "wrk", self._wrk(streams, 8))
        with servers.messor(provider.url) as messor:
            self._peak([Load("gateway-miss, after a restart", messor, "gateway-miss")])

    def soak(self, upstream: str, requests: int) -> None:
        """Every call misses, and a new run begins every few calls."""
        headers, sent = paths.GATEWAY_HEADERS | {"x-messor-run": f"soak-{paths.GROUP}"}, 0
        with servers.messor(upstream) as messor:
            while sent < requests:
                figures = wrk(messor.url, self._folder / "gateway-miss.tsv", headers, 60)
                sent += int(figures["requests"])
                self._note(Load(f"soak, to {sent:,} requests", messor, ""), "wrk", figures)

    def _sustain(self, loads: list[Load]) -> None:
        for load in loads:
            requests = self._folder / f"{load.requests}.tsv"
            self._note(load, "locust", locust(load.server.url, requests, _headers(load), self._seconds))

    def _peak(self, loads: list[Load]) -> None:
        for load in loads:
            # A first request may look a price up.
            self._wrk(load._replace(users=1), 2)
        turns = [[self._wrk(load, self._peak_seconds) for load in loads] for _ in range(_TURNS)]
        for load, runs in zip(loads, zip(*turns, strict=True), strict=True):
            totals = {name: sum(run[name] for run in runs) for name in ("requests", "errors")}
            middle = {name: median_low(run[name] for run in runs) for name in runs[0]}
            self._note(load, "wrk", middle | totals | {"turns": [run["per_second"] for run in runs]})

    def _wrk(self, load: Load, seconds: int) -> Figures:
        figures = wrk(
            load.server.url, self._folder / f"{load.requests}.tsv", _headers(load), seconds, load.users
        )
        _await_rest(load.server.process)
        return figures

    def _note(self, load: Load, tool: str, figures: dict[str, Any]) -> None:
        megabytes = servers.megabytes(load.server.process)
        self.results.append({"path": load.name, "tool": tool, **figures, "server_mb": megabytes})
        print(self.results[-1], file=sys.stderr)


def _headers(load: Load) -> dict[str, str]:
    by_kind = {"gateway": paths.GATEWAY_HEADERS, "look": paths.LOOK_UP_HEADERS}
    return by_kind.get(load.requests.partition("-")[0], paths.HEADERS)


def _await_rest(process: psutil.Process) -> None:
    """Servers share a core, and one may still be working off its last callers."""
    while process.cpu_percent(interval=0.2) > 20:
        pass
