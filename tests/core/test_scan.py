import json
from contextlib import suppress

import messor
import pytest
from calling import without_markers
from hypothesis import given
from hypothesis import strategies as st
from messor import _core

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


@pytest.mark.parametrize("odd", ["{ }", '"a bare string"'])
def test_no_marker_is_planned_where_it_would_spoil_the_request(odd, home):
    body = b'{"messages":[{"content":[{"type":"text","text":"Be brief."},%s]}]}' % odd.encode()
    rules = {"style": "markers", "minimum_tokens": 1, "read": 0.1, "write": 1.25}
    rules = _core.CacheRules(rules | {"short_seconds": 300, "long_seconds": 3600})
    request, planner = _core.Request(body), _core.PromptCache(home)
    for now in range(1, 6):
        plan = planner.plan(request, rules, SCOPE, "model-a", now, True)
        planner.learn(plan, 10, True)
    assert plan.markers == [(0, False)]


def test_very_many_images_are_each_counted_once():
    nested = {"type": "image", "content": [{"type": "image"}]}
    request = _core.Request(json.dumps({"system": [nested] * 200_000}, separators=(",", ":")).encode())
    assert request.text_bytes == len('{"system":[]}') + 200_000 - 1


def test_a_panic_in_the_core_is_an_ordinary_exception():
    with pytest.raises(RuntimeError, match="out of bounds"):
        _core.Request(b"{}").edit({}, [(9, b"")])


def test_space_around_a_question_does_not_change_its_wording():
    def key(question):
        return _core.Request(json.dumps({"input": question}).encode()).rewording_key(SCOPE)

    assert key("List these: ") == key("List these:") is not None
