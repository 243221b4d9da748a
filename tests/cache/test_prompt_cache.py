import json
import random
from itertools import pairwise

import messor
import pytest
from calling import ask, ask_claude, without_markers, words
from messor.replay.replay import replay
from messor.replay.traces import Message, Trace, read_traces

SYSTEM = words(1500)
SHORT, LONG = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}


@pytest.fixture
def claude(upstream):
    upstream.always(usage={"input_tokens": 10, "cache_creation_input_tokens": 3000, "output_tokens": 5})
    return messor.wrap(upstream.anthropic())


def text(value, marker=None):
    return {"type": "text", "text": value} | ({"cache_control": marker} if marker else {})


def markers_in(sent):
    blocks = [
        *sent.get("tools", ()),
        *sent["system"],
        *(block for message in sent["messages"] for block in message["content"]),
    ]
    return [
        block["cache_control"] for block in blocks if isinstance(block, dict) and "cache_control" in block
    ]


def conversation(turns, system=SYSTEM, seed=0, size=60):
    turn = [
        [Message("user", f"{seed} {words(size, seed + number)}"), Message("assistant", f"reply {number}")]
        for number in range(turns)
    ]
    return Trace([Message("system", system), *(message for pair in turn for message in pair)], f"run {seed}")


def test_what_was_sent_stays_as_it_was_sent(upstream, claude):
    history = []
    for turn in range(6):
        history += [{"role": "user", "content": f"é {words(50, turn)}"}]
        for client in (claude, upstream.anthropic()):
            ask_claude(client, system=SYSTEM, messages=history)
        history += [{"role": "assistant", "content": "ok"}]
    ours, bare = upstream.received[::2], upstream.received[1::2]
    assert ours[0].raw == bare[0].raw
    assert all(markers_in(received.json) for received in ours[1:])
    assert [without_markers(received.json) for received in ours] == [
        without_markers(received.json) for received in bare
    ]
    for earlier, later in pairwise(without_markers(received.json) for received in ours):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]


def test_no_marker_is_added_to_the_callers_four(upstream, claude):
    tools = [{"name": "a", "description": SYSTEM, "input_schema": {}, "cache_control": SHORT}]
    history = [
        {"role": "user", "content": [text("one", SHORT)]},
        {"role": "assistant", "content": [text("two", SHORT)]},
    ]
    for turn in range(4):
        history += [{"role": "user", "content": f"more {turn}"}]
        ask_claude(claude, tools=tools, system=[text(SYSTEM, SHORT)], messages=history)
    assert [len(markers_in(received.json)) for received in upstream.received] == [4] * 4


def test_no_short_marker_precedes_the_callers_long_one(upstream, claude):
    for question in range(4):
        ask_claude(
            claude,
            system=SYSTEM,
            messages=[{"role": "user", "content": [text(f"question {question}", LONG)]}],
        )
    assert markers_in(upstream.received[-1].json) == [LONG, LONG]


def test_signed_thinking_survives(upstream, claude):
    thinking = [
        {"type": "thinking", "thinking": "hm", "signature": "sig-77"},
        {"type": "redacted_thinking", "data": "xyz"},
    ]
    history = [{"role": "user", "content": "Go"}]
    for turn in range(4):
        history += [
            {
                "role": "assistant",
                "content": [
                    *thinking,
                    {"type": "tool_use", "id": f"t{turn}", "name": "a", "input": {"z": 1, "a": 2}},
                ],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": f"t{turn}", "content": "done"}],
            },
        ]
        ask_claude(claude, system=SYSTEM, messages=history)
    sent = upstream.received[-1]
    assert markers_in(sent.json)
    assert [message["content"][:2] for message in sent.json["messages"][1::2]] == [thinking] * 4
    assert sent.raw.count(b'{"z":1,"a":2}') == 4


def test_observing_changes_nothing(upstream):
    client = messor.wrap(upstream.anthropic(), observe=True, cache="replay")
    for sender in (client, client, client, upstream.anthropic()):
        ask_claude(sender, system=SYSTEM)
    assert [received.raw for received in upstream.received] == [upstream.received[-1].raw] * 4


