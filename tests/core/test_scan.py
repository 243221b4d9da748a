import json
from contextlib import suppress
from itertools import pairwise

import messor
from calling import without_markers
from hypothesis import given
from hypothesis import strategies as st
from messor import _core, state
from messor.calls.apis import recognise
from messor.calls.engine import Engine
from messor.calls.pipeline import Pipeline
from messor.calls.steps import Reply
from messor.runs.scope import Scope
from upstream import messages

TEXT = st.text('ab"\\\n é😀{}[],:', max_size=60)
KEYS = st.sampled_from(
    [
        "type",
        "text",
        "content",
        "role",
        "parts",
        "cache_control",
        "output",
        "tool_calls",
        "source",
        "url",
        "inlineData",
        "usage",
        "choices",
        "delta",
    ]
)
NAMES = st.sampled_from(["image", "document", "thinking", "system", "tool", "text", "message_delta"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT | NAMES,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=25,
)
BODIES = st.dictionaries(
    st.sampled_from(["model", "messages", "system", "tools", "input", "contents", "cache_control", "other"]),
    VALUES,
    min_size=1,
)
SCOPE = bytes(16)


@given(BODIES, st.sampled_from([None, 1]), st.booleans())
def test_every_field_is_found_and_an_edit_changes_only_its_own(body, indent, ascii_only):
    request = _core.Request(json.dumps(body, indent=indent, ensure_ascii=ascii_only).encode())
    assert {name: json.loads(request.field(name)) for name in body} == body
    assert json.loads(request.edit({"other": b"[1]", "new": b"2"})) == body | {"other": [1], "new": 2}
    assert json.loads(request.options()).items() <= body.items()
    assert request.count_tokens() >= 0


@given(BODIES, BODIES)
def test_keys_agree_exactly_when_requests_do(one, other):
    def key(body):
        return _core.Request(json.dumps(body).encode()).key(SCOPE, 0)

    assert key(one) == key(dict(reversed(one.items())))
    assert (key(one) == key(other)) == (json.dumps(sorted(one.items())) == json.dumps(sorted(other.items())))


@given(BODIES, st.data())
def test_damaged_json_is_refused_or_read_but_never_crashes(body, draw):
    raw = json.dumps(body).encode()
    at = draw.draw(st.integers(0, len(raw) - 1))
    with suppress(messor.InputError):
        assert (
            _core.Request(raw[:at] + draw.draw(st.binary(max_size=2)) + raw[at + 1 :]).text_bytes
            <= len(raw) + 1
        )


@given(st.lists(TEXT.filter(bool), min_size=1, max_size=5), st.booleans())
def test_marking_any_block_changes_nothing_else(texts, as_blocks):
    body = {
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": text}] if as_blocks else text}
            for text in texts
        ]
    }
    marked = json.loads(
        _core.Request(json.dumps(body).encode()).edit(
            {}, [(block, b'"cache_control":{}') for block in range(len(texts))]
        )
    )
    assert without_markers(marked) == without_markers(body)
    assert _core.Request(json.dumps(marked).encode()).markers == len(texts)


def answer_with(url, reply):
    steps = Pipeline(Engine(*state.load())).handle(
        recognise(url), url, [], b'{"model":"model-a","max_tokens":9}', Scope(), object
    )
    next(steps)
    try:
        steps.send(reply)
    except StopIteration as stop:
        return stop.value


@given(st.lists(st.integers(0, 700), max_size=12), st.sampled_from(["\n", "\r\n"]))
def test_a_stream_reads_the_same_wherever_it_is_cut(cuts, newline):
    whole = (
        "".join(messages({"model": "model-a", "stream": True}, "a|é", (90, 7)).body)
        .replace("\n", newline)
        .encode()
    )
    answer, metered = answer_with("http://127.0.0.1/v1/messages", Reply(200)), []
    answer.when_metered(metered.append)
    edges = [0, *sorted(cuts), len(whole)]
    passed = [piece for start, end in pairwise(edges) for piece in answer.tap.feed(whole[start:end])]
    assert b"".join(passed) + answer.tap.end() == whole
    assert [(item.row.status, item.row.cost) for item in metered] == [("ok", 250_000)]


@given(
    VALUES, st.sampled_from(["chat/completions", "responses", "messages", "models/model-a:generateContent"])
)
def test_nonsense_from_a_provider_is_passed_on_and_booked(value, path):
    body, url = json.dumps(value).encode(), f"http://127.0.0.1/v1/{path}"
    assert answer_with(url, Reply(200, body=body)).metered.row.estimated
    tap, event = answer_with(url, Reply(200)).tap, b"data: %s\n\n" % body
    assert b"".join(tap.feed(event)) + tap.end() == event
