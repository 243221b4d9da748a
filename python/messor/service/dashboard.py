"""The dashboard and the approval page, and the figures that the dashboard shows."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from msgspec import Raw, Struct, json

from messor import _core
from messor.bounded import Recent
from messor.errors import InputError
from messor.proof.receipt import Receipt, figures
from messor.proof.report import call_as_dict
from messor.records import read_document
from messor.routing.router import Router
from messor.service.http import Exchange, Problem, Route
from messor.spend import budgets, ledger
from messor.state import Store
from messor.trails.local import LocalTrails

MAX_GROUPS, MAX_CALLS, MAX_LISTED = 100, 500, 50
_GROUPS: tuple[ledger.Dimension, ...] = ("run", "model", "tool", "key", "waste")
_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_SECONDS_PER_DAY = 86_400
# Under steady traffic the ledger always moves. Resting this many times as long as a pass took leaves the core to calls.
_REST_FACTOR = 10
_TURN_POLL_SECONDS = 0.02


class _Sums(NamedTuple):
    position: tuple[int, int]
    fresh_until: float
    body: bytes


class _SavedBenchmark(Struct):
    """What the page shows of the JSON that `messor bench` saves."""

    title: str
    at: float
    headline: dict[str, float]
    sections: list[dict[str, Any]] = []
    notes: list[str] = []


class Dashboard:
    def __init__(self, store: Store, settings: Mapping[str, Any]) -> None:
        self._store, self._settings = store, settings
        # A connection of its own, so that no call queues behind a pass over the ledger.
        self._reader = Store(store.home, settings["store"])
        self._sums: Recent[tuple[str | None, int | None], _Sums] = Recent(64)
        self._routers: dict[str, tuple[bytes | None, Router]] = {}
        self._turn = threading.Lock()
        self._assets = {
            file.name: file.read_bytes()
            for file in (files(__package__) / "assets").iterdir()
            if PurePath(file.name).suffix in _CONTENT_TYPES
        }
        self.routes = [
            Route("GET", "/", self._home, "open"),
            Route("GET", "/approve", self._approval, "open"),
            Route("GET", "/assets/{name}", self._asset, "open"),
            Route("GET", "/messor/spend", self._spend, "admin"),
            Route("GET", "/messor/calls", self._calls, "admin"),
            Route("GET", "/messor/budgets", self._budgets, "admin"),
            Route("GET", "/messor/pools", self._pools, "admin"),
            Route("GET", "/messor/trails", self._trails, "admin"),
            Route("GET", "/messor/benchmarks", self._benchmarks, "admin"),
        ]

    async def _home(self, exchange: Exchange, _: str) -> None:
        """The dashboard."""
        await self._asset(exchange, "dashboard.html")

    async def _approval(self, exchange: Exchange, _: str) -> None:
        """The page on which a person approves the draft whose id follows `#`."""
        await self._asset(exchange, "approve.html")

    async def _asset(self, exchange: Exchange, name: str) -> None:
        """A page's script or style sheet."""
        if name not in self._assets:
            raise Problem(404, "not_found", "there is no such file")
        exchange.send_asset(_CONTENT_TYPES[PurePath(name).suffix], self._assets[name])

    async def _spend(self, exchange: Exchange, _: str) -> None:
        """Spend by day, run, model, tool, key and cause of waste. `?days=N` keeps the last N days (UTC)."""
        since = _start_of(exchange.query.get("days"))
        await self._send(exchange, lambda: self._summed((None, since), lambda: _spend(self._reader, since)))

    async def _calls(self, exchange: Exchange, _: str) -> None:
        """The totals and latest calls of the run that `?run=` names, and of those inside it."""
        run = exchange.query.get("run", "")
        await self._send(exchange, lambda: self._summed((run, None), lambda: _calls(self._reader, run)))

    async def _budgets(self, exchange: Exchange, _: str) -> None:
        """The standing budgets."""
        await self._send(exchange, lambda: _budgets(self._reader))

    async def _pools(self, exchange: Exchange, _: str) -> None:
        """Each pool's worker slots, and the health of its models."""
        await self._send(exchange, self._all_pools)

    async def _trails(self, exchange: Exchange, _: str) -> None:
        """The trails most lately active, or those for the error in `?error=`."""
        trails, error = self._store.part(LocalTrails, self._store), exchange.query.get("error")

        def listed() -> object:
            items = trails.search(error, {"limit": 10}) if error else trails.feed(None, MAX_LISTED)[0]
            return {"count": trails.own.count(), "items": Raw(items)}

        await self._send(exchange, listed)

    async def _benchmarks(self, exchange: Exchange, _: str) -> None:
        """The latest saved runs of `messor bench`."""
        await self._send(exchange, lambda: _benchmarks(self._store.home))

    async def _send(self, exchange: Exchange, read: Callable[[], object]) -> None:
        def read_in_turn() -> object:
            try:
                return read()
            finally:
                self._turn.release()

        # One at a time, so that many open pages share one pass. Waiting on a thread would use the threads up.
        while not self._turn.acquire(blocking=False):
            await _core.sleep(_TURN_POLL_SECONDS)
        exchange.send_json(await _core.in_thread(read_in_turn), headers=[("cache-control", "no-store")])

    def _summed(self, question: tuple[str | None, int | None], read: Callable[[], object]) -> bytes:
        position = (ledger.position(self._reader), self._reader.ledger.position("outcomes"))
        sums, started = self._sums.get(question), time.monotonic()
        if sums is None or (sums.position != position and started >= sums.fresh_until):
            body, ended = json.encode(read()), time.monotonic()
            sums = self._sums[question] = _Sums(position, ended + _REST_FACTOR * (ended - started), body)
        return sums.body

    def _all_pools(self) -> list[dict[str, object]]:
        remembered = dict(self._store.learned.records("pools"))
        pools: list[dict[str, object]] = []
        for name in sorted({*remembered, *self._settings["pools"]}):
            try:
                # Making a router replays its history, so one is kept until its pool changes.
                if name not in self._routers or self._routers[name][0] != remembered.get(name):
                    self._routers[name] = (remembered.get(name), Router.named(name, remembered=True))
                pools.append(_pool(self._routers[name][1]))
            except InputError as error:
                pools.append({"name": name, "error": str(error)})
        return pools


