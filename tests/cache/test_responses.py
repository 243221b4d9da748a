import asyncio
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import anthropic
import httpx2
import messor
import openai
import pytest
from calling import HELLO, PLAIN_CLIENT, ask, ask_claude, finished, ours, tool
from messor import state
from messor.calls.engine import Engine
from messor.calls.pipeline import Pipeline
from messor.sdk.wrap import attach
from upstream import Reply, chat, event


def test_the_key_covers_all_that_can_change_the_answer(upstream):
    client = messor.wrap(upstream.openai())
    variants = [
        {},
        {"tools": [tool("a")]},
        {"tools": [tool("a")], "tool_choice": "none"},
        {"response_format": {"type": "text"}},
        {"seed": 1},
        {"reasoning_effort": "low"},
        {"extra_body": {"thinking": {"type": "enabled"}}},
        {"messages": [{"role": "system", "content": "Be brief"}, *HELLO]},
        {"extra_headers": {"anthropic-beta": "new"}},
        {"extra_body": {"never_heard_of": 1}},
    ]
    elsewhere = client.with_options(base_url=f"{upstream.url}/other/v1")

    def ask_all():
        answers = [ask(client, temperature=0, **variant) for variant in variants] + [
            ask(elsewhere, temperature=0)
        ]
        return [answer.choices[0].message.content for answer in answers]

    assert ask_all() == ask_all() == [f"answer {number}" for number in range(1, 12)]


def test_callers_do_not_share_entries(upstream):
    for key in ("key-red", "key-blue"):
        ask(messor.wrap(upstream.openai(api_key=key)), temperature=0)
        ask_claude(messor.wrap(upstream.anthropic(api_key=key), cache="replay"))
    assert len(upstream.received) == 4


def test_a_cache_key_that_the_agents_sdk_made_up_is_not_part_of_the_key(upstream):
    client = messor.wrap(upstream.openai())
    ask(client, temperature=0, prompt_cache_key="agents-sdk:run:1")
    ask(client, temperature=0, prompt_cache_key="agents-sdk:run:2", prompt_cache_retention="24h")
    assert [received.json["prompt_cache_key"] for received in upstream.received] == ["agents-sdk:run:1"]


@pytest.mark.parametrize("field", ["user", "safety_identifier", "prompt_cache_key", "metadata"])
def test_a_callers_own_users_do_not_share_entries(upstream, field):
    client = messor.wrap(upstream.openai())
    for user in ("red", "blue", "red"):
        ask(client, temperature=0, **{field: {"user": user} if field == "metadata" else user})
    assert len(upstream.received) == 2


def test_a_hit_does_not_extend_an_entrys_life(upstream, rows, monkeypatch):
    monkeypatch.setenv("MESSOR_CACHE_TTL_SECONDS", "60")
    start = now = time.time()
    client = attach(upstream.openai(), Pipeline(Engine(*state.load(), clock=lambda: now)))
    for now in (start, start + 40, start + 70):  # noqa: B007
        ask(client, temperature=0)
    assert [row.status for row in rows()] == ["ok", "cached", "ok"]
    assert len(upstream.received) == 2


def test_a_replayed_stream_is_complete(upstream):
    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}

    pieces = [{"type": "input_json_delta", "partial_json": piece} for piece in ('{"ci', 'ty": "Oslo"}')]
    usage = {"output_tokens": 40, "output_tokens_details": {"thinking_tokens": 25}}
    events = [
        {
            "type": "message_start",
            "message": {
                "id": "m",
                "role": "assistant",
                "model": "model-a",
                "content": [],
                "usage": {"input_tokens": 90, "output_tokens": 1},
            },
        },
        *block(
            0,
            {"type": "thinking", "thinking": "", "signature": ""},
            {"type": "thinking_delta", "thinking": "hm"},
            {"type": "signature_delta", "signature": "sig"},
        ),
        *block(1, {"type": "text", "text": ""}, {"type": "text_delta", "text": "Looking"}),
        *block(2, {"type": "tool_use", "id": "t1", "name": "weather", "input": {}}, *pieces),
        *block(3, {"type": "tool_use", "id": "t2", "name": "time", "input": {}}, *pieces),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage},
        {"type": "message_stop"},
    ]
    upstream.script.append(Reply([event(data, named=True) for data in events]))
    client, finals = messor.wrap(upstream.anthropic(), cache="replay"), []
    for _ in range(2):
        with messor.run(), client.messages.stream(model="model-a", max_tokens=99, messages=HELLO) as stream:
            finals.append(stream.get_final_message().to_dict())
    assert finals[0] == finals[1]
    assert (finals[1]["content"][0]["signature"], finals[1]["content"][3]["input"]) == (
        "sig",
        {"city": "Oslo"},
    )
    assert (finals[1]["usage"]["output_tokens"], len(upstream.received)) == (40, 1)


