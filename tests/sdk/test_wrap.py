import asyncio
import gc
import gzip
import json

import anthropic
import httpx2
import messor
import openai
import pytest
from calling import ask, finished
from genai_prices import extract_usage
from upstream import HANG, Reply, chat


def test_the_public_names():
    assert all(getattr(messor, name) for name in messor.__all__)
    assert {"wrap", "run", "BudgetExceeded"} <= set(dir(messor))


def test_the_same_type_comes_back_and_the_original_is_untouched(upstream, rows):
    original = upstream.openai(timeout=7, max_retries=4)
    wrapped = messor.wrap(messor.wrap(original))
    assert (type(wrapped), wrapped.timeout, wrapped.max_retries) == (openai.OpenAI, 7, 4)
    ask(wrapped), ask(original)
    del wrapped
    gc.collect()
    ask(original)
    assert len(rows()) == 1
    with pytest.raises(messor.InputError, match="not dict"):
        messor.wrap({})
    with pytest.raises(messor.InputError, match="'sometimes'"):
        messor.wrap(original, cache="sometimes")


def test_the_client_keeps_its_proxy_and_hooks(upstream, rows, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", upstream.url)
    seen = []
    http = openai.DefaultHttpxClient(event_hooks={"response": [seen.append]})
    ask(messor.wrap(upstream.openai(base_url="http://provider.invalid/v1", http_client=http)))
    assert (upstream.received[0].path, len(seen), len(rows())) == (
        "http://provider.invalid/v1/chat/completions",
        1,
        1,
    )


def test_gemini_sync_async_and_streamed(upstream, rows):
    original = upstream.gemini()
    client = messor.wrap(original)
    request = {"model": "gemini-2.5-flash", "contents": "Hi"}

    async def asynchronously():
        whole = await client.aio.models.generate_content(**request)
        return [whole.text] + [
            chunk.text async for chunk in await client.aio.models.generate_content_stream(**request)
        ]

    original.models.generate_content(**request)
    del original
    gc.collect()
    texts = [
        client.models.generate_content(**request).text,
        *(chunk.text for chunk in client.models.generate_content_stream(**request)),
    ]
    texts += [
        client.chats.create(model="gemini-2.5-flash").send_message("Hi").text,
        *asyncio.run(asynchronously()),
    ]
    assert texts == [f"answer {number}" for number in range(2, 7)]
    assert [(row.status, row.cost) for row in rows()] == [("ok", 550_000)] * 5


def test_a_stream_is_metered_without_showing_the_caller_a_chunk_it_did_not_ask_for(upstream, rows):
    chunks = list(ask(messor.wrap(upstream.openai()), stream=True))
    assert all(chunk.choices for chunk in chunks)
    assert (rows()[0].cost, rows()[0].estimated) == (1_800_000, False)


def test_a_stream_is_passed_on_as_it_arrives(upstream, rows):
    reply = chat({"stream": True})
    reply.event_delay = HANG
    upstream.script.append(reply)
    with ask(messor.wrap(upstream.openai()), stream=True) as stream:
        next(stream)
    assert rows()[0].status == "abandoned"


def test_a_compressed_answer_is_metered_and_cached(upstream, rows):
    upstream.script.append(
        Reply(gzip.compress(json.dumps(chat({}).body).encode()), headers={"content-encoding": "gzip"})
    )
    client = messor.wrap(upstream.openai())
    assert [ask(client, temperature=0).choices[0].message.content for _ in range(2)] == ["ok", "ok"]
    assert [row.cost for row in rows()] == [1_800_000, 0]


@pytest.mark.parametrize(
    "body",
    [b"{not json", b'{"model":"model-o","max_tokens":1,"max_tokens":9}', b'{"model":7}', b"[" * 100_000],
)
def test_an_unreadable_body_goes_out_untouched_unless_a_budget_applies(upstream, body):
    upstream.respond = lambda received: Reply({})
    client = messor.wrap(upstream.openai())
    client.post("/chat/completions", cast_to=object, content=body)
    with messor.run(budget_tokens=10**9), pytest.raises(messor.BudgetExceeded, match="cannot be bounded"):
        client.post("/chat/completions", cast_to=object, content=body)
    assert [received.raw for received in upstream.received] == [body]


def test_other_endpoints_pass_through(upstream, rows):
    upstream.respond = lambda received: Reply({"data": []})
    assert (list(messor.wrap(upstream.openai()).models.list()), rows()) == ([], [])


def test_recorded_exchanges_reach_the_caller_unchanged_with_the_right_usage(upstream, data, rows):
    with gzip.open(data / "wire/exchanges.jsonl.gz") as file:
        exchanges = [json.loads(line) for line in file]
    assert len(exchanges) == 60
    clients = {
        "openai": messor.wrap(upstream.openai(base_url=upstream.url), cache="off"),
        "anthropic": messor.wrap(upstream.anthropic(), cache="off"),
    }
    gemini = messor.wrap(upstream.gemini(), cache="off")
    for exchange in exchanges:
        body = exchange["response"].encode()
        upstream.script.append(
            Reply(body, exchange["status"], headers={"content-type": exchange["content_type"]})
        )
        if exchange["api"] == "gemini":
            response = gemini._api_client._httpx_client.post(
                upstream.url + exchange["url_path"], json=exchange["request"]
            )
        else:
            try:
                response = clients[exchange["api"].partition("-")[0]].post(
                    exchange["url_path"], cast_to=httpx2.Response, body=exchange["request"]
                )
            except (openai.APIStatusError, anthropic.APIStatusError) as error:
                response = error.response
        assert (response.status_code, response.content) == (exchange["status"], body), exchange["id"]
        row, expected = rows()[-1], usage_by_genai_prices(exchange)
        if expected is None:
            assert row.status == "failed", exchange["id"]
        else:
            assert (row.usage.prompt, row.usage.cache_read, row.usage.output, row.estimated) == (
                *expected,
                False,
            ), exchange["id"]


def usage_by_genai_prices(exchange):
    """Another project's reading of the last usage that the response reports."""
    is_stream = "event-stream" in exchange["content_type"]
    texts = [
        line[5:]
        for line in exchange["response"].splitlines()
        if line.startswith("data:") and "[DONE]" not in line
    ]
    documents = [json.loads(text) for text in (texts if is_stream else [exchange["response"]])]
    name, usage = "usageMetadata" if exchange["api"] == "gemini" else "usage", {}
    for document in documents:
        later = (document.get("message") or document.get("response") or document).get(name) or {}
        usage = usage | later if exchange["api"] == "anthropic-messages" else later or usage
    if not usage:
        return None
    provider, flavor = {"gemini": ("google", "default"), "anthropic-messages": ("anthropic", "default")}.get(
        exchange["api"], ("openai", exchange["api"][7:])
    )
    left_out = [step for step in usage.pop("iterations", ()) if step["type"] != "message"]
    counts = [
        extract_usage({name: part}, provider_id=provider, api_flavor=flavor).usage
        for part in (usage, *left_out)
    ]
    return tuple(
        sum(getattr(count, field) or 0 for count in counts)
        for field in ("input_tokens", "cache_read_tokens", "output_tokens")
    )


def test_importing_loads_nothing_and_working_needs_no_network(python):
    script = """
import sys
opened = []
sys.addaudithook(lambda name, arguments: name.startswith("socket.") and name != "socket.__new__" and opened.append(name))
before = set(sys.modules)
import messor
assert set(sys.modules) - before == {"messor"}
from messor import _core, state
from messor.spend.catalogue import Catalogue
assert Catalogue(state.load()[0], {}).listing("https://api.openai.com", "gpt-4o", 1.8e9).rates().input == 2_500_000
assert _core.count_tokens("hello world") == 2
assert opened == [], opened
"""
    finished(python(script))


def test_a_deleted_working_folder_is_no_obstacle(upstream, tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    assert ask(messor.wrap(upstream.openai())).choices