def _start_of(days: str | None) -> int | None:
    if days is None:
        return None
    if not (days.isdecimal() and len(days) <= 4 and int(days)):
        raise InputError(f"days is a whole number from 1 to 9999, not {days[:40]!r}")
    return (int(time.time()) // _SECONDS_PER_DAY + 1 - int(days)) * _SECONDS_PER_DAY


def _named(groups: list[ledger.Totals]) -> list[dict[str, object]]:
    return [{"name": group.name} | figures(group) for group in groups]


def _spend(store: Store, since: int | None) -> dict[str, object]:
    whole, days, *sections = ledger.totals(store, "all", "day", *_GROUPS, since=since)
    return {"total": figures(whole[0] if whole else ledger.Totals()), "days": _named(days)} | {
        by: {"count": len(groups), "groups": _named(groups[:MAX_GROUPS])}
        for by, groups in zip(_GROUPS, sections, strict=True)
    }


def _calls(store: Store, run: str) -> dict[str, object]:
    calls = list(map(call_as_dict, ledger.rows(store, MAX_CALLS, run=run)))
    total = Receipt.read(store, run, run=run).total
    return {"total": figures(total), "count": max(total.calls + total.refused, len(calls)), "calls": calls}


def _budgets(store: Store) -> list[dict[str, object]]:
    return [
        budgets.as_dict(budgets.find(store, budget["name"]))
        | {"covers": {"run": budget["run"], "tool": budget["tool"], "key": budget["key"]}}
        for budget in store.budgets.standing()
    ]


def _pool(router: Router) -> dict[str, object]:
    health, pheromones = router.health(), router.pheromones()
    return {
        "name": router.name,
        "quality": router.quality,
        "tiers": [
            {"name": tier, "slots": slots, "pheromone": pheromones[tier]}
            for tier, slots in router.slots().items()
        ],
        "models": [{"name": model.name, "tier": model.tier} | health[model.name] for model in router.models],
    }


def _benchmarks(home: str) -> list[_SavedBenchmark]:
    runs = []
    for path in sorted(Path(home, "bench").glob("*.json"), reverse=True)[:MAX_LISTED]:
        with suppress(InputError):
            runs.append(read_document(str(path), _SavedBenchmark))
    return runs
