import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import messor
import openai
import pytest
from calling import HELLO, ask, ask_claude, tool, words
from messor import state
from messor.calls.engine import Engine
from messor.calls.pipeline import Pipeline
from messor.sdk.wrap import attach
from upstream import Reply, Upstream, chat

SMALL, MEDIUM, LARGE = (
    messor.Model("small", 0.5, 1),
    messor.Model("medium", 1, 4),
    messor.Model("large", 10, 40),
)
HARD = "Prove that this concurrent algorithm has no deadlock, and derive its complexity."


def routed(client, pool=(SMALL, LARGE), **options):
    return messor.wrap(client, router=messor.Router(pool, **options))


def models_of(upstream):
    return [received.json["model"] for received in upstream.received]


def test_only_calls_that_ask_for_it_are_routed_and_the_saving_is_against_the_best_model(upstream, rows):
    client = routed(upstream.openai())
    with messor.run() as run:
        ask(client, "Hello", model="messor/auto")
    ask(client, "Hello", model="large")
    assert models_of(upstream) == ["small", "large"]
    assert (run.receipt().cost_usd, run.receipt().baseline_usd) == (0.0006, 0.014)
    assert "routed: small is" in rows()[0].notes


def test_every_api_is_routed_and_a_pool_may_come_from_settings(upstream, rows):
    Path("messor.toml").write_text('[pools.fast]\nmodels = ["gemini-2.5-flash", "gemini-2.5-pro"]')
    routed(upstream.openai()).responses.create(model="messor/auto", input="Hello")
    ask_claude(routed(upstream.anthropic()), model="messor/auto")
    list(messor.wrap(upstream.gemini()).models.generate_content_stream(model="messor/fast", contents="Hello"))
    assert [row.model for row in rows()] == ["small", "small", "gemini-2.5-flash"]
    assert upstream.received[-1].path.endswith("/models/gemini-2.5-flash:streamGenerateContent?alt=sse")
    with pytest.raises(messor.InputError, match=r"pools\.slow"):
        ask(messor.wrap(upstream.openai(max_retries=3)), model="messor/slow")


def test_a_run_teaches_once_for_each_conversation(upstream):
    router = messor.Router([SMALL, LARGE])
    client = messor.wrap(upstream.openai(), router=router)
    with messor.run(task_type="rivers") as run:
        for turn in range(3):
            ask(
                client,
                model="messor/auto",
                messages=HELLO + [{"role": "assistant", "content": "Nile"}, *HELLO] * turn,
            )
        run.outcome(0.25)
    assert [
        (event["model"], event["task"], event["score"], event["input_tokens"])
        for event in router.log()
        if "score" in event
    ] == [("small", "rivers", 0.25, 1000)]


def test_no_fallback_once_output_has_reached_the_caller(upstream, rows):
    client, seen = routed(upstream.openai()), []
    upstream.script.append(Reply([chat({"stream": True}, "The total is").body[0], None]))
    with pytest.raises((openai.APIError, httpx2.HTTPError)):
        seen.extend(chunk.choices[0].delta.content for chunk in ask(client, model="messor/auto", stream=True))
    assert (seen, models_of(upstream)) == (["The total is"], ["small"])
    upstream.script.append(Reply({"error": {"message": "overloaded"}}, 503))
    assert [chunk.model for chunk in ask(client, model="messor/auto", stream=True)] == ["large"] * 2
    assert [(row.model, row.status, row.cost) for row in rows()[1:]] == [
        ("small", "failed", 0),
        ("large", "ok", 14_000_000),
    ]


def test_an_outage_rests_a_model_but_is_not_a_wrong_answer(upstream):
    router = messor.Router([SMALL, LARGE])
    upstream.respond = lambda received: (
        Reply({}, 429) if received.json["model"] == "small" else upstream.default(received)
    )
    # The clock stands still, since a first rest lasts only two seconds.
    engine = Engine(*state.load(), clock=lambda now=time.time(): now)  # noqa: B008
    for _ in range(5):
        ask(attach(upstream.openai(), Pipeline(engine, router=router)), model="messor/auto")
    health = router.health()["small"]
    assert (
        models_of(upstream).count("small"),
        health["overall"]["samples"],
        health["availability"]["calls"],
    ) == (2, 0, 2)


