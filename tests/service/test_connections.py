"""What the service does with sockets, on the callers' side and on the providers'."""

import gzip
import json
import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
import trustme
from serving import CHAT, until
from upstream import HANG, Reply, chat

PATH = "/v1/chat/completions"


def connect(service):
    return socket.create_connection(("127.0.0.1", int(service.url.rpartition(":")[2])), timeout=60)


def post(body, *headers):
    lines = [f"POST {PATH} HTTP/1.1", "host: localhost", f"content-length: {len(body)}", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


@pytest.mark.parametrize("is_trusted", [True, False])
def test_a_provider_is_reached_over_tls_only_if_it_is_trusted(
    serve, upstream, rows, monkeypatch, tmp_path, is_trusted
):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    upstream.use_tls(context)
    (authority if is_trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "roots.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots.pem"))
    response = httpx2.post(f"{serve().url}{PATH}?key_of_the_caller", json=CHAT)
    if is_trusted:
        assert (response.status_code, rows()[0].cost) == (200, 1_800_000)
    else:
        assert (response.status_code, upstream.received, rows()[0].cost) == (502, [], 0)
        assert ("certificate" in response.text, "key_of_the_caller" in response.text) == (True, False)


def test_the_systems_proxy_is_used_beyond_loopback_only(serve, upstream, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", upstream.url)
    for provider in (upstream.url, "http://provider.invalid"):
        upstream.url = provider
        assert httpx2.post(serve().url + PATH, json=CHAT, trust_env=False).status_code == 200
    assert [received.path for received in upstream.received] == [PATH, f"http://provider.invalid{PATH}"]


def test_an_empty_post_states_its_length(serve, upstream):
    upstream.respond = lambda received: Reply({})
    httpx2.post(f"{serve().url}/v1/batches/one/cancel")
    assert upstream.received[0].headers["content-length"] == "0"


def test_a_stream_that_is_cut_at_once_still_begins_and_never_looks_whole(serve, upstream):
    service, body = serve(), json.dumps(CHAT | {"stream": True}).encode()
    upstream.respond = lambda received: Reply([None])
    for _ in range(10):
        with httpx2.stream("POST", service.url + PATH, content=body) as stream:
            assert stream.status_code == 200
            with pytest.raises(httpx2.RemoteProtocolError):
                stream.read()
    with connect(service) as caller, pytest.raises(ConnectionResetError):
        caller.sendall(post(body).replace(b"HTTP/1.1", b"HTTP/1.0") + body)
        while caller.recv(1000):
            pass


def test_a_second_signal_does_not_wait_for_calls(serve, upstream, tmp_path):
    service, body = serve(), json.dumps(CHAT).encode()
    upstream.script.append(Reply({}, delay=HANG))
    with connect(service) as caller:
        caller.sendall(post(body) + body)
        until(lambda: upstream.received)
        service.terminate()
        until(lambda: "stopping" in (tmp_path / "service.log").read_text())
        service.terminate()
        assert service.wait(20) == -signal.SIGTERM


def test_a_compressed_answer_is_metered_and_a_redirect_is_not_followed(serve, upstream, rows):
    url, whole = serve().url + PATH, chat(CHAT).body
    packed = Reply(gzip.compress(json.dumps(whole).encode()), headers={"content-encoding": "gzip"})
    upstream.script.extend([packed, Reply({}, 307, headers={"location": upstream.url + PATH})])
    assert (httpx2.post(url, json=CHAT).json(), rows()[0].cost) == (whole, 1_800_000)
    assert (httpx2.post(url, json=CHAT).status_code, len(upstream.received)) == (307, 2)


def test_a_refusal_reaches_a_caller_who_is_still_sending(serve):
    with httpx2.Client(base_url=serve().url, headers={"x-messor-key": "msr_unknown"}) as client:
        assert [client.post(PATH, content=bytes(20 << 20)).status_code for _ in range(3)] == [401] * 3


def test_a_caller_who_asks_first_is_told_to_continue(serve):
    body = json.dumps(CHAT).encode()
    with connect(serve()) as caller:
        caller.sendall(post(body, "expect: 100-continue"))
        assert caller.recv(100).startswith(b"HTTP/1.1 100 ")
        caller.sendall(body)
        assert caller.recv(100).startswith(b"HTTP/1.1 200 ")


def test_what_is_not_http_ends_only_its_own_connection(serve, tmp_path):
    service = serve()
    for nonsense in (
        b"\x16\x03\x01 hello\r\n\r\n",
        b"GET /%ff%00 HTTP/1.1\r\n\r\n",
        post(b"{}", "content-length: 3"),
    ):
        with connect(service) as caller:
            caller.sendall(nonsense)
            assert caller.recv(100).startswith(b"HTTP/1.1 4")
    with connect(service) as caller:
        caller.sendall(post(b"never sent"))
    assert httpx2.get(f"{service.url}/healthz").status_code == 200
    assert (tmp_path / "service.log").read_text() == ""


def test_a_stop_finishes_a_stream_and_waits_for_no_idle_connection(serve, upstream, rows):
    service, reply = serve(), chat({"stream": True})
    reply.event_delay = 0.2
    upstream.script.append(reply)
    with connect(service), connect(service) as halting, httpx2.Client(base_url=service.url) as idle:
        halting.sendall(b"GET /he")
        idle.get("/healthz")
        with httpx2.stream("POST", service.url + PATH, json=CHAT | {"stream": True}) as stream:
            service.send_signal(signal.SIGINT)
            assert stream.read().endswith(b"[DONE]\n\n")
        assert service.wait(20) == 0
    assert [row.status for row in rows()] == ["ok"]


def test_one_callers_unread_stream_does_not_cut_anothers_wait_short(serve, upstream, rows):
    url, padding = serve().url + PATH, f": {'x' * (1 << 18)}\n\n"
    upstream.script.extend(
        [Reply([padding] * 400 + chat({"stream": True}).body), Reply(chat(CHAT).body, delay=7)]
    )
    with httpx2.stream("POST", url, json=CHAT | {"stream": True}), ThreadPoolExecutor() as pool:
        twin = {"json": CHAT | {"temperature": 0}, "timeout": 60}
        first = pool.submit(httpx2.post, url, **twin)
        until(lambda: len(upstream.received) == 2)
        assert httpx2.post(url, **twin).headers["x-messor-cache"] == "hit"
        assert first.result().status_code == 200
