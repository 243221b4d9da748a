"""Sends each request to its handler, and each failure back in the shape that its caller reads."""

import re

from messor import state
from messor._core import Wire
from messor.calls.engine import Engine
from messor.errors import BudgetExceeded, InputError, ModelNotAllowed, StoreError
from messor.runs.scope import Scope
from messor.service import openapi
from messor.service.access import admit
from messor.service.dashboard import Dashboard
from messor.service.draft_api import DraftApi
from messor.service.gateway import Gateway
from messor.service.http import Exchange, Problem, Route
from messor.service.runs import Outcome, Runs
from messor.service.telemetry import Telemetry, log
from messor.service.trail_api import LOOK_UP_PATH, TrailApi
from messor.service.upstreams import error_body, provider_of

_PROVIDER_PATH = re.compile(
    r"/(?:v1\w*/(?!trails|drafts|search$|feed$|validate$)|upload/|chat/|responses|embeddings|completions|models)"
)
_PROBLEMS: dict[type[Exception], tuple[int, str]] = {
    BudgetExceeded: (429, "budget_exceeded"),
    ModelNotAllowed: (403, "forbidden"),
    InputError: (400, "invalid_request"),
    StoreError: (503, "unavailable"),
}


class App:
    """`scope` is the run that every call belongs to, as under `messor exec`."""

    def __init__(
        self,
        *,
        requires_keys: bool = False,
        quiet: bool = False,
        otel: bool = False,
        scope: Scope | None = None,
    ) -> None:
        self._store, settings = state.load()
        self._requires_keys = requires_keys
        self._telemetry = Telemetry(quiet, otel)
        runs, trails = Runs(self._store, scope or Scope()), TrailApi(self._store, settings, requires_keys)
        engine = Engine(self._store, settings)
        engine.on_row = self._telemetry.note_call
        self._gateway = Gateway(engine, runs)
        self.kept = trails.kept
        self._routes = [
            *trails.routes,
            *DraftApi(trails).routes,
            *Dashboard(self._store, settings).routes,
            Route("POST", "/messor/outcomes", runs.take_outcome, body=Outcome),
            Route("GET", "/healthz", self._health, "open"),
            Route("GET", "/readyz", self._readiness, "open"),
            Route("GET", "/metrics", self._metrics, "admin"),
            Route("GET", "/openapi.json", self._openapi, "open"),
        ]
        patterns = (f"{route.method} {re.escape(route.path)}" for route in self._routes)
        groups = (
            re.sub(r"\\\{\w+\\\}", "([^/]+)", pattern) if "{" in pattern else f"{pattern}()"
            for pattern in patterns
        )
        self._match = re.compile("|".join(groups)).fullmatch

    async def handle(self, wire: Wire) -> None:
        exchange, provider, name = Exchange(wire), "", "other"
        try:
            if match := self._match(f"{exchange.method} {exchange.path}"):
                group = match.lastindex or 0
                route = self._routes[group - 1]
                name = route.path
                admit(exchange, self._store, route.access, self._requires_keys)
                await route.handler(exchange, match[group])
            elif _PROVIDER_PATH.match(exchange.path):
                name = provider = provider_of(exchange)
                admit(exchange, self._store, "key", self._requires_keys)
                await self._gateway.serve(exchange, provider)
            else:
                raise Problem(404, "not_found", "there is no such endpoint")
        except Exception as error:
            _send_problem(exchange, provider, _as_problem(error, name))
        finally:
            self._telemetry.requests[name, exchange.status] += 1

    async def _health(self, exchange: Exchange, _: str) -> None:
        """Whether the process answers."""
        exchange.send_json({"status": "ok"})

    async def _readiness(self, exchange: Exchange, _: str) -> None:
        """Whether the store can be read."""
        self._store.budgets.standing()
        exchange.send_json({"status": "ready"})

    async def _metrics(self, exchange: Exchange, _: str) -> None:
        """Metrics for Prometheus."""
        try:
            from messor.service.prometheus import Scrape
        except ModuleNotFoundError:
            raise Problem(
                501, "unavailable", 'metrics need the serve extra: pip install "messor[serve]"'
            ) from None
        for status, count in self.kept.take_repeats().items() if self.kept else ():
            self._telemetry.requests[LOOK_UP_PATH, status] += count
        exchange.send(
            200,
            [("content-type", "text/plain; version=0.0.4; charset=utf-8")],
            Scrape(self._telemetry).text(),
        )

    async def _openapi(self, exchange: Exchange, _: str) -> None:
        """This document."""
        exchange.send_json(openapi.document(self._routes))


def _as_problem(error: Exception, route: str) -> Problem:
    if isinstance(error, Problem):
        return error
    status, code = next(
        (answer for kind, answer in _PROBLEMS.items() if isinstance(error, kind)), (500, "internal")
    )
    if status >= 500:
        # Only our own messages are known to hold no part of a request. They do name paths on this machine.
        log("error", route=route, kind=type(error).__name__, message=str(error) if status == 503 else None)
        return Problem(status, code, "the store is unavailable" if status == 503 else "an internal fault")
    return Problem(status, code, str(error))


def _send_problem(exchange: Exchange, provider: str, problem: Problem) -> None:
    if exchange.status:
        return
    if provider:
        retry = [("x-should-retry", "false")] if problem.status < 500 else []
        exchange.send_json(error_body(provider, problem), problem.status, retry)
    else:
        details = {"details": problem.details} if problem.details else {}
        exchange.send_json(
            {"error": {"code": problem.code, "message": str(problem), **details}},
            problem.status,
            problem.headers,
        )
