"""Climbs a ladder of models until an answer can be trusted."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from messor.errors import InputError
from messor.routing.drafts import Draft, Expected, final_answer, is_valid
from messor.runs.scope import checked_score

CONFIDENT = 0.7
Method = Literal["check", "logprobs", "validity", "agreement"]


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
