"""Moves bytes between a caller, the pipeline and a provider."""

import asyncio
import re
from functools import partial
from urllib.parse import urlencode

import aiohttp

from messor.calls.apis import recognise
from messor.calls.engine import Engine
from messor.calls.pipeline import Pipeline
from messor.calls.steps import Answer, drive
from messor.calls.stream import Tap
from messor.errors import InputError
from messor.money import to_usd
from messor.service import keys
from messor.service.access import CREDENTIAL_HEADERS
from messor.service.client import FAILURES, Client
from messor.service.http import Exchange, Headers, Problem
from messor.service.runs import Runs
from messor.service.telemetry import Telemetry
from messor.service.upstreams import Upstream

MAX_BODY_BYTES = 128 << 20
_WATCH_AFTER_SECONDS = 0.05
_HIT, _MISS = ("x-messor-cache", "hit"), ("x-messor-cache", "miss")
_HOP_HEADERS = frozenset(
    (
        "connection",
        "keep-alive",
        "transfer-encoding",
        "te",
        "upgrade",
        "proxy-authorization",
        "content-length",
        "content-encoding",
    )
)
_NOT_FORWARDED = _HOP_HEADERS | {"host", "accept-encoding", "expect", "cookie", "origin", "referer"}
_NOT_RETURNED = _HOP_HEADERS | {"date", "server", "set-cookie", "alt-svc", "access-control-allow-origin"}
_ACCOUNT_HEADERS = frozenset(
    (*CREDENTIAL_HEADERS, "openai-organization", "openai-project", "x-goog-user-project")
)
_FREE_ENDPOINTS = re.compile(
    r"GET (?:/v1\w*)?/models(?:/[^/:]+)?|POST .*(?:/count_tokens|/input_tokens|:countTokens)"
)


class Gateway:
    def __init__(self, engine: Engine, runs: Runs, telemetry: Telemetry) -> None:
        for name, model in engine.settings["models"].items():
            # A routed call goes to the provider whose API the caller speaks, and would take the key along.
            if model.get("api_key_env") and not model.get("base_url"):
                raise InputError(
                    f"model {name!r} needs a base_url beside its api_key_env, or its key could reach another provider"
                )
        self._engine, self._runs, self._telemetry = engine, runs, telemetry
        self._upstreams = {
            name: Upstream(name, engine.settings) for name in ("openai", "anthropic", "gemini")
        }
        self._pipelines: dict[str | None, Pipeline] = {}
        self.client = Client()

    async def serve(self, exchange: Exchange, provider: str) -> None:
        method, upstream = exchange.scope.method, self._upstreams[provider]
        headers, query, on_our_key = _forwarded(exchange, upstream)
        url = upstream.url(exchange.scope.path, query)
        endpoint = recognise(url) if method == "POST" else None
        if (
            endpoint is None
            and on_our_key
            and not _FREE_ENDPOINTS.fullmatch(f"{method} {exchange.scope.path}")
        ):
            raise Problem(
                403, "forbidden", "this endpoint cannot be metered, so a Messor key does not open it"
            )
        if exchange.headers.get("content-encoding", "identity") != "identity":
            raise Problem(415, "invalid_request", "compressed request bodies are not taken")
        body = await exchange.body(MAX_BODY_BYTES)
        pipeline, scope = self._pipeline(exchange), self._runs.scope_of(exchange)
        with _Watch(exchange):
            if endpoint is None:
                pipeline.admit_unmetered(method, url, scope)
                return await self._pass_through(exchange, method, url, headers, body)
            steps = pipeline.handle(endpoint, url, headers, body, scope, object)
            answer = await drive(steps, self.client.send, partial(_send_whole, exchange))
            answer.when_metered(partial(self._telemetry.note_call, provider))
            if answer.tap:
                response, decision = answer.reply.response, _decision(answer.tap.notes)
                await _stream(exchange, response, [*_returned(response), _MISS, *decision], answer.tap)
            elif not exchange.status:
                _send_whole(exchange, answer)

    def _pipeline(self, exchange: Exchange) -> Pipeline:
        cache = (exchange.key and exchange.key.cache) or exchange.headers.get("x-messor-cache")
        if cache not in self._pipelines:
            self._pipelines[cache] = Pipeline(self._engine, cache, passes_unread=False)
        return self._pipelines[cache]

    async def _pass_through(
        self, exchange: Exchange, method: str, url: str, headers: list[tuple[bytes, bytes]], body: bytes
    ) -> None:
        try:
            response = await self.client.open(method, url, headers, body)
        except FAILURES as error:
            raise _unreachable(error) from None
        await _stream(exchange, response, _returned(response), None)