@pytest.mark.parametrize(
    ("stream", "first"),
    [
        (False, Reply({"error": {"message": "slow down"}}, 429)),
        (False, Reply({"error": {"message": "oops"}}, 500)),
        (False, Reply({"error": {"message": "oops"}})),
        (False, Reply(b"<html>")),
        (False, chat({}, finish="length")),
        (True, chat({"stream": True}, finish="length")),
        (True, Reply(chat({"stream": True}).body[:-1])),
        (True, Reply([*chat({"stream": True}).body[:1], None])),
    ],
)
def test_only_finished_answers_are_stored(upstream, stream, first):
    client = messor.wrap(upstream.openai())
    upstream.script.append(first)
    with suppress(openai.OpenAIError, httpx2.HTTPError, ValueError):
        list(ask(client, temperature=0, stream=stream))
    for _ in range(2):
        assert "answer 2" in str(list(ask(client, temperature=0, stream=stream)))
    assert len(upstream.received) == 2


def test_a_stream_that_the_caller_closes_early_is_not_stored(upstream):
    client = messor.wrap(upstream.openai())
    upstream.script.append(Reply(["".join(chat({"stream": True}).body)]))
    with ask(client, temperature=0, stream=True) as stream:
        next(stream)
    assert "answer 2" in str(list(ask(client, temperature=0, stream=True)))


def test_the_same_request_always_hits_and_a_hit_is_free(upstream, python, cli):
    tools = [tool(f"tool{number}") for number in range(5)]
    for _ in range(5):
        ask(messor.wrap(upstream.openai()), temperature=0, tools=tools)
    script = f"""
import sys, messor, openai
client = messor.wrap(openai.OpenAI(api_key="key-red", base_url=sys.argv[1] + "/v1"))
for _ in range(5):
    client.chat.completions.create(tools={tools}, temperature=0, messages={HELLO}, model="model-o")
"""
    finished(python(script, upstream.url))
    report = cli("report", "--json")
    assert (len(upstream.received), report["cache_hits"], report["cost_usd"], report["saved_usd"]) == (
        1,
        9,
        0.0018,
        0.0162,
    )
    assert (report["input_tokens"], report["output_tokens"]) == (1000, 100)


def test_a_hit_does_not_claim_the_discount_that_the_provider_would_have_given(upstream, rows):
    upstream.always(usage=(10_000, 0))
    client = messor.wrap(upstream.openai())
    ask(client, temperature=0), ask(client, temperature=0)
    assert [row.baseline for row in rows()] == [10_000_000, 2_500_000]


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 0.7},
        {"temperature": 0, "store": True},
        {"temperature": 0, "web_search_options": {}},
        {"temperature": 0, "tools": [{"type": "web_search"}]},
        {
            "seed": 1,
            "messages": [
                {
                    "role": "user",
                    "content": [{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}],
                }
            ],
        },
    ],
)
def test_answers_that_may_differ_are_not_reused(upstream, options):
    client = messor.wrap(upstream.openai())
    ask(client, **options), ask(client, **options)
    assert len(upstream.received) == 2


def test_replay_gives_the_nth_request_the_nth_answer_and_a_retry_is_not_counted(upstream):
    client = messor.wrap(upstream.openai(max_retries=1), cache="replay")
    upstream.script.append(Reply({}, 500, headers={"retry-after-ms": 1}))
    for _ in range(2):
        with messor.run("sampling") as run:
            assert [ask(client).choices[0].message.content for _ in range(3)] == [
                "answer 2",
                "answer 3",
                "answer 4",
            ]
    assert (run.receipt().cache_hits, run.receipt().cost_usd) == (3, 0)


def test_a_failed_outcome_evicts_what_the_run_used(upstream):
    client = messor.wrap(upstream.openai())
    for succeeded in (True, False, True):
        with messor.run() as outer:
            with messor.run("inner"):
                ask(client, temperature=0)
            outer.outcome(succeeded)
    assert len(upstream.received) == 2


