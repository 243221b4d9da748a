"""Climbs a ladder of models until an answer can be trusted."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from msgspec import DecodeError, json

from messor.errors import InputError
from messor.runs.scope import checked_score

CONFIDENT = 0.7
Method = Literal["check", "logprobs", "validity", "agreement"]

_SHORT_ANSWER_CHARS = 100
_STATED_ANSWER = re.compile(
    r"\\boxed\{(.{1,100})\}|\banswer(?: is|[\"*]*:)[\s:*\"(]*([^\n\")]{1,100})", re.IGNORECASE
)
_JSON_TYPES: dict[str, type | tuple[type, ...]] = {
    "object": dict,
    "array": list,
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "null": type(None),
}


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


class Cascade:
    """How a router's cascades judge an answer, and where they end."""

    def __init__(
        self, method: bool | Method, check: Callable[[Draft], float] | None, fallback: int | None
    ) -> None:
        if method not in (True, False, *get_args(Method)) or (method == "check" and not check):
            raise InputError(
                f'cascade must be True, False, "logprobs", "validity" or "agreement", not {method!r}'
            )
        if check is not None and not callable(check):
            raise InputError(f"check must be a function of a draft, not {check!r}")
        self.method: bool | Method = "check" if check else method
        self.check, self.fallback = check, fallback

    def method_for(self, expected: Expected, models: int) -> Method:
        if isinstance(self.method, str):
            return self.method
        if expected.logprobs:
            return "logprobs"
        # Agreement needs two models to compare and a third to escalate to.
        return "validity" if expected.schema is not None or models < 3 else "agreement"


@dataclass
class Climb:
    """One cascade. Ask `next_model`, then give its answer, or None for an error, to `accepts`."""

    ladder: list[str]
    """The planned rungs, then the stronger models to go on to if the last answer is plainly bad."""
    planned: int
    best: int
    """The index of the model that does best on its own."""
    method: Method
    chances: Mapping[str, float]
    check: Callable[[Draft], float] | None = None
    expected: Expected = field(default_factory=Expected)
    confidence: float = 0.0
    _rung: int = 0
    _answers: list[bytes] = field(default_factory=list)

    @property
    def next_model(self) -> str | None:
        return self.ladder[self._rung] if self._rung < len(self.ladder) else None

    def accepts(self, draft: Draft | None) -> bool:
        self._rung += 1
        self.confidence = self._judge(draft) if draft and is_valid(draft, self.expected) else 0.0
        return self.confidence >= CONFIDENT

    def _judge(self, draft: Draft) -> float:
        if self.check:
            score = self.check(draft)
            try:
                return checked_score(score)
            except InputError as error:
                raise InputError(f"the router's check went wrong: {error}") from None
        if self.method == "logprobs" and draft.logprobs:
            return math.exp(min(sum(draft.logprobs) / len(draft.logprobs), 0))
        has_shape = draft.tool_calls or self.expected.schema is not None
        if self._rung >= self.planned or (self.method == "validity" and has_shape):
            return 1.0
        if self.method == "agreement" and (answer := final_answer(draft)):
            self._answers.append(answer)
            return float(self._answers.count(answer) > 1)
        # Prose cannot be compared, so all there is to go by is the forecast, and no second opinion helps.
        if self.method == "agreement" and self.chances[draft.model] < CONFIDENT:
            self._rung = self.planned - 1
        return self.chances[draft.model]


def final_answer(draft: Draft) -> bytes | None:
    """What two answers must share to agree: the tool calls, the JSON, or a short or stated answer."""
    if draft.tool_calls:
        return b" ".join(sorted(json.encode(call, order="sorted") for call in draft.tool_calls))
    text = draft.text.strip()
    if stated := _STATED_ANSWER.findall(text[-1000:]):
        text = "".join(stated[-1])
    elif isinstance(value := decoded(text), dict | list):
        return json.encode(value, order="sorted")
    short = " ".join(text.split()).strip(".*$ ")
    return short.encode(errors="replace") if len(short) <= _SHORT_ANSWER_CHARS else None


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


def _fits(value: Any, schema: Any) -> bool:
    """Checks types, enums and required fields, which is where a weak model goes wrong.

    A full validator would refuse the dialects that Gemini's and many tools' schemas are written in.
    """
    if not isinstance(schema, dict) or (value is None and schema.get("nullable")):
        return True
    kind = _JSON_TYPES.get(str(schema.get("type")).lower())
    if (kind and not isinstance(value, kind)) or value not in (schema.get("enum") or [value]):
        return False
    if isinstance(value, dict):
        properties = schema.get("properties") or {}
        return all(name in value for name in schema.get("required") or ()) and all(
            _fits(item, properties.get(name)) for name, item in value.items()
        )
    return not isinstance(value, list) or all(_fits(item, schema.get("items")) for item in value)
