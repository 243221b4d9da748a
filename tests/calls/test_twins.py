"""Conversations that open with the same words each keep their own choices."""

import json
from contextlib import nullcontext

import messor
import pytest
from calling import HELLO, ask, ask_claude
from messor.calls import marks
from upstream import Reply, chat, event, gemini, messages, responses

OVERLOADED = Reply({"error": {"message": "overloaded"}}, 503)
MISSING = "ModuleNotFoundError: No module named 'yaml'"
GO_ON = {"role": "user", "content": "Go on"}


def routed(client):
    router = messor.Router([messor.Model("small", 0.5, 1), messor.Model("large", 10, 40)])
    return messor.wrap(client, router=router)


def thought(signature):
    return [{"type": "thinking", "thinking": "hm", "signature": signature}, {"type": "text", "text": "Nile"}]


def claude_turn(client, history, signature, system="Be brief", stream=False):
    """Gives the provider's reply, and a function that takes the turn and adds it to the history."""

    def reply(received):
        made = messages(received.json, content=thought(signature))
        delta = {"type": "signature_delta", "signature": signature}
        if stream:
            made.body.insert(2, event({"type": "content_block_delta", "index": 0, "delta": delta}, True))
        return made

    def take():
        list(ask_claude(client, model="messor/auto", messages=history, system=system, stream=stream))
        history.extend([{"role": "assistant", "content": thought(signature)}, GO_ON])

    return reply, take


def streamed_claude_turn(client, history, signature):
    return claude_turn(client, history, signature, stream=True)


def clocked_claude_turn(client, history, signature):
    return claude_turn(client, history, signature, system=f"The time is {signature}")


def responses_turn(client, history, signature):
    item = {"type": "reasoning", "id": f"rs_{signature}", "summary": [], "encrypted_content": "x"}

    def take():
        client.responses.create(model="messor/auto", input=history, store=False)
        history.extend([item, GO_ON])

    return lambda received: responses(received.json, output=[item]), take


def gemini_turn(client, history, signature):
    def take():
        contents = [turn["content"] if isinstance(turn, dict) else turn for turn in history]
        answer = client.models.generate_content(model="messor/auto", contents=contents)
        history.extend([answer.candidates[0].content, GO_ON])

    # The SDK sends a signature back in another base64 alphabet.
    return gemini(False, parts=[{"text": "Nile", "thoughtSignature": f"ab+/{signature}"}]), take


@pytest.mark.parametrize(
    ("sdk", "turn"),
    [
        ("anthropic", claude_turn),
        ("anthropic", streamed_claude_turn),
        ("anthropic", clocked_claude_turn),
        ("openai", responses_turn),
        ("gemini", gemini_turn),
    ],
)
def test_reasoning_goes_back_to_its_own_model_after_a_twin_fell_back_to_another(upstream, rows, sdk, turn):
    client, first, twin = routed(getattr(upstream, sdk)()), [*HELLO], [*HELLO]
    for history, signature, faults in (
        (first, "AAAA", []),
        (twin, "BBBB", [OVERLOADED]),
        (first, "CCCC", []),
        (twin, "DDDD", []),
    ):
        reply, take = turn(client, history, signature)
        upstream.script.extend([*faults, reply])
        take()
    assert [row.model for row in rows() if row.status == "ok"] == ["small", "large", "small", "large"]


def test_twins_with_the_very_same_answer_are_told_apart_by_their_runs(upstream, rows):
    client, first, twin = routed(upstream.anthropic()), [*HELLO], [*HELLO]
    with messor.run("first"):
        claude_turn(client, first, "AAAA")[1]()
        with messor.run("twin"):
            upstream.script.append(OVERLOADED)
            claude_turn(client, twin, "AAAA")[1]()
        claude_turn(client, first, "AAAA")[1]()
    assert [row.model for row in rows() if row.status == "ok"] == ["small", "large", "small"]


def called(call_id, result):
    call = {"id": call_id, "type": "function", "function": {"name": "sh", "arguments": "{}"}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


@pytest.mark.parametrize("run", [messor.run, nullcontext])
def test_a_rerun_gets_the_trails_of_today(upstream, run):
    client, trails = messor.wrap(upstream.openai(), trails=True), messor.Trails()

    def has_trail():
        with run("job"):
            ask(client, messages=HELLO + called("c", MISSING))
        return "Install PyYAML" in json.dumps(upstream.received[-1].json)

    assert not has_trail()
    trail = trails.publish(MISSING, "Install PyYAML")
    assert has_trail()
    trails.withdraw(trail.id)
    assert not has_trail()


def test_a_trail_that_a_twin_got_is_not_put_into_the_others_past(upstream):
    client, history = messor.wrap(upstream.openai(), trails=True), HELLO + called("c", MISSING)
    turn = called("call_first", "ok")
    upstream.script.append(lambda received: chat(received.json, message=turn[0], finish="tool_calls"))
    ask(client, messages=history)
    messor.Trails().publish(MISSING, "Install PyYAML")
    ask(client, messages=history)
    ask(client, messages=history + turn)
    assert [b"PyYAML" in received.raw for received in upstream.received] == [False, True, False]


@pytest.mark.parametrize(
    ("answer", "sent_back"),
    [
        (
            b'{"id":"c1","choices":[{"delta":{"tool_calls":[{"index":0,"id":"call_7"}]}}]}',
            b'{"id": "call_7", "type": "function"}',
        ),
        (
            b'{"id":"m1","content":[{"type":"tool_use","id":"toolu_7"}]}',
            b'{"id":"toolu_7","input":{"id":"4"}}',
        ),
        (b'{"id":"resp_1","output":[{"id":"fc_1","call_id":"call_7"}]}', b'{"call_id":"call_7"}'),
        (rb'{"signature":""} {"thoughtSignature": "a\/b+c\u003d"}', b'{"thought_signature":"a_b-c="}'),
    ],
)
def test_an_answers_mark_is_found_again_however_the_client_writes_it(answer, sent_back):
    assert marks.of_answer(answer) == marks.in_history(sent_back)[0]


def test_a_trail_in_a_history_that_the_provider_keeps_is_not_sent_again(upstream):
    messor.Trails().publish(MISSING, "Install PyYAML")
    create = messor.wrap(upstream.openai(), trails=True).responses.create
    call = {"type": "function_call", "call_id": "c", "name": "sh", "arguments": "{}"}
    for output, earlier in ((MISSING, {}), ("ok", {"previous_response_id": "resp_1"})):
        result = {"type": "function_call_output", "call_id": "c", "output": output}
        create(model="model-o", input=[*HELLO, call, result], **earlier)
    assert [b"PyYAML" in received.raw for received in upstream.received] == [True, False]