def test_identical_calls_in_flight_go_upstream_once(upstream, python):
    upstream.always(delay=0.3)
    client = messor.wrap(upstream.openai())
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: ask(client, "threads", temperature=0), range(8)))

    async def in_tasks():
        client = messor.wrap(upstream.anthropic(anthropic.AsyncAnthropic))
        await asyncio.gather(*(ask_claude(client, extra_body={"temperature": 0}) for _ in range(8)))

    asyncio.run(in_tasks())
    upstream.always(delay=1.5)
    for process in [
        python(PLAIN_CLIENT + "post('processes', temperature=0)", upstream.url) for _ in range(3)
    ]:
        finished(process)
    assert len(upstream.received) == 3


def test_a_caller_does_not_wait_for_its_own_open_stream(upstream):
    client = messor.wrap(upstream.openai())
    streams = [ask(client, temperature=0, stream=True) for _ in range(2)]
    assert [len(list(stream)) for stream in streams] == [2, 2]


def test_embeddings_are_metered_and_cached(upstream, rows):
    client = messor.wrap(upstream.openai())
    vectors = [
        client.embeddings.create(model="text-embedding-3-small", input=["a"]).data[0].embedding
        for _ in range(2)
    ]
    assert vectors == [[0.5, 0.25]] * 2
    assert [(row.status, row.cost, row.baseline) for row in rows()] == [
        ("ok", 20_000, 20_000),
        ("cached", 0, 20_000),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_and_entries_are_bounded(python, cli, monkeypatch):
    monkeypatch.setenv("MESSOR_CACHE_MAX_ENTRIES", "100")
    script = (
        PLAIN_CLIENT
        + """
import re
answer = {"content": [], "stop_reason": "end_turn", "usage": {"input_tokens": 900, "output_tokens": 1}}
http._transport.inner = httpx2.MockTransport(lambda request: httpx2.Response(200, json=answer))
for number in range(20_000):
    post(f"{number} " * 700, temperature=0)
    if number in (9_999, 19_999):
        # getrusage would give the far higher peak of pytest, which a child inherits.
        print(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])
"""
    )
    halfway, end = map(int, finished(python(script, "http://127.0.0.1")).split())
    assert end < halfway * 1.05
    assert cli("cache", "stats", "--json")["entries"] == 100


def test_the_size_limit_holds_and_clearing_leaves_no_text(upstream, cli, home, monkeypatch):
    monkeypatch.setenv("MESSOR_CACHE_MAX_MB", "0.01")
    upstream.always(text="secret " * 300)
    client = messor.wrap(upstream.openai())
    for number in range(12):
        ask(client, f"question {number}", temperature=0)
    stats = cli("cache", "stats", "--json")
    assert 5000 < stats["bytes"] <= 10_000
    assert cli("cache", "prune", "--json") == {"removed": 0}
    assert cli("cache", "clear", "--json") == {"removed": stats["entries"]}
    assert not any(b"secret" in path.read_bytes() for path in Path(home).rglob("*") if path.is_file())


def test_stats_count_hits_and_import_nothing_heavy(upstream, cli, python):
    client = messor.wrap(upstream.openai())
    for temperature in (0, 0, 0, 1):
        ask(client, temperature=temperature)
    stats = cli("cache", "stats", "--json")
    assert (stats["entries"], stats["hits"], stats["calls"]) == (1, 2, 4)
    assert stats["saved_usd"] == cli("report", "--json")["saved_usd"] > 0
    script = "import sys; old = set(sys.modules); from messor.cli import main; main(['cache', 'stats']); print(*set(sys.modules) - old)"
    output = finished(python(script))
    assert "Hits: 2 of 4 calls" in output
    assert not {"argparse", "msgspec", "re", "typing"} & set(output.split())


def test_a_corrupt_cache_is_replaced_with_one_warning(upstream, home):
    home.mkdir()
    (home / "cache.db").write_bytes(b"not a database" * 500)
    client = messor.wrap(upstream.openai())
    with pytest.warns(messor.MessorWarning, match="cache.db") as warnings:
        ask(client, temperature=0), ask(client, temperature=0)
    assert (len(ours(warnings)), len(upstream.received)) == (1, 1)


def test_twins_do_not_take_turns_when_their_answer_cannot_be_stored(upstream):
    client, together = messor.wrap(upstream.openai()), threading.Barrier(4, timeout=20)
    upstream.script.append(lambda received: replace(chat(received.json, finish="length"), delay=0.3))
    upstream.respond = lambda received: (together.wait(), chat(received.json, finish="length"))[1]
    with ThreadPoolExecutor(5) as pool:
        answers = list(pool.map(lambda _: ask(client, temperature=0), range(5)))
    assert [answer.choices[0].finish_reason for answer in answers] == ["length"] * 5
