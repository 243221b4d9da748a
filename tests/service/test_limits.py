"""Limits that would take too long to reach are lowered, so these run the service in this process."""

import asyncio

import httpx2
import pytest
from calling import HELLO
from messor.service import http, runs, server
from messor.service.app import App


@pytest.fixture
def in_service(upstream, monkeypatch):
    monkeypatch.setenv("MESSOR_OPENAI_URL", upstream.url)

    async def serve(visit):
        async with server.serving(App(quiet=True), "127.0.0.1", 0) as url:
            return await visit(httpx2.URL(url))

    return lambda visit: server.run(serve(visit))


@pytest.mark.parametrize("length", [b"content-length: 100", b"transfer-encoding: chunked"])
def test_a_body_that_never_ends_times_out(in_service, monkeypatch, length):
    monkeypatch.setattr(http, "BODY_SECONDS", 0.1)

    async def stall(url):
        reader, writer = await asyncio.open_connection(url.host, url.port)
        writer.write(b"POST /v1/search HTTP/1.1\r\nhost: localhost\r\n%s\r\n\r\n1\r\n{\r\n" % length)
        return await reader.readline()

    assert b" 408 " in in_service(stall)


def test_a_body_of_unstated_length_is_read_up_to_the_limit(in_service):
    async def chunks(padding):
        yield b'{"query": "KeyError: 1"'
        yield b" " * padding + b"}"

    async def post(url):
        async with httpx2.AsyncClient(base_url=url) as client:
            return [
                (await client.post("/v1/search", content=chunks(size))).status_code for size in (1, 70_000)
            ]

    assert in_service(post) == [200, 413]


def test_quiet_runs_are_forgotten_and_keep_their_budgets(in_service, monkeypatch):
    monkeypatch.setattr(runs, "MAX_REMEMBERED_CALLS", 12)
    chat = {"model": "model-o", "messages": HELLO, "max_tokens": 100}

    async def call_in_turn(url):
        async with httpx2.AsyncClient(base_url=url) as client:

            async def call(run, **headers):
                response = await client.post(
                    "/v1/chat/completions", json=chat, headers={"x-messor-run": run} | headers
                )
                return response.status_code

            statuses = [await call(run, **{"x-messor-budget-usd": "0.002"}) for run in "abc"]
            outcomes = [await client.post("/messor/outcomes", json={"run": run, "score": 1}) for run in "abc"]
            return [*statuses, await call("a")], [outcome.json()["learned"] for outcome in outcomes]

    assert in_service(call_in_turn) == ([200, 200, 200, 429], [False, True, True])