def _forwarded(exchange: Exchange, upstream: Upstream) -> tuple[list[tuple[bytes, bytes]], str, bool]:
    """The headers and query for the provider, and whether they carry the service's own key."""
    kept = [
        (name, value)
        for name, value in exchange.scope.headers.items()
        if name not in _NOT_FORWARDED and not name.startswith("x-messor-")
    ]
    query, has_own_key = exchange.scope.query_string, True
    if exchange.key:
        kept = [(name, value) for name, value in kept if keys.PREFIX not in value]
        fields = {name: value for name, value in exchange.query.items() if keys.PREFIX not in value}
        query = urlencode(fields)
        has_own_key = any(name in CREDENTIAL_HEADERS for name, _ in kept) or (
            upstream.name == "gemini" and "key" in fields
        )
    headers = [
        (name.encode(), value.encode()) for name, value in kept if has_own_key or name not in _ACCOUNT_HEADERS
    ]
    return headers if has_own_key else [*headers, upstream.own_key()], query, not has_own_key


class _Watch:
    """Cancels the current task if its caller leaves.

    Watching costs a task, so it starts only once a call has proved slow enough to be worth cancelling.
    """

    __slots__ = ("_exchange", "_pending", "_task")

    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self._task = exchange, asyncio.current_task()

    def __enter__(self) -> None:
        self._pending: asyncio.TimerHandle | asyncio.Task[None] = asyncio.get_running_loop().call_later(
            _WATCH_AFTER_SECONDS, self._start
        )

    def __exit__(self, *_: object) -> None:
        self._pending.cancel()

    def _start(self) -> None:
        self._pending = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        await self._exchange.protocol.watch()
        if self._task:
            self._task.cancel()


def _send_whole(exchange: Exchange, answer: Answer) -> None:
    reply = answer.reply
    if reply.error:
        raise _unreachable(reply.error)
    headers = (
        [*_returned(reply.response), _MISS]
        if reply.response
        else [("content-type", reply.content_type), _HIT]
    )
    if metered := answer.metered:
        rows = metered.attempts or [metered.row]
        costs = [row.cost for row in rows if row.cost is not None]
        saved = sum(row.baseline or 0 for row in rows) - sum(costs)
        headers += _decision(metered.row.notes)
        if len(costs) == len(rows):
            headers += [
                ("x-messor-cost-usd", f"{to_usd(sum(costs)):.9f}"),
                ("x-messor-saved-usd", f"{to_usd(saved):.9f}"),
            ]
    exchange.send(reply.status, headers, reply.body or b"")


async def _stream(
    exchange: Exchange, response: aiohttp.ClientResponse, headers: Headers, tap: Tap | None
) -> None:
    try:
        exchange.status, writer = response.status, exchange.protocol.writer(response.status, headers)
        try:
            async for chunk in response.content.iter_any():
                # Each write is awaited, so a slow caller slows the provider down.
                await writer.write_bytes(b"".join(tap.feed(chunk)) if tap else chunk)
        except FAILURES:
            # An orderly end would pass a cut answer off as a whole one.
            writer.abort()
        else:
            if tap and (rest := tap.end()):
                await writer.write_bytes(rest)
    finally:
        if tap:
            tap.close()
        response.release()


def _returned(response: aiohttp.ClientResponse) -> Headers:
    return [
        (name, value)
        for name, value in response.headers.items()
        if name.lower() not in _NOT_RETURNED and value.isascii()
    ]


def _decision(notes: str) -> Headers:
    return [("x-messor-decision", notes[:1000].encode("unicode_escape").decode())] if notes else []


def _unreachable(error: BaseException) -> Problem:
    """The error's own text may hold a URL with a key in it."""
    return Problem(
        504 if isinstance(error, TimeoutError) else 502,
        "unavailable",
        f"the provider gave no answer ({type(error).__name__})",
    )
