"""`messor.ToolSession`: routing inside a custom runtime, with no model turn."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from messor.errors import InputError
from messor.money import to_tokens
from messor.tools.index import ToolIndex
from messor.tools.schemas import Tool, as_given

FALLBACKS_TO_OPEN = 2
LEAST_CACHED_TOKENS = 1024
_CANDIDATES = 3
_ARGUMENT_KEYS = (
    "properties",
    "additionalProperties",
    "patternProperties",
    "$ref",
    "anyOf",
    "oneOf",
    "allOf",
)

Reason = Literal["no match", "no clear lead", "circuit open", "rejected", "cached registry is cheaper"]


@dataclass(frozen=True)
class Route:
    """What a runtime does next."""

    action: Literal["run", "plan", "fallback"]
    """Run `tool` with no arguments; have the planner fill in its arguments; or let the planner choose."""
    tools: list[str]
    """Empty in a fallback, and more than one only in a shortlist."""
    schemas: list[Any] = field(repr=False)
    """The tools for the planner's request, as they were given."""
    reason: Reason | None = None
    candidates: list[tuple[str, float]] = field(default_factory=list, repr=False)

    @property
    def tool(self) -> str | None:
        return self.tools[0] if self.tools else None

    def to_dict(self, *, verbose: bool = False) -> dict[str, Any]:
        brief = {"action": self.action} | ({"tools": self.tools} if self.tools else {"reason": self.reason})
        scores = {name: round(score, 3) for name, score in self.candidates}
        return {**brief, "candidates": scores} if verbose else brief


class ToolSession:
    """Routes the steps of one task. Make one for each task; they can share an index.

    Args:
        shortlist: Where no tool has a clear lead, offer this many in place of the whole registry.
        probe_after: How many steps an open circuit skips before it tries routing again.
        cache_read: The planner's price for cached input, as a share of its price for plain input.
    """

    def __init__(
        self, index: ToolIndex, *, shortlist: int = 0, probe_after: int = 2, cache_read: float = 0.1
    ) -> None:
        if not isinstance(index, ToolIndex):
            raise InputError(f"a session needs a messor.ToolIndex, not {type(index).__name__}")
        for name, count in ("shortlist", shortlist), ("probe_after", probe_after):
            if type(count) is not int or count < 0:
                raise InputError(f"{name} must be a whole number, 0 or more, not {count!r}")
        if not isinstance(cache_read, int | float) or not 0 <= cache_read <= 1:
            raise InputError(f"cache_read must be a share from 0 to 1, not {cache_read!r}")
        self._index, self._probe_after, self._cache_read = index, probe_after, cache_read
        self._shortlist = shortlist
        self._fallbacks_in_a_row = self._steps_to_skip = 0
        self._last_routed: tuple[Route, int] | None = None
        """With the fallbacks in a row before it, which count again if it is rejected."""

    @property
    def circuit_open(self) -> bool:
        return self._fallbacks_in_a_row >= FALLBACKS_TO_OPEN

    def route(self, step: str, *, history_tokens: int | None = None) -> Route:
        """Decides how a step, described in words, gets its tool.

        Changing the tools makes a provider bill the whole prompt afresh. Given `history_tokens`, the
        size of the prompt without its tools, the registry is kept wherever that would cost more.
        """
        if history_tokens is not None:
            history_tokens = to_tokens(history_tokens, "history_tokens")
        if self._steps_to_skip:
            self._steps_to_skip -= 1
            return self._whole_registry("circuit open", [])
        ranked = self._index.rank(step, max(_CANDIDATES, self._shortlist))
        is_clear = _lead(ranked) >= self._index.thresholds.clear_lead
        names = [name for name, _ in ranked[: 1 if is_clear else self._shortlist]]
        if not names:
            self._count_fallback()
            return self._whole_registry("no clear lead" if ranked else "no match", ranked)
        fallbacks_before, self._fallbacks_in_a_row = self._fallbacks_in_a_row, 0
        tools = [self._index.tools[name] for name in names]
        if is_clear and _needs_no_planner(tools[0]):
            route = Route("run", names, [], candidates=ranked)
        elif history_tokens is None or self._narrowing_pays(names, history_tokens):
            route = Route("plan", names, as_given(tools), candidates=ranked)
        else:
            return self._whole_registry("cached registry is cheaper", ranked)
        self._last_routed = route, fallbacks_before
        return route

    def reject(self) -> Route:
        """Says that the tool just routed to was the wrong one, and gives the fallback for that step."""
        if self._last_routed is None:
            raise InputError("there is nothing to reject: the last step was not routed to a tool")
        route, self._fallbacks_in_a_row = self._last_routed
        self._count_fallback()
        return self._whole_registry("rejected", route.candidates)

    def _count_fallback(self) -> None:
        self._fallbacks_in_a_row += 1
        if self.circuit_open:
            self._steps_to_skip = self._probe_after

    def _whole_registry(self, reason: Reason, candidates: list[tuple[str, float]]) -> Route:
        self._last_routed = None
        schemas = as_given(list(self._index.tools.values()))
        return Route("fallback", [], schemas, reason, candidates)

    def _narrowing_pays(self, names: list[str], history_tokens: int) -> bool:
        """The whole registry is taken to be in the provider's cache, which is its best case."""
        tokens = self._index.schema_tokens
        whole = sum(tokens.values()) + history_tokens
        narrowed = sum(tokens[name] for name in names) + history_tokens
        return whole < LEAST_CACHED_TOKENS or narrowed < whole * self._cache_read


def _lead(ranked: list[tuple[str, float]]) -> float:
    """How far the best score is above the second. A missing tool scores 0."""
    best, second, *_ = [score for _, score in ranked] + [0.0, 0.0]
    return best - second


def _needs_no_planner(tool: Tool) -> bool:
    return tool.read_only and not any(map(tool.parameters.get, _ARGUMENT_KEYS))
