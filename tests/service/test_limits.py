"""Limits that would take too long to reach are lowered, so these run the service in this process."""

import socket
import sys

import httpx2
import pytest
from calling import HELLO
from messor.service import gateway, http, runs, server
from messor.service.app import App
from serving import CHAT


@pytest.fixture
def client(upstream, monkeypatch):
    monkeypatch.setenv("MESSOR_OPENAI_URL", upstream.url)
    with server.serving(App(quiet=True), "127.0.0.1", 0) as url, httpx2.Client(base_url=url) as client:
        yield client


@pytest.mark.parametrize("length", [b"content-length: 100", b"transfer-encoding: chunked"])
def test_a_body_that_never_ends_times_out(client, monkeypatch, length):
    monkeypatch.setattr(http, "BODY_SECONDS", 0.1)
    with socket.create_connection((client.base_url.host, client.base_url.port)) as stalled:
        stalled.sendall(b"POST /v1/search HTTP/1.1\r\nhost: localhost\r\n%s\r\n\r\n1\r\n{\r\n" % length)
        assert b" 408 " in stalled.recv(100)


def test_a_body_of_unstated_length_is_read_up_to_the_limit(client):
    def post(padding):
        return client.post("/v1/search", content=iter([b'{"query": "KeyError: 1"', b" " * padding + b"}"]))

    assert [post(padding).status_code for padding in (1, 70_000, 20 << 20, 1)] == [200, 413, 413, 200]


def test_an_answer_past_the_limit_is_refused_and_booked(client, monkeypatch, rows):
    monkeypatch.setattr(gateway, "MAX_ANSWER_BYTES", 10)
    response = client.post("/v1/chat/completions", json=CHAT)
    assert (response.status_code, "larger than 10 bytes" in response.text) == (502, True)
    assert [row.status for row in rows()] == ["abandoned"]


def test_only_metrics_need_the_extra(client, monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    monkeypatch.delitem(sys.modules, "messor.service.prometheus", raising=False)
    assert client.post("/v1/chat/completions", json=CHAT).status_code == 200
    assert "messor[serve]" in client.get("/metrics").json()["error"]["message"]


def test_quiet_runs_are_forgotten_and_keep_their_budgets(client, monkeypatch):
    monkeypatch.setattr(runs, "MAX_REMEMBERED_CALLS", 12)
    chat = {"model": "model-o", "messages": HELLO, "max_tokens": 100}

    def call(run, **headers):
        return client.post(
            "/v1/chat/completions", json=chat, headers={"x-messor-run": run} | headers
        ).status_code

    statuses = [call(run, **{"x-messor-budget-usd": "0.002"}) for run in "abc"]
    outcomes = [client.post("/messor/outcomes", json={"run": run, "score": 1}) for run in "abc"]
    assert [*statuses, call("a")] == [200, 200, 200, 429]
    assert [outcome.json()["learned"] for outcome in outcomes] == [False, True, True]