def test_a_conversation_stays_where_its_cache_is_warm(upstream):
    upstream.always(usage={"input_tokens": 5, "cache_creation_input_tokens": 80_000, "output_tokens": 50})
    client = routed(upstream.anthropic(), [messor.Model("small", 0.5, 2.5), "model-a"])
    history = [{"role": "user", "content": f"{HARD} {words(30_000)}"}]
    turns = [
        [],
        [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "run", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "ok"}]},
        ],
        [{"role": "assistant", "content": "Next?"}, {"role": "user", "content": "ok, go on"}],
    ]
    for turn in turns:
        history += turn
        ask_claude(client, model="messor/auto", messages=history, cache_control={"type": "ephemeral"})
    ask_claude(client, model="messor/auto", messages=[{"role": "user", "content": "ok, go on"}])
    assert models_of(upstream) == ["model-a"] * 3 + ["small"]


def test_thinking_blocks_never_reach_another_model(upstream):
    client = routed(upstream.anthropic())
    ask_claude(client, model="messor/auto")
    thought = {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "hm", "signature": "sig-77"},
            {"type": "text", "text": "Nile"},
        ],
    }
    upstream.script.append(Reply({"type": "error"}, 529))
    with pytest.raises(Exception, match="529"):
        ask_claude(client, model="messor/auto", messages=[*HELLO, thought, {"role": "user", "content": HARD}])
    assert models_of(upstream) == ["small", "small"]


def test_a_conversation_that_the_provider_keeps_stays_on_its_model(upstream):
    client = routed(upstream.openai())
    first = client.responses.create(model="messor/auto", input="Hello")
    client.responses.create(model="messor/auto", input=HARD, previous_response_id=first.id)
    client.responses.create(model="messor/auto", input="Hello", previous_response_id="resp_unknown")
    assert models_of(upstream) == ["small", "small", "large"]


def test_what_cannot_be_routed_or_afforded_is_refused_unsent(upstream):
    client = routed(upstream.openai())
    with pytest.raises(messor.InputError, match="routes conversations"):
        client.embeddings.create(model="messor/auto", input="Hello")
    with pytest.raises(messor.BudgetExceeded), messor.run(budget_usd=0.000001):
        ask(client, model="messor/auto", max_tokens=100)
    assert upstream.received == []


def test_routing_goes_on_when_the_store_cannot_be_used(upstream, home):
    for name in ("learned.db", "conversations.db"):
        (home / name).mkdir(parents=True)
    with pytest.warns(messor.MessorWarning):
        router = messor.Router([SMALL, LARGE])
        client = messor.wrap(upstream.openai(), router=router)
        ask(client, model="messor/auto", messages=[*HELLO, {"role": "assistant", "content": "Nile"}, *HELLO])
        router.observe("Hello", "small", 1)
    health = router.health()["small"]
    assert (health["availability"]["calls"], health["overall"]["samples"]) == (1, 1)


def test_the_clients_key_never_goes_to_another_server(upstream):
    other = Upstream()
    for key in (None, "key-own"):
        ask(
            routed(
                upstream.openai(organization="org-1"),
                [messor.Model("mine", local=True, base_url=f"{other.url}/v1", api_key=key)],
            ),
            model="messor/auto",
        )
    other.close()
    assert [received.headers.get("authorization") for received in other.received] == [None, "Bearer key-own"]
    assert "org-1" not in str(other.received)


def calls_tool(name, arguments):
    return {
        "message": {
            "tool_calls": [
                {"id": "t", "type": "function", "function": {"name": name, "arguments": arguments}}
            ]
        },
        "finish": "tool_calls",
    }


SCHEMA = {
    "type": "json_schema",
    "json_schema": {"name": "a", "schema": {"type": "object", "required": ["city"]}},
}


@pytest.mark.parametrize(
    ("router", "request_options", "bad", "good"),
    [
        (
            {"check": lambda draft: 0.7 if draft.text == "Nile" else 0.69},
            {},
            {"text": "Alps"},
            {"text": "Nile"},
        ),
        ({"cascade": True}, {"response_format": SCHEMA}, {"text": '{"town": 1}'}, {"text": '{"city": 1}'}),
        ({"cascade": True}, {"response_format": {"type": "json_object"}}, {"text": "{oops"}, {"text": "{}"}),
        (
            {"cascade": "validity"},
            {"tools": [tool("find", city="string")]},
            calls_tool("find", '{"city": 4}'),
            calls_tool("find", '{"city": "Oslo"}'),
        ),
        (
            {"cascade": "validity"},
            {"tools": [tool("find")]},
            calls_tool("invented", "{}"),
            calls_tool("find", "{}"),
        ),
        ({"check": lambda draft: 1}, {}, {"finish": "length"}, {}),
    ],
)
def test_a_cascade_escalates_until_an_answer_holds_and_books_every_attempt(
    upstream, router, request_options, bad, good
):
    upstream.respond = lambda received: upstream.default(
        received, **(bad if received.json["model"] == "small" else good)
    )
    with messor.run(budget_usd=5) as run:
        answer = ask(
            routed(upstream.openai(), [LARGE, SMALL, MEDIUM], **router),
            model="messor/auto",
            max_tokens=100,
            **request_options,
        )
    assert (answer.model, models_of(upstream)) == ("medium", ["small", "medium"])
    assert (run.receipt().calls, run.receipt().cost_usd, run.receipt().baseline_usd) == (2, 0.002, 0.014)


