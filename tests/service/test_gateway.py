import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import messor
import openai
import pytest
from calling import ask, ask_claude
from google import genai
from serving import CHAT, gpt, leave, until
from upstream import HANG, Reply, chat, messages


def test_a_base_url_is_all_that_any_sdk_needs(serve, upstream, rows, tmp_path):
    service = serve()
    claude = anthropic.Anthropic(
        api_key="key-red",
        base_url=service.url,
        default_headers={"x-claude-code-session-id": "s1", "anthropic-beta": "new"},
    )
    gemini = genai.Client(api_key="key-red", http_options={"base_url": service.url})
    for stream in (False, True):
        list(ask(gpt(service), stream=stream))
        list(gpt(service).responses.create(model="model-o", input="Hi", stream=stream))
        list(ask_claude(claude, stream=stream, extra_query={"beta": "true"}, extra_body={"unknown": 1}))
        list(
            (gemini.models.generate_content_stream if stream else gemini.models.generate_content)(
                model="model-o", contents="Hi"
            )
        )
    until(lambda: len(rows()) == 8)
    assert [(row.cost, row.estimated, row.run) for row in rows()] == [
        (1_800_000, False, ""),
        (1_800_000, False, ""),
        (3_000_000, False, "s1"),
        (1_800_000, False, ""),
    ] * 2
    sent = upstream.received[2]
    assert (
        sent.path,
        sent.headers["anthropic-beta"],
        sent.json["unknown"],
        "key-red" in str(sent.headers),
    ) == ("/v1/messages?beta=true", "new", 1, True)
    upstream.script.append(Reply(b'{"error": "as it was"}', 400))
    assert (
        httpx2.post(f"{service.url}/v1/messages/count_tokens", json={}).content == b'{"error": "as it was"}'
    )
    log, metrics = (tmp_path / "service.log").read_text(), httpx2.get(f"{service.url}/metrics").text
    assert [json.loads(line)["event"] for line in log.splitlines()] == ["call"] * 8
    assert (
        "river" in log,
        "key-red" in log,
        'messor_calls_total{model="model-a",status="ok"} 2.0' in metrics,
    ) == (False, False, True)


def test_headers_name_the_run_and_give_the_cost_and_an_outcome_teaches(serve, upstream, cli):
    service = serve()
    create = gpt(
        service, x_messor_run="job", x_messor_tool="search", x_messor_budget_usd="0.004"
    ).chat.completions.with_raw_response.create
    miss, hit = (create(**CHAT, temperature=0, max_tokens=100).headers for _ in range(2))
    assert (
        miss["x-messor-cost-usd"],
        hit["x-messor-cost-usd"],
        hit["x-messor-saved-usd"],
        hit["x-messor-cache"],
    ) == ("0.001800000", "0.000000000", "0.001800000", "hit")
    assert "from the cache" in hit["x-messor-decision"]
    assert httpx2.post(f"{service.url}/messor/outcomes", json={"run": "job", "score": False}).json()[
        "learned"
    ]
    assert create(**CHAT, temperature=0, max_tokens=100).headers["x-messor-cache"] == "miss"
    with pytest.raises(anthropic.RateLimitError, match="billing_error") as refusal:
        ask_claude(
            anthropic.Anthropic(api_key="k", base_url=service.url, default_headers={"x-messor-run": "job"})
        )
    assert refusal.value.response.headers["x-should-retry"] == "false"
    assert (
        cli("report", "--by", "tool", "--json").items()
        >= {"calls": 3, "refused": 1, "runs_judged": 1}.items()
    )


