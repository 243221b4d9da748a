import json

import messor
import pytest
from calling import ask
from hypothesis import given
from hypothesis import strategies as st
from messor._core import Request


def chat_step(number, name, result):
    call = {"id": f"c{number}", "type": "function", "function": {"name": name, "arguments": "{}"}}
    return [
        {"role": "assistant", "content": f"Try {number}", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": result},
    ]


def anthropic_step(number, name, result):
    return [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": f"c{number}", "name": "run", "input": {"id": name}}],
        },
        {
            "role": "user",
            "content": [
                {
                    "type": "tool_result",
                    "tool_use_id": f"c{number}",
                    "content": [{"type": "text", "text": result}],
                }
            ],
        },
    ]


def responses_step(number, name, result):
    return [
        {"type": "function_call", "call_id": f"c{number}", "name": name, "arguments": "{}"},
        {"type": "function_call_output", "call_id": f"c{number}", "output": result},
    ]


def gemini_step(number, name, result):
    return [
        {"role": "model", "parts": [{"functionCall": {"id": f"c{number}", "name": name, "args": {}}}]},
        {
            "role": "user",
            "parts": [
                {"functionResponse": {"id": f"c{number}", "name": name, "response": {"output": result}}}
            ],
        },
    ]


def fenced_step(number, name, result):
    return [
        {"role": "assistant", "content": f"Thought {number}\n```bash\n{name}\n```"},
        {"role": "user", "content": result},
    ]


def history(steps, shape=chat_step):
    return [
        {"role": "user", "content": "Fix it"},
        *(message for number, step in enumerate(steps) for message in shape(number, *step)),
    ]


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(["x", "y", "zz"])), max_size=12),
    st.sampled_from([chat_step, anthropic_step, responses_step, gemini_step, fenced_step]),
)
def test_the_streak_counts_the_latest_steps_that_were_seen_before(steps, shape):
    fresh = [number for number, step in enumerate(steps) if step not in steps[:number]]
    assert Request(json.dumps({"messages": history(steps, shape)}).encode()).repeats()[0] == len(
        steps
    ) - 1 - max(fresh, default=-1)


@pytest.mark.parametrize(
    ("steps", "wasted"),
    [
        (["ax"] * 4, 2),
        (["ax", "by"] * 3, 1),
        (["ax", "ay", "az", "aw"], 0),
        (["tx", "ay", "tx", "by", "tx", "cy"], 0),
    ],
)
def test_a_loop_is_on_the_receipt_with_its_cost(upstream, steps, wasted):
    client = messor.wrap(upstream.openai())
    with messor.run() as run:
        for count in range(len(steps) + 1):
            ask(client, messages=history(steps[:count]))
    assert [item["cost_usd"] for item in run.receipt().to_dict()["waste"]] == [0.0018 * wasted] * bool(wasted)
    assert ("Waste: a loop" in str(run.receipt())) == bool(wasted)


def test_a_limit_stops_the_run(upstream, monkeypatch):
    with messor.run(max_repeats=3), pytest.raises(messor.LoopDetected, match="last 3 steps"):
        for count in range(9):
            ask(messor.wrap(upstream.openai(max_retries=2)), messages=history(["ax"] * count))
    assert len(upstream.received) == 4
    monkeypatch.setenv("MESSOR_MAX_REPEATS", "2")
    with pytest.raises(messor.BudgetExceeded):
        ask(messor.wrap(upstream.openai()), messages=history(["ax"] * 3))
