"""read -> cache -> route -> shape -> reserve -> send -> meter -> ledger"""

import math
from collections.abc import Callable
from functools import partial
from typing import Protocol
from urllib.parse import urlsplit

from msgspec import DecodeError

from messor import _core
from messor.cache.recordings import Take
from messor.calls import loops
from messor.calls.apis.base import Api
from messor.calls.attach import Attach
from messor.calls.attempt import attempt
from messor.calls.call import Call, new_row
from messor.calls.engine import Engine
from messor.calls.meter import Metered
from messor.calls.narrow import Narrow
from messor.calls.rerun import Rerun
from messor.calls.reserve import refuse_if_budgeted
from messor.calls.reuse import Reuse
from messor.calls.route import Route
from messor.calls.steps import Answer, Headers, Reply, Send, Steps
from messor.calls.unmetered import UNMETERED, is_billed
from messor.errors import InputError, ModelNotAllowed
from messor.routing.router import Router
from messor.runs.scope import Scope
from messor.trails.trails import Trails

CACHE_MODES = ("auto", "replay", "similar", "off")
_Fetch = Callable[[Call], Steps[Answer]]


class _Step(Protocol):
    """Changes a request before it is sent, and so could change the answer."""

    @property
    def variant(self) -> str:
        """Differs between steps whose answers the cache must keep apart."""

    def answer(self, call: Call) -> Steps[Answer]: ...


class Pipeline:
    def __init__(
        self,
        engine: Engine,
        cache: str | None = None,
        router: Router | None = None,
        max_tools: int | None = None,
        trails: Trails | bool | None = None,
        *,
        passes_unread: bool = True,
    ) -> None:
        if cache is not None and cache not in CACHE_MODES:
            raise InputError(f"cache must be one of {', '.join(map(repr, CACHE_MODES))}, not {cache!r}")
        self.engine = engine
        self._passes_unread = passes_unread
        self._take = Take.from_environment()
        mode = "off" if engine.observe else cache or engine.settings["cache"]
        self._reuse = Rerun(engine, self._take) if self._take else Reuse(engine, mode)
        if router is not None and not isinstance(router, Router):
            raise InputError(f"router must be a messor.Router, not {type(router).__name__}")
        self._send: _Fetch = partial(attempt, engine)
        self._variant = ""
        max_tools = engine.settings["max_tools"] if max_tools is None else max_tools
        if max_tools is not None and not engine.observe:
            self._send, self._variant = self._behind(Narrow(engine, max_tools, self._send))
        if (trails := engine.settings["trails"] if trails is None else trails) and not engine.observe:
            if not isinstance(trails, Trails | bool):
                raise InputError(f"trails must be True or a messor.Trails, not {type(trails).__name__}")
            trails = trails if isinstance(trails, Trails) else Trails()
            self._send, self._variant = self._behind(Attach(engine, trails, self._send))
        self._routes: dict[str, Route] = {}
        if router:
            self._routes = dict.fromkeys(
                ("messor/auto", f"messor/{router.name}"), Route(engine, router, self._send)
            )

    def handle(
        self,
        endpoint: tuple[Api, str],
        url: str,
        headers: Headers,
        body: bytes,
        scope: Scope,
        worker: Callable[[], object],
        patience: float = math.inf,
    ) -> Steps[Answer]:
        api, origin = endpoint
        now = self.engine.clock()
        try:
            request = _core.Request(body)
            options = api.options(request, url)
        except (InputError, DecodeError, UnicodeDecodeError) as error:
            if not self._passes_unread:
                raise InputError(f"the request cannot be read: {error}") from None
            return (yield from self._pass_unread(Send(url, headers, body), scope, api.name, str(error)))
        # Callers behind one provider key are told apart by their Messor keys.
        caller = _core.caller_scope(f"{scope.key} {url}", headers)
        call = Call(api, url, origin, headers, body, request, options, scope, caller, worker, now, [])
        call.patience = patience
        if scope.models is not None and options.model not in scope.models:
            raise ModelNotAllowed(f"this key may use {', '.join(scope.models)}, not {options.model!r}")
        history = loops.guard(self.engine, call)
        fetch, variant = self._send, self._variant
        if options.model.startswith("messor/"):
            fetch, variant = self._behind(self._route(options.model))
        answer = (
            yield from self._reuse.answer(call, fetch, variant) if self._reuse.applies(call) else fetch(call)
        )
        if history is not None:
            loops.remember(call, history, answer)
        return answer

    def admit_unmetered(self, method: str, url: str, scope: Scope) -> None:
        """Drivers ask this before they pass on a request that the pipeline does not handle."""
        path = urlsplit(url).path
        self._refuse_in_replay(method, path)
        if is_billed(method, path):
            cause = f"Messor cannot price {path}. Make this call outside Messor"
            refuse_if_budgeted(self.engine, scope, UNMETERED, cause)

    def _behind(self, step: _Step) -> tuple[_Fetch, str]:
        """The way to send a call, and its variant, once `step` comes before the steps so far."""
        return step.answer, f"{self._variant} {step.variant}"

    def _refuse_in_replay(self, method: str, path: str) -> None:
        if self._take and self._take.mode == "replay":
            self._take.refuse(f"{method} {path} cannot be recorded")

    def _route(self, model: str) -> Route:
        if model not in self._routes:
            self._routes[model] = Route(self.engine, Router.named(model.removeprefix("messor/")), self._send)
        return self._routes[model]

    def _pass_unread(self, send: Send, scope: Scope, api: str, cause: str) -> Steps[Answer]:
        self._refuse_in_replay("POST", urlsplit(send.url).path)
        refuse_if_budgeted(self.engine, scope, api, cause)
        row = new_row(self.engine.clock(), scope, api)
        reply: Reply = yield send
        row.status = "ok" if 200 <= reply.status < 300 else "failed"
        row.cost = row.baseline = None if row.status == "ok" else 0
        row.notes = f"sent untouched, since it could not be read: {cause}"
        self.engine.record(row)
        return Answer(reply, Metered(row))
