"""read -> cache -> route -> shape -> reserve -> send -> meter -> ledger"""

import math
from collections.abc import Callable
from functools import partial
from urllib.parse import urlsplit

from msgspec import DecodeError

from messor import _core
from messor.cache.recordings import Take
from messor.calls import loops
from messor.calls.apis.base import Api, Options
from messor.calls.attach import Attach
from messor.calls.attempt import attempt
from messor.calls.call import Call
from messor.calls.engine import Engine
from messor.calls.meter import Metered
from messor.calls.narrow import Narrow
from messor.calls.rerun import Rerun
from messor.calls.reserve import refuse, try_reserve
from messor.calls.reuse import Reuse
from messor.calls.route import Route
from messor.calls.steps import Answer, Headers, Reply, Send, Steps
from messor.calls.unmetered import Unmetered, is_billed
from messor.errors import InputError, ModelNotAllowed
from messor.routing.router import Router
from messor.runs.scope import Scope
from messor.trails.trails import Trails

CACHE_MODES = ("auto", "replay", "similar", "off")
_UNBOUNDED = (0, 2**62, 0, 0, 0, 0, False, (0, 0))
_EMPTY = _core.Request(b"{}")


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
        self._send: Callable[[Call], Steps[Answer]] = partial(attempt, engine)
        self._variant = ""
        """Describes the steps that could change an answer, so that the cache keeps such answers apart."""
        if (
            max_tools := engine.settings["max_tools"] if max_tools is None else max_tools
        ) is not None and not engine.observe:
            self._send, self._variant = Narrow(engine, max_tools, self._send).answer, f"{max_tools} tools"
        if (trails := engine.settings["trails"] if trails is None else trails) and not engine.observe:
            if not isinstance(trails, Trails | bool):
                raise InputError(f"trails must be True or a messor.Trails, not {type(trails).__name__}")
            self._send = Attach(engine, trails if isinstance(trails, Trails) else Trails(), self._send).answer
            self._variant += " trails"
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
        # Callers behind one provider key are told apart by their Messor keys.
        caller, now = _core.caller_scope(f"{scope.key} {url}", headers), self.engine.clock()
        call = Call(api, url, origin, headers, body, _EMPTY, Options(""), scope, caller, worker, now, [])
        call.patience = patience
        try:
            request = _core.Request(body)
            options = api.options(request, url)
        except (InputError, DecodeError, UnicodeDecodeError) as error:
            if not self._passes_unread:
                raise InputError(f"the request cannot be read: {error}") from None
            return (yield from self._pass_unread(call, str(error)))
        call.request, call.options = request, options
        if scope.models is not None and options.model not in scope.models:
            raise ModelNotAllowed(f"this key may use {', '.join(scope.models)}, not {options.model!r}")
        loops.guard(self.engine, call)
        fetch, variant = self._send, self._variant
        if options.model.startswith("messor/"):
            route = self._route(options.model)
            fetch, variant = route.answer, variant + route.variant
        return (
            yield from self._reuse.answer(call, fetch, variant) if self._reuse.applies(call) else fetch(call)
        )

    def admit_unmetered(self, method: str, url: str, scope: Scope) -> None:
        """Drivers ask this before they pass on a request that the pipeline does not handle."""
        path = urlsplit(url).path
        self._refuse_in_replay(method, path)
        if is_billed(method, path):
            call = Call(
                Unmetered(),
                url,
                "",
                [],
                b"",
                _EMPTY,
                Options(""),
                scope,
                b"",
                object,
                self.engine.clock(),
                [],
            )
            self._refuse_under_budget(call, f"Messor cannot price {path}. Make this call outside Messor")

    def _refuse_in_replay(self, method: str, path: str) -> None:
        if self._take and self._take.mode == "replay":
            self._take.refuse(f"{method} {path} cannot be recorded")

    def _refuse_under_budget(self, call: Call, cause: str) -> None:
        if try_reserve(self.engine, call, _UNBOUNDED, patient=False):
            refuse(self.engine, call, f"a budget applies, and the request's cost cannot be bounded: {cause}")

    def _route(self, model: str) -> Route:
        if model not in self._routes:
            self._routes[model] = Route(self.engine, Router.named(model.removeprefix("messor/")), self._send)
        return self._routes[model]

    def _pass_unread(self, call: Call, cause: str) -> Steps[Answer]:
        self._refuse_in_replay("POST", urlsplit(call.url).path)
        self._refuse_under_budget(call, cause)
        reply: Reply = yield Send(call.url, call.headers, call.body)
        row = call.row("ok" if 200 <= reply.status < 300 else "failed")
        row.cost = row.baseline = None if row.status == "ok" else 0
        row.notes = f"sent untouched, since it could not be read: {cause}"
        self.engine.record(row)
        return Answer(reply, Metered(row))