def test_log_probabilities_and_errors_escalate_to_the_fallback(upstream):
    unsure = chat({"model": "small"})
    unsure.body["choices"][0]["logprobs"] = {
        "content": [{"token": "ok", "logprob": -0.5, "top_logprobs": []}]
    }
    upstream.script.extend([unsure, Reply({}, 500)])
    assert (
        ask(
            routed(upstream.openai(), [SMALL, MEDIUM, LARGE], cascade=True, fallback="large"),
            model="messor/auto",
            logprobs=True,
        ).model
        == "large"
    )
    assert models_of(upstream) == ["small", "medium", "large"]


def test_cheap_models_that_agree_are_trusted(upstream):
    twin = messor.Model("twin", 0.5, 1.1)
    router = messor.Router([SMALL, twin, LARGE], quality=1, cascade=True)
    for number in range(300):
        for model, fails in (("small", number % 4 == 0), ("twin", number % 4 == 0), ("large", False)):
            router.observe("Name a river", model, not fails, 1000, 100, answer=model if fails else "Nile")
    client = messor.wrap(upstream.openai(), router=router)
    upstream.always(text="I think the answer is **Nile**.")
    assert ask(client, model="messor/auto").model == "twin"
    upstream.respond = upstream.default
    assert ask(client, model="messor/auto").model == "large"
    assert models_of(upstream) == ["small", "twin", "small", "twin", "large"]


def test_a_cascade_that_runs_out_of_budget_gives_what_it_has_but_does_not_store_it(upstream):
    client = routed(upstream.openai(), check=lambda draft: False)
    for _ in range(2):
        with messor.run(budget_usd=0.002) as run:
            assert ask(client, model="messor/auto", max_tokens=100, temperature=0).model == "small"
        assert (run.receipt().cache_hits, run.receipt().refused) == (0, 1)


def test_slots_limit_concurrency(upstream):
    lock, pair, running, peaks = threading.Lock(), threading.Barrier(2, timeout=60), [], []

    def slowly(received):
        with lock:
            running.append(1), peaks.append(len(running))
        pair.wait()
        time.sleep(0.05)
        running.pop()
        return upstream.default(received)

    upstream.respond = slowly
    client = routed(upstream.openai(), slots=4, limit_concurrency=True)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: ask(client, model="messor/auto"), range(8)))
    assert (len(peaks), max(peaks)) == (8, 2)


def test_local_models_are_found_and_preferred_and_a_proxy_is_not_taken_for_one(
    upstream, cli, rows, monkeypatch
):
    monkeypatch.setattr("messor.routing.local._TIMEOUT_SECONDS", 60)
    offers = [
        {"id": "tiny", "owned_by": "vllm", "max_model_len": 8192},
        {"id": "gpt-4o", "owned_by": "openai"},
        {"id": "nomic-embed", "owned_by": "library"},
    ]
    upstream.script.extend([Reply({"data": offers})] * 2 + [Reply(b"<html>")])
    assert '[models."tiny"]' in cli("models", "discover", "--url", upstream.url)
    [tiny] = messor.discover([upstream.url, upstream.url])
    ask(routed(upstream.openai(), [tiny, "gpt-4o"]), "Hello", model="messor/auto")
    assert (tiny.context_tokens, rows()[0].model, rows()[0].cost, rows()[0].baseline) == (
        8192,
        "tiny",
        0,
        3_500_000,
    )


def test_no_saving_is_claimed_on_an_answer_that_never_came(upstream, rows):
    upstream.script.append(Reply(b"", headers={"content-length": 9, "connection": "close"}))
    ask(routed(upstream.openai()), "Hello", model="messor/auto")
    assert [(row.status, row.baseline - row.cost) for row in rows()] == [("abandoned", 0), ("ok", 0)]
