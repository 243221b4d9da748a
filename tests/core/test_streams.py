"""What providers send back, in any chunks and any shape."""

import json
from functools import reduce
from itertools import pairwise
from operator import getitem

import pytest
import upstream
from hypothesis import given
from hypothesis import strategies as st
from messor import state
from messor.calls.apis import recognise
from messor.calls.apis.content import content_of
from messor.calls.engine import Engine
from messor.calls.pipeline import Pipeline
from messor.calls.steps import Reply
from messor.runs.scope import Scope
from msgspec import structs

SENT = {"model": "model-a", "max_tokens": 9}
STREAMED = SENT | {"stream": True, "stream_options": {"include_usage": True}}
GEMINI = "models/model-a:generateContent"
ANSWERS = {
    "chat/completions": upstream.chat,
    "responses": upstream.responses,
    "messages": upstream.messages,
    GEMINI: lambda sent, *rest: upstream.gemini(sent.get("stream"), *rest),
}
PATHS = st.sampled_from(list(ANSWERS))
NONSENSE = st.sampled_from([None, True, -1, 0, 1.5, 10**10, 10**400, "", "nan", "stop", [], [[]], [{}], {}])


def answer_with(path, reply, sent=SENT):
    url = f"http://127.0.0.1/v1/{path}"
    pipeline = Pipeline(Engine(*state.load()))
    steps = pipeline.handle(recognise(url), url, [], json.dumps(sent).encode(), Scope(), object)
    next(steps)
    with pytest.raises(StopIteration) as stop:
        steps.send(reply)
    return stop.value.value


def tapped(path, chunks, sent=STREAMED):
    """What the caller gets of a stream, and its one row."""
    answer, metered = answer_with(path, Reply(200), sent), []
    answer.when_metered(metered.append)
    passed = b"".join(piece for chunk in chunks for piece in answer.tap.feed(chunk)) + answer.tap.end()
    (only,) = metered
    return passed, only.row


def events(path, newline="\n"):
    sent = ANSWERS[path](STREAMED, "a|é", (90, 7)).body
    return [event.replace("\r\n", "\n").replace("\n", newline).encode() for event in sent]


def places(value, place=()):
    yield place
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield from places(value[key], (*place, key))


def spoil(values, draw):
    """Puts nonsense at one place inside a list of JSON values."""
    *parents, last = draw(st.sampled_from(list(places(values))[1:]))
    reduce(getitem, parents, values)[last] = draw(NONSENSE)


@given(PATHS, st.lists(st.integers(0, 900), max_size=12), st.sampled_from(["\n", "\r\n", "\r"]))
def test_a_stream_reads_the_same_wherever_it_is_cut(path, cuts, newline):
    whole = b"".join(events(path, newline))
    passed, row = tapped(path, [whole[start:end] for start, end in pairwise([0, *sorted(cuts), None])])
    assert (passed, row.status, row.cost) == (whole, "ok", 250_000)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_usage_that_the_caller_did_not_ask_for_is_cut_out_whole(newline):
    *text, usage, done = events("chat/completions", newline)
    single_bytes = [bytes([byte]) for byte in b"".join([*text, usage, done])]
    passed, row = tapped("chat/completions", single_bytes, SENT | {"stream": True})
    assert (passed, row.cost) == (b"".join([*text, done]), 250_000)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_each_event_is_passed_on_as_soon_as_it_has_ended(newline):
    tap = answer_with("messages", Reply(200), STREAMED).tap
    for event in events("messages", newline):
        assert list(tap.feed(event)) == [event]
    tap.close()


def test_a_byte_order_mark_hides_no_event():
    _, row = tapped(GEMINI, [b"\xef\xbb\xbf" + events(GEMINI)[-1]])
    assert (row.status, row.cost) == ("ok", 250_000)


@given(PATHS, st.data())
def test_a_stream_with_nonsense_in_it_is_passed_on_and_booked(path, data):
    texts = [event.partition(b"data: ")[2] for event in events(path) if b"[DONE]" not in event]
    values = list(map(json.loads, texts))
    spoil(values, data.draw)
    chunks = [b"data: %s\n\n" % json.dumps(value).encode() for value in values]
    passed, row = tapped(path, chunks)
    assert passed == b"".join(chunks)
    assert min(structs.astuple(row.usage)) >= 0


@given(PATHS, st.data())
def test_an_answer_with_nonsense_in_it_is_booked(path, data):
    values = [ANSWERS[path](SENT, "ok", (90, 7)).body]
    spoil(values, data.draw)
    body = json.dumps(values[0]).encode()
    assert min(structs.astuple(answer_with(path, Reply(200, body=body)).metered.row.usage)) >= 0


def test_a_stop_reason_that_is_no_text_does_not_break_the_stream():
    event = b'data: {"type":"message_delta","delta":{"stop_reason":[]}}\n\n'
    assert tapped("messages", [event])[0] == event


def test_media_tokens_are_never_more_than_the_output_that_they_are_part_of():
    details = [{"modality": modality, "tokenCount": 500} for modality in ("AUDIO", "IMAGE")]
    counts = {"promptTokenCount": 90, "candidatesTokenCount": 7, "candidatesTokensDetails": details}
    body = json.dumps({"usageMetadata": counts}).encode()
    usage = answer_with(GEMINI, Reply(200, body=body)).metered.row.usage
    assert usage.audio_output + usage.image_output == usage.output == 7


@pytest.mark.parametrize("logprob", ["high", 10**400], ids=["text", "huge"])
def test_an_answer_with_a_senseless_log_probability_is_no_draft(logprob):
    answer = upstream.chat(SENT).body
    answer["choices"][0]["logprobs"] = {"content": [{"logprob": logprob}]}
    api, _ = recognise("http://127.0.0.1/v1/chat/completions")
    assert content_of(api).draft(json.dumps(answer).encode()) is None