def test_each_key_has_its_own_budget_models_and_cache(serve, upstream, cli, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-service")
    assert "needs keys" in cli("serve", "--host", "0.0.0.0", status=2)
    red, blue = (
        cli("keys", "add", "red", "--usd", "0.002", "--models", "model-o").strip(),
        cli("keys", "add", "blue", "--admin").strip(),
    )
    service = serve("--require-keys")
    for key in (red, blue, red, blue):
        ask(gpt(service, key), temperature=0, max_tokens=100)
    ask(gpt(service, "own-key", x_messor_key=blue))
    assert [received.headers["authorization"] for received in upstream.received] == [
        "Bearer key-of-the-service"
    ] * 2 + ["Bearer own-key"]
    assert "msr_" not in str(upstream.received)
    refusals = {
        openai.RateLimitError: lambda: ask(gpt(service, red), max_tokens=100),
        openai.PermissionDeniedError: lambda: ask(gpt(service, red), model="gpt-4o"),
        openai.AuthenticationError: lambda: ask(gpt(service)),
    }
    for error, call in refusals.items():
        with pytest.raises(error):
            call()
    with pytest.raises(openai.PermissionDeniedError, match="cannot be metered"):
        gpt(service, blue).images.generate(prompt="A river")
    assert [
        httpx2.get(f"{service.url}/metrics", headers={"x-messor-key": key}).status_code
        for key in ("", red, blue)
    ] == [401, 403, 200]
    cli("keys", "revoke", "blue")
    with pytest.raises(openai.AuthenticationError):
        ask(gpt(service, blue))
    assert [key["name"] for key in cli("keys", "list", "--json")] == ["red"]
    assert not any(red.encode() in path.read_bytes() for path in home.glob("*.db*"))
    assert len(upstream.received) == 3


def test_web_pages_and_bad_bodies_are_refused_in_the_apis_own_shape(serve, upstream):
    url = serve().url
    for headers in (
        {"origin": "https://example.com"},
        {"origin": "null"},
        {"host": "rebound.example"},
        {"sec-fetch-site": "cross-site"},
    ):
        assert httpx2.post(f"{url}/v1/chat/completions", json=CHAT, headers=headers).status_code == 403
        assert httpx2.get(f"{url}/v1/feed", headers=headers).status_code == 403
    shapes = {
        "/v1/chat/completions": "param",
        "/v1/messages": "type",
        "/v1beta/models/m:generateContent": "status",
    }
    for path, field in shapes.items():
        for body in (b"{oops", b'{"a":' + b"[" * 100_000):
            response = httpx2.post(url + path, content=body)
            assert (response.status_code, field in response.json()["error"]) == (400, True)
    assert httpx2.post(f"{url}/v1/chat%2F%2Fcompletions", json=CHAT).status_code == 400
    assert (
        httpx2.post(
            f"{url}/v1/chat/completions",
            json=CHAT,
            headers={"x-messor-run": "a", "x-messor-budget-usd": "nan"},
        ).status_code
        == 400
    )
    with (
        socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as slow,
        socket.create_connection(slow.getpeername()) as huge,
    ):
        head = b"POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n{"
        slow.sendall(head % 100), huge.sendall(head % 10**10)
        assert b" 413 " in huge.recv(100)
        assert httpx2.get(f"{url}/readyz").status_code == 200
    assert upstream.received == []


def test_a_caller_who_leaves_cancels_the_call_and_a_cut_stream_stays_cut(serve, upstream, rows):
    service = serve()
    endless = messages({"model": "model-a", "stream": True}, "|".join(["word"] * 5000))
    endless.event_delay = 0.02
    upstream.script.extend(
        [
            endless,
            Reply({}, delay=HANG),
            Reply([chat({"stream": True}).body[0], None], event_delay=0.1),
            Reply(b"", headers={"content-length": 99, "connection": "close"}),
        ]
    )
    with ask_claude(anthropic.Anthropic(api_key="k", base_url=service.url), stream=True) as stream:
        next(stream)
    assert upstream.disconnected.wait(60)
    leave(service, upstream)
    until(lambda: len(rows()) == 2)
    with pytest.raises(httpx2.RemoteProtocolError):
        httpx2.post(f"{service.url}/v1/chat/completions", json=CHAT | {"stream": True})
    assert httpx2.post(f"{service.url}/v1/chat/completions", json=CHAT).status_code == 502
    assert [row.status for row in rows()] == ["abandoned"] * 4


def test_a_stop_lets_calls_finish_and_spans_are_exported(serve, upstream, monkeypatch, cli):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", upstream.url)
    service = serve("--otel")
    assert "cannot listen" in cli("serve", "--port", service.url.rpartition(":")[2], status=2)
    assert "/v1/search" in httpx2.get(f"{service.url}/openapi.json").json()["paths"]
    upstream.respond = lambda received: Reply(b"")
    upstream.script.append(Reply(chat(CHAT).body, delay=0.5))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(ask, gpt(service))
        until(lambda: upstream.received)
        service.send_signal(signal.SIGTERM)
        assert answer.result().choices[0].message.content == "ok"
    assert service.wait(60) == 0
    assert (upstream.received[-1].path, b"gen_ai.usage.input_tokens" in upstream.received[-1].raw) == (
        "/v1/traces",
        True,
    )


def test_a_caller_whose_own_key_is_in_the_query_is_not_given_the_services(serve, upstream, cli, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "key-of-the-service")
    headers = {"x-messor-key": cli("keys", "add", "red").strip()}
    url = f"{serve().url}/v1beta/models/model-o:generateContent"
    for query in ("?key=own-key", ""):
        httpx2.post(url + query, headers=headers, json={"contents": [{"parts": [{"text": "Hi"}]}]})
    assert ["key-of-the-service" in str(received) for received in upstream.received] == [False, True]


def test_a_models_own_key_must_name_its_server(serve, upstream, home, monkeypatch):
    monkeypatch.setenv("POOL_KEY", "key-of-the-pool")
    home.mkdir(mode=0o700)
    settings = '[pools.auto]\nmodels = ["gpt-4o"]\n[models.gpt-4o]\napi_key_env = "POOL_KEY"\n'
    (home / "messor.toml").write_text(settings)
    with pytest.raises(AssertionError, match="needs a base_url"):
        serve()
    (home / "messor.toml").write_text(f'{settings}base_url = "{upstream.url}/v1"\n')
    ask(gpt(serve()), model="messor/auto")
    assert upstream.received[0].headers["authorization"] == "Bearer key-of-the-pool"


def test_two_gateways_share_budgets_answers_and_trails(valkey, serve, upstream):
    one, other = serve(), serve()
    for node in (one, other):
        ask(gpt(node, x_messor_run="job", x_messor_budget_usd="0.002"), temperature=0, max_tokens=100)
    with pytest.raises(openai.RateLimitError):
        ask(gpt(other, x_messor_run="job"), max_tokens=100)
    trail = messor.Trails(one.url).publish("KeyError: 'build_dir'", "Configure first")
    one.kill()
    assert (len(upstream.received), messor.Trails(other.url).search("KeyError: 'build_dir'")[0].id) == (
        1,
        trail.id,
    )


def test_a_header_that_is_not_text_does_no_harm(serve):
    response = httpx2.post(
        f"{serve().url}/v1/chat/completions",
        json=CHAT,
        headers=[(b"x-title", b"caf\xe9"), (b"x-messor-run", "café".encode())],
    )
    assert response.status_code == 200


def test_a_slow_caller_slows_the_provider_and_nobody_else(serve, upstream, rows):
    url, padding = f"{serve().url}/v1/chat/completions", f": {'x' * (1 << 18)}\n\n"
    upstream.script.append(Reply([padding] * 400 + chat({"stream": True}).body))
    with httpx2.stream("POST", url, json=CHAT | {"stream": True}) as slow:
        chunks = slow.iter_raw()
        size = len(next(chunks))
        time.sleep(1.5)
        assert httpx2.post(url, json=CHAT).status_code == 200
        assert len(rows()) == 1
        assert size + sum(map(len, chunks)) > 400 * len(padding)
    until(lambda: len(rows()) == 2)


def test_the_dashboards_figures_come_from_a_shared_store(valkey, serve):
    one, other = serve(), serve()
    ask(gpt(one, x_messor_run="job"))
    messor.Trails(one.url).publish("KeyError: 'build_dir'", "Configure first")
    spend, calls, trails = (
        httpx2.get(f"{other.url}/messor/{view}").json() for view in ("spend", "calls?run=job", "trails")
    )
    assert (spend["total"]["cost_usd"], calls["count"], trails["count"]) == (0.0018, 1, 1)


def test_a_query_reaches_its_own_provider_whole(serve, upstream, cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-service")
    key, url = cli("keys", "add", "red").strip(), serve().url
    upstream.respond = lambda received: Reply({})
    httpx2.get(f"{url}/v1/models?a=1&a=2&b=", headers={"x-messor-key": key})
    assert upstream.received[0].path == "/v1/models?a=1&a=2&b="
    assert "status" in httpx2.get(f"{url}/v1/models?key=msr_unknown").json()["error"]


def test_metrics_agree_with_the_ledger_on_calls_that_end_badly(serve, upstream, rows):
    service = serve()
    upstream.script.append(Reply({}, delay=HANG))
    agents = {"x-claude-code-parent-agent-id": "lead", "x-claude-code-agent-id": "scout"}
    leave(service, upstream, agents)
    until(rows)
    with pytest.raises(openai.RateLimitError):
        ask(gpt(service, x_messor_run="job", x_messor_budget_usd="0"))
    metrics, abandoned = httpx2.get(f"{service.url}/metrics").text, rows()[0]
    assert f'messor_cost_usd_total{{model="model-o"}} {abandoned.cost / 1e9}' in metrics
    assert f"messor_call_seconds_sum {abandoned.latency_us / 1e6}" in metrics and 'le="+Inf"} 1.0' in metrics
    assert ('status="refused"} 1.0' in metrics, abandoned.tool) == (True, "lead/scout")
