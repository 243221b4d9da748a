"""Moves bytes between the pipeline and a client's own transport."""

import asyncio
import math
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any

import anyio
import httpx2

from messor.calls.apis import recognise
from messor.calls.pipeline import Pipeline
from messor.calls.steps import Answer, Compute, Reply, Send, Step, Wait, drive, drive_blocking
from messor.calls.stream import Tap
from messor.errors import MessorError
from messor.runs.scope import CURRENT

_NOT_SENT = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.PoolTimeout,
    httpx2.ProxyError,
    httpx2.UnsupportedProtocol,
    httpx2.LocalProtocolError,
)
_BODY_HEADERS = (b"content-length", b"content-encoding", b"transfer-encoding")
# A blocking call on an event loop keeps the calls that it waits for from ending.
_BLOCKING_A_LOOP_SECONDS = 2
Translate = Callable[[MessorError], Exception]


class _Driver:
    def __init__(self, inner: Any, pipeline: Pipeline, translate: Translate) -> None:
        self.inner = inner
        self._pipeline = pipeline
        self._translate = translate

    def _admit_unmetered(self, method: str, url: str) -> None:
        try:
            self._pipeline.admit_unmetered(method, url, CURRENT.get())
        except MessorError as error:
            raise self._translate(error) from None


class Transport(_Driver, httpx2.BaseTransport):
    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        url = str(request.url)
        if request.method != "POST" or not (endpoint := recognise(url)):
            self._admit_unmetered(request.method, url)
            response: httpx2.Response = self.inner.handle_request(request)
            return response
        own = Send(url, request.headers.raw, request.read())
        patience = min(_patience(request), _BLOCKING_A_LOOP_SECONDS if _is_on_event_loop() else math.inf)
        steps = self._pipeline.handle(
            endpoint, url, own.headers, own.body, CURRENT.get(), threading.get_ident, patience
        )
        try:
            answer = drive_blocking(steps, lambda step: self._send(_outgoing(request, own, step)))
        except MessorError as error:
            raise self._translate(error) from None
        return _response(answer)

    def _send(self, request: httpx2.Request) -> Reply:
        try:
            response = self.inner.handle_request(request)
            reply = Reply.begun(response.status_code, response.headers.get("content-type", ""), response)
            if reply.body is not None:
                try:
                    reply.body = response.read()
                finally:
                    response.close()
        except Exception as error:
            return Reply(error=error, was_sent=not isinstance(error, _NOT_SENT))
        return reply

    def close(self) -> None:
        self.inner.close()


class AsyncTransport(_Driver, httpx2.AsyncBaseTransport):
    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = str(request.url)
        if request.method != "POST" or not (endpoint := recognise(url)):
            self._admit_unmetered(request.method, url)
            response: httpx2.Response = await self.inner.handle_async_request(request)
            return response
        own = Send(url, request.headers.raw, await request.aread())
        steps = self._pipeline.handle(
            endpoint, url, own.headers, own.body, CURRENT.get(), _current_task, _patience(request)
        )
        try:
            answer = await drive(steps, partial(self._perform, request, own))
        except MessorError as error:
            raise self._translate(error) from None
        return _response(answer)

    async def _perform(self, request: httpx2.Request, own: Send, step: Step) -> object:
        if isinstance(step, Send):
            return await self._send(_outgoing(request, own, step))
        if isinstance(step, Wait):
            await anyio.sleep(step.seconds)
        return await anyio.to_thread.run_sync(step.work) if isinstance(step, Compute) else None

    async def _send(self, request: httpx2.Request) -> Reply:
        try:
            response = await self.inner.handle_async_request(request)
            reply = Reply.begun(response.status_code, response.headers.get("content-type", ""), response)
            if reply.body is not None:
                try:
                    reply.body = await response.aread()
                finally:
                    await response.aclose()
        except Exception as error:
            return Reply(error=error, was_sent=not isinstance(error, _NOT_SENT))
        return reply

    async def aclose(self) -> None:
        await self.inner.aclose()


class _Stream(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, tap: Tap) -> None:
        self._response, self._tap = response, tap
        tap.bequeath()

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._response.iter_bytes():
                yield from self._tap.feed(chunk)
            yield self._tap.end()
        finally:
            self.close()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._response.aiter_bytes():
                for events in self._tap.feed(chunk):
                    yield events
            yield self._tap.end()
        finally:
            await self.aclose()

    def close(self) -> None:
        try:
            self._tap.close()
        finally:
            self._response.close()

    async def aclose(self) -> None:
        try:
            self._tap.close()
        finally:
            await self._response.aclose()


def _patience(request: httpx2.Request) -> float:
    """Waiting for other calls is like waiting for a connection, so the same timeout bounds it."""
    seconds: float | None = request.extensions.get("timeout", {}).get("pool")
    return math.inf if seconds is None else seconds


def _is_on_event_loop() -> bool:
    return asyncio._get_running_loop() is not None


def _current_task() -> int:
    return anyio.get_current_task().id


def _outgoing(request: httpx2.Request, own: Send, step: Send) -> httpx2.Request:
    if step == own:
        return request
    headers = [header for header in step.headers if header[0].lower() not in (*_BODY_HEADERS, b"host")]
    url = request.url if step.url == own.url else step.url
    return httpx2.Request("POST", url, headers=headers, content=step.body, extensions=request.extensions)


def _response(answer: Answer) -> httpx2.Response:
    reply = answer.reply
    if reply.error:
        raise reply.error
    if reply.response is None:
        headers = {"content-type": reply.content_type, "x-messor-cache": "hit"}
        return httpx2.Response(reply.status, headers=headers, stream=httpx2.ByteStream(reply.body or b""))
    response: httpx2.Response = reply.response
    if answer.tap is None:
        return response
    kept = [header for header in response.headers.raw if header[0].lower() not in _BODY_HEADERS]
    return httpx2.Response(
        reply.status, headers=kept, stream=_Stream(response, answer.tap), extensions=response.extensions
    )
