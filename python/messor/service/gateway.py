"""Moves bytes between a caller, the pipeline and a provider."""

import re
from collections.abc import Awaitable
from functools import partial

from messor._core import HttpClient, HttpReply, NotSent, in_thread, next_turn, sleep
from messor.calls.apis import recognise
from messor.calls.engine import Engine
from messor.calls.pipeline import Pipeline
from messor.calls.steps import Answer, Compute, Reply, Send, Step, Wait, drive
from messor.calls.stream import Tap
from messor.errors import InputError
from messor.service.headers import decision, forwarded, receipt, returned
from messor.service.http import Exchange, Headers, Problem
from messor.service.runs import Runs
from messor.service.upstreams import Upstream

MAX_BODY_BYTES = 128 << 20
MAX_ANSWER_BYTES = 256 << 20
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
        self._client = HttpClient()

    async def serve(self, exchange: Exchange, provider: str) -> None:
        method, upstream = exchange.method, self._upstreams[provider]
        headers, query, on_our_key = forwarded(exchange, upstream)
        url = upstream.url(exchange.path, query)
        endpoint = recognise(url) if method == "POST" else None
        if endpoint is None and on_our_key and not _FREE_ENDPOINTS.fullmatch(f"{method} {exchange.path}"):
            raise Problem(
                403, "forbidden", "this endpoint cannot be metered, so a Messor key does not open it"
            )
        if exchange.headers.get("content-encoding", "identity") != "identity":
            raise Problem(415, "invalid_request", "compressed request bodies are not taken")
        body = await exchange.body(MAX_BODY_BYTES)
        pipeline, scope = self._pipeline(exchange), self._runs.scope_of(exchange)
        if endpoint is None:
            pipeline.admit_unmetered(method, url, scope)
            return await self._pass_through(exchange, method, url, headers, body)
        steps = pipeline.handle(endpoint, url, headers, body, scope, object)
        answer = await drive(steps, partial(self._perform, exchange))
        if answer.tap:
            response, notes = answer.reply.response, decision(answer.tap.notes)
            await _stream(exchange, response, [*returned(response), _MISS, *notes], answer.tap)
        elif not exchange.status:
            _send_whole(exchange, answer)

    def _perform(self, exchange: Exchange, step: Step) -> Awaitable[object]:
        if isinstance(step, Send):
            return self._send(step)
        if isinstance(step, Wait):
            return sleep(step.seconds)
        if isinstance(step, Compute):
            return in_thread(step.work)
        # The answer goes out before the pipeline stores it.
        _send_whole(exchange, step)
        return next_turn()

    async def _send(self, step: Send) -> Reply:
        try:
            response = await self._client.open("POST", step.url, step.headers, step.body)
            reply = Reply.begun(response.status, response.content_type, response)
            if reply.body is not None:
                reply.body = await response.read(MAX_ANSWER_BYTES)
        except OSError as error:
            return Reply(error=error, was_sent=not isinstance(error, NotSent))
        return reply

    def _pipeline(self, exchange: Exchange) -> Pipeline:
        cache = (exchange.key and exchange.key.cache) or exchange.headers.get("x-messor-cache")
        if cache not in self._pipelines:
            self._pipelines[cache] = Pipeline(self._engine, cache, passes_unread=False)
        return self._pipelines[cache]

    async def _pass_through(
        self, exchange: Exchange, method: str, url: str, headers: list[tuple[bytes, bytes]], body: bytes
    ) -> None:
        try:
            response = await self._client.open(method, url, headers, body)
        except OSError as error:
            raise _unreachable(error) from None
        await _stream(exchange, response, returned(response), None)


def _send_whole(exchange: Exchange, answer: Answer) -> None:
    reply = answer.reply
    if reply.error:
        raise _unreachable(reply.error)
    headers = (
        [*returned(reply.response), _MISS] if reply.response else [("content-type", reply.content_type), _HIT]
    )
    exchange.send(
        reply.status, [*headers, *(receipt(answer.metered) if answer.metered else ())], reply.body or b""
    )


async def _stream(exchange: Exchange, response: HttpReply, headers: Headers, tap: Tap | None) -> None:
    try:
        exchange.send(response.status, headers, None)
        write = exchange.wire.write
        while (chunk := await response.chunk()) is not None:
            # Each write is awaited, so a slow caller slows the provider down.
            await write(b"".join(tap.feed(chunk)) if tap else chunk)
        if tap and (rest := tap.end()):
            await write(rest)
        await write(None)
    except OSError:
        # The provider cut the stream, and leaving it unended cuts the caller's too.
        pass
    finally:
        response.close()
        if tap:
            tap.close()


def _unreachable(error: Exception) -> Problem:
    status = 504 if isinstance(error, TimeoutError) else 502
    return Problem(status, "unavailable", f"the provider gave no answer ({error})")
