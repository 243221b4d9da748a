"""Moves bytes between a caller, the pipeline and a provider."""

import asyncio
import re
from functools import partial

import aiohttp

from messor.calls.apis import recognise
from messor.calls.engine import Engine
from messor.calls.pipeline import Pipeline
from messor.calls.steps import Answer, drive
from messor.calls.stream import Tap
from messor.errors import InputError
from messor.service.client import FAILURES, Client
from messor.service.headers import decision, forwarded, receipt, returned
from messor.service.http import Exchange, Headers, Problem
from messor.service.runs import Runs
from messor.service.upstreams import Upstream

MAX_BODY_BYTES = 128 << 20
_WATCH_AFTER_SECONDS = 0.05
_HIT, _MISS = ("x-messor-cache", "hit"), ("x-messor-cache", "miss")
_FREE_ENDPOINTS = re.compile(
    r"GET (?:/v1\w*)?/models(?:/[^/:]+)?|POST .*(?:/count_tokens|/input_tokens|:countTokens)"
)


class Gateway:
    def __init__(self, engine: Engine, runs: Runs) -> None:
        for name, model in engine.settings["models"].items():
            # A routed call goes to the provider whose API the caller speaks, and would take the key along.
            if model.get("api_key_env") and not model.get("base_url"):
                raise InputError(
                    f"model {name!r} needs a base_url beside its api_key_env, or its key could reach another provider"
                )
        self._engine, self._runs = engine, runs
        self._upstreams = {
            name: Upstream(name, engine.settings) for name in ("openai", "anthropic", "gemini")
        }
        self._pipelines: dict[str | None, Pipeline] = {}
        self.client = Client()

    async def serve(self, exchange: Exchange, provider: str) -> None:
        method, upstream = exchange.scope.method, self._upstreams[provider]
        headers, query, on_our_key = forwarded(exchange, upstream)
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
            if answer.tap:
                response, notes = answer.reply.response, decision(answer.tap.notes)
                await _stream(exchange, response, [*returned(response), _MISS, *notes], answer.tap)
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
        await _stream(exchange, response, returned(response), None)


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
        [*returned(reply.response), _MISS] if reply.response else [("content-type", reply.content_type), _HIT]
    )
    exchange.send(
        reply.status, headers + receipt(answer.metered) if answer.metered else headers, reply.body or b""
    )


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


def _unreachable(error: BaseException) -> Problem:
    """The error's own text may hold a URL with a key in it."""
    return Problem(
        504 if isinstance(error, TimeoutError) else 502,
        "unavailable",
        f"the provider gave no answer ({type(error).__name__})",
    )
