"""What a provider does inside one call: other models, its own tools, and answers that are resumed."""

import base64
import random
from contextlib import suppress

import messor
import pytest
from calling import ask_claude, words
from google.genai import types
from upstream import Reply, event, messages, responses

DECLINED = {"type": "message", "model": "model-a", "input_tokens": 1000}
SERVED = {"type": "fallback_message", "model": "model-o", "input_tokens": 1000, "output_tokens": 100}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("category", "written", "nanos"), [("cyber", 0, 0), ("bio", 0, 2_000_000), ("cyber", 50, 2_500_000)]
)
def test_a_declined_attempt_is_booked_as_it_is_billed(upstream, rows, stream, category, written, nanos):
    block = {"type": "fallback", "from": {"model": "model-a"}, "trigger": {"category": category}}
    usage = {
        "input_tokens": 1000,
        "output_tokens": 100,
        "iterations": [DECLINED | {"output_tokens": written}, SERVED],
    }
    reply = messages({"model": "claude-haiku-4-5"}, usage=usage, content=[block])
    events = [
        {"type": "message_start", "message": reply.body | {"content": [], "usage": {"input_tokens": 7}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    upstream.script.append(Reply([event(data, named=True) for data in events]) if stream else reply)
    list(ask_claude(messor.wrap(upstream.anthropic()), model="claude-haiku-4-5", stream=stream))
    assert (rows()[0].model, rows()[0].cost) == ("model-o", 1_800_000 + nanos)


@pytest.mark.parametrize(
    ("category", "written", "nanos"), [("cyber", 0, 0), ("bio", 0, 2_000_000), (None, 1, 2_010_000)]
)
def test_some_refusals_are_free(upstream, rows, category, written, nanos):
    reply = messages({"model": "model-a"}, usage=(1000, written), finish="refusal")
    reply.body["stop_details"] = {"type": "refusal", "category": category}
    upstream.script.append(reply)
    ask_claude(messor.wrap(upstream.anthropic()))
    assert rows()[0].cost == nanos


@pytest.mark.parametrize(
    ("fields", "fits"),
    [
        ({"fallbacks": "default"}, True),
        ({"fallbacks": [{"model": "model-o"}]}, True),
        ({"fallbacks": [{"model": "model-o", "max_tokens": 128_000}]}, False),
        ({"fallbacks": [{"model": "has-no-price"}]}, False),
        ({"tools": [{"type": "advisor_20260301", "name": "advisor", "model": "model-o"}]}, True),
        (
            {"tools": [{"type": "advisor_20260301", "name": "advisor", "model": "model-o", "max_uses": 20}]},
            False,
        ),
        ({"model": "claude-sonnet-4-6", "resumption": {"type": "enabled", "token": "t"}}, True),
    ],
    ids=str,
)
def test_a_budget_allows_for_the_other_calls(upstream, rows, fields, fits):
    with messor.run(budget_usd=1), suppress(messor.BudgetExceeded):
        ask_claude(messor.wrap(upstream.anthropic()), extra_body=fields)
    assert rows()[0].status == ("ok" if fits else "refused")


def test_a_thread_keeps_its_hosted_tools_and_is_sized_by_its_last_pass(upstream):
    passes = [{"type": "message", "input_tokens": 30_000, "output_tokens": 10}] * 5
    upstream.always(usage={"input_tokens": 150_000, "output_tokens": 50, "iterations": passes})
    client, later = (
        messor.wrap(upstream.anthropic()),
        {"thread": {"type": "continue", "previous_message_id": "m1"}},
    )
    ask_claude(client, tools=[SEARCH], extra_body={"thread": {"type": "create"}})
    with messor.run(budget_tokens=120_000), pytest.raises(messor.BudgetExceeded):
        ask_claude(client, extra_body=later)
    with messor.run(budget_tokens=140_000), pytest.warns(messor.MessorWarning):
        ask_claude(client, extra_body=later)


def test_the_image_tool_is_booked_at_its_own_models_price(upstream, rows):
    tools, reply = [{"type": "image_generation", "model": "model-a"}], responses({"model": "model-o"})
    reply.body |= {"tools": tools, "tool_usage": {"image_gen": {"input_tokens": 50, "output_tokens": 6000}}}
    upstream.script.append(reply)
    messor.wrap(upstream.openai()).responses.create(model="model-o", input="Draw", tools=tools)
    assert rows()[0].cost == 1_800_000 + 60_100_000


def test_a_budget_refuses_subagents(upstream):
    call = {"model": "model-o", "input": "Hi", "extra_body": {"multi_agent": {"enabled": True}}}
    client = messor.wrap(upstream.openai())
    client.responses.create(**call)
    with messor.run(budget_usd=100), pytest.raises(messor.BudgetExceeded, match="multi_agent"):
        client.responses.create(**call)


@pytest.mark.parametrize(
    ("fields", "is_stored"),
    [
        ({"tools": [{"type": "shell", "environment": {"type": "local"}}]}, True),
        ({"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}, False),
        ({"input": [{"type": "additional_tools", "tools": [{"type": "function", "name": "f"}]}]}, True),
        ({"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}, False),
        ({"input": [{"content": [{"type": "tool_addition", "tool": {"definition": SEARCH}}]}]}, False),
        ({"input": [{"content": [{"type": "input_video_reference", "file_id": "f"}]}]}, False),
    ],
    ids=str,
)
def test_a_hosted_tool_is_known_wherever_it_is_declared(upstream, fields, is_stored):
    for _ in range(2):
        messor.wrap(upstream.openai()).responses.create(
            model="model-o", input="Hi", temperature=0, extra_body=fields
        )
    assert len(upstream.received) == (1 if is_stored else 2)


def test_a_screenshot_in_a_functions_response_counts_as_an_image(upstream, rows):
    image = {
        "inline_data": {
            "mime_type": "image/png",
            "data": base64.b64encode(random.Random(0).randbytes(450_000)),
        }
    }
    result = types.Part(function_response={"name": "look", "response": {}, "parts": [image]})
    client = messor.wrap(upstream.gemini())
    with messor.run(budget_tokens=10_000):
        client.models.generate_content(model="model-o", contents=[result], config={"max_output_tokens": 100})
    assert rows()[0].status == "ok"


def test_a_passing_system_message_is_never_marked(upstream):
    client, history = messor.wrap(upstream.anthropic()), []
    reminder = {"role": "system", "clear_at": "next_user_message", "content": "Be brief"}
    for turn in range(3):
        history += [{"role": "user", "content": words(2000, turn)}, reminder]
        ask_claude(client, messages=history)
        history.append({"role": "assistant", "content": "ok"})
    *_, question, last = upstream.received[-1].json["messages"]
    assert (last, "cache_control" in question["content"][0]) == (reminder, True)