def test_openai_gets_one_cache_key_for_a_conversation_and_keeps_the_callers(upstream):
    client, history = messor.wrap(upstream.openai()), [{"role": "system", "content": SYSTEM}]
    for turn in range(40):
        history += [{"role": "user", "content": f"turn {turn}"}]
        ask(client, model="gpt-4o", messages=history)
    ask(client, model="gpt-4o", messages=history, prompt_cache_key="mine")
    ask(client, model="model-o", messages=history)
    *ours, mine, compatible = (received.json.get("prompt_cache_key") for received in upstream.received)
    assert (len(set(ours)), ours[0][:7], mine, compatible) == (1, "messor-", "mine", None)


@pytest.mark.parametrize("turns", [1, 2])
def test_traffic_that_never_repeats_pays_no_premium(turns):
    traces = [conversation(1, f"{seed} {SYSTEM}", seed) for seed in range(150)]
    for trace in traces:
        trace.messages[1:1] = [Message("user", "earlier")] * (turns - 1)
    result = replay(traces, "unique")
    assert result.receipt.total.cost == result.alternatives["no cache markers"]


@pytest.mark.parametrize("model", ["claude-sonnet-4-6", "gpt-5.6-sol"])
def test_a_shared_preamble_is_marked_and_the_questions_are_not(model):
    result = replay([conversation(1, seed=seed, size=300) for seed in range(40)], "questions", model=model)
    assert result.receipt.total.cost < 0.4 * min(result.alternatives.values())
    assert result.receipt.total.baseline == pytest.approx(next(iter(result.alternatives.values())), rel=0.01)


@pytest.mark.parametrize(
    ("gap", "uses_long", "share"), [(5, False, 0.25), (900, True, 0.35), (7200, False, 1.0)]
)
def test_the_lifetime_follows_the_gaps(gap, uses_long, share):
    result = replay([conversation(10, seed=seed) for seed in range(6)], "gaps", gap=gap, run_gap=gap)
    assert bool(result.receipt.total.usage.cache_write_long) == uses_long
    assert result.receipt.total.cost <= share * result.alternatives["no cache markers"]


def test_a_loss_shows_as_a_loss():
    receipt = replay([conversation(2)], "short").receipt
    assert receipt.saved_usd < 0
    assert "Lost $" in str(receipt)


def test_the_callers_own_discount_is_not_our_saving(upstream):
    upstream.always(
        usage={
            "input_tokens": 3,
            "cache_read_input_tokens": 3000,
            "cache_creation_input_tokens": 50,
            "output_tokens": 5,
        }
    )
    client, history = messor.wrap(upstream.anthropic()), []
    with messor.run() as run:
        for turn in range(5):
            history += [{"role": "user", "content": f"turn {turn}"}]
            ask_claude(client, system=SYSTEM, messages=history, cache_control=SHORT)
    assert run.receipt().saved_usd == 0


def test_a_timestamp_that_breaks_the_cache_is_named_with_its_cost():
    traces = [
        conversation(1, f"You help.\nIt is 2027-01-04 10:{minute:02}:00.\n{SYSTEM}", minute)
        for minute in range(20)
    ]
    receipt = replay(traces, "stamped").receipt
    [waste] = receipt.waste
    assert (waste.name, waste.calls) == (
        "a timestamp in the system prompt (line 2) changes between calls",
        19,
    )
    assert 0.7 * receipt.total.cost < waste.waste < 0.9 * receipt.total.cost


def test_shuffled_tools_are_named(upstream, claude, rows):
    tools = [
        {"name": f"tool{number}", "description": words(200, number), "input_schema": {}}
        for number in range(8)
    ]
    for seed in range(3):
        ask_claude(claude, tools=random.Random(seed).sample(tools, 8), system=SYSTEM)
    assert "its order changes" in rows()[-1].waste_cause
    assert "river" not in json.dumps([row.waste_cause for row in rows()])


def test_recorded_runs_cost_less_than_with_either_alternative(data):
    result = replay(read_traces(str(data / "traces/tau-airline.jsonl.gz")), "tau")
    unmarked, automatic = result.alternatives.values()
    assert (result.receipt.calls, result.client, result.receipt.total.baseline) == (
        2454,
        "the anthropic SDK",
        unmarked,
    )
    assert result.receipt.total.cost <= min(0.23 * unmarked, 0.82 * automatic)
