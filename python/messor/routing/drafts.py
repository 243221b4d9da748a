"""A model's answer: whether it has the shape that was asked for, and what it comes to."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import DecodeError, json

_SHORT_ANSWER_CHARS = 100
_STATED_ANSWER = re.compile(
    r"\\boxed\{(.{1,100})\}|\banswer(?: is|[\"*]*:)[\s:*]*(.+?)(?=\.\s|\n|$)", re.IGNORECASE
)
_ENCLOSED = re.compile(r'\(([^()]*)\)|"([^"]*)"[\s,}]*')


@dataclass(frozen=True)
class Draft:
    """A model's answer, as a router's `check` sees it."""

    text: str = ""
    tool_calls: Sequence[tuple[str, Any]] = ()
    """Each call's name and arguments. Arguments that are not JSON stay text."""
    logprobs: Sequence[float] = ()
    finished: bool = True
    model: str = ""


@dataclass(frozen=True)
class Expected:
    """The shapes that a request asked for."""

    schema: Mapping[str, Any] | None = None
    tools: Mapping[str, Mapping[str, Any]] | None = None
    logprobs: bool = False


def final_answer(draft: Draft) -> bytes | None:
    """What two answers must share to agree: the tool calls, the JSON, or a short or stated answer."""
    if draft.tool_calls:
        return b" ".join(sorted(json.encode(call, order="sorted") for call in draft.tool_calls))
    text = draft.text.strip()
    if isinstance(value := decoded(text), dict | list):
        return json.encode(value, order="sorted")
    if stated := _STATED_ANSWER.findall(text[-1000:]):
        text = "".join(stated[-1])
    short = " ".join(text.split()).strip(".*$ ")
    if enclosed := _ENCLOSED.fullmatch(short):
        short = "".join(enclosed.groups(""))
    # After a colon, the answer is still to come.
    is_whole = len(short) <= _SHORT_ANSWER_CHARS and not short.endswith(":")
    return short.encode(errors="replace") if is_whole else None


def decoded(text: str) -> Any:
    """The JSON value of `text`, or the text itself if it is not JSON."""
    try:
        return json.decode(text)
    except (DecodeError, RecursionError, UnicodeError):
        return text


def is_valid(draft: Draft, expected: Expected) -> bool:
    if not draft.finished or not (draft.text.strip() or draft.tool_calls):
        return False
    if draft.tool_calls:
        tools = expected.tools
        return all(
            tools is None or (name in tools and isinstance(arguments, dict) and _fits(arguments, tools[name]))
            for name, arguments in draft.tool_calls
        )
    return expected.schema is None or (
        (value := decoded(draft.text)) is not draft.text and _fits(value, expected.schema)
    )


def _fits(value: object, schema: Mapping[str, Any]) -> bool:
    if not schema:
        return True
    from messor.routing.conformance import fits

    return fits(value, schema)
