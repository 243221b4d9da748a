"""A simulated provider's bill, by the published prompt-cache rules.

It shares no code with the planner, whose work it judges. Tokens are counted with `o200k_base`.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import json

from messor._core import count_tokens
from messor.cache.prompt_rules import Rules
from messor.spend.usage import Usage

Json = dict[str, Any]

MAX_MARKERS = 4
LOOK_BACK_BLOCKS = 20
AUTOMATIC_STEP_TOKENS = 128
_MARKER_KEYS = ("cache_control", "prompt_cache_breakpoint")


class Rejected(Exception):
    """The provider would answer 400."""


class _Block(NamedTuple):
    prefix: int
    tokens: int
    marker: Json | None


@functools.lru_cache(maxsize=1 << 14)
def tokens_in(text: str) -> int:
    return count_tokens(text)


class Billing:
    """One account's prompt cache."""

    def __init__(self, rules: Rules | None) -> None:
        self._rules = rules
        self._entries: dict[int, tuple[float, int]] = {}
        """By prefix: when it expires, and its lifetime."""

    def bill(self, request: Json, now: float) -> Usage:
        blocks, rules = list(_blocks(request)), self._rules
        total = blocks[-1].tokens if blocks else 0
        if rules is None or not blocks:
            return Usage(total)
        if rules.style == "automatic":
            read = (
                self._read(blocks, range(len(blocks)), now) // AUTOMATIC_STEP_TOKENS * AUTOMATIC_STEP_TOKENS
            )
            self._write(blocks, dict.fromkeys(range(len(blocks)), rules.short_seconds), rules, now)
            return Usage(total - read, read)
        marks = _marks(request, blocks, rules)
        reach = LOOK_BACK_BLOCKS if rules.style == "markers" else len(blocks)
        read = self._read(
            blocks, {index for mark in marks for index in range(max(mark - reach + 1, 0), mark + 1)}, now
        )
        written = self._write(blocks, marks, rules, now)
        end = max([read, *written])
        long = max([read, *(tokens for tokens, seconds in written.items() if seconds > rules.short_seconds)])
        return Usage(total - end, read, end - long, long - read)

    def _read(self, blocks: list[_Block], reachable: range | set[int], now: float) -> int:
        for index in sorted(reachable, reverse=True):
            expires, lifetime = self._entries.get(blocks[index].prefix, (0, 0))
            if expires > now:
                self._entries[blocks[index].prefix] = now + lifetime, lifetime
                return blocks[index].tokens
        return 0

    def _write(self, blocks: list[_Block], marks: dict[int, int], rules: Rules, now: float) -> dict[int, int]:
        long_enough = {
            index: seconds for index, seconds in marks.items() if blocks[index].tokens >= rules.minimum_tokens
        }
        for index, seconds in long_enough.items():
            # A live entry keeps the lifetime that was paid for.
            expires, paid = self._entries.get(blocks[index].prefix, (0, 0))
            lifetime = paid if expires > now else seconds
            self._entries[blocks[index].prefix] = now + lifetime, lifetime
        return {blocks[index].tokens: seconds for index, seconds in long_enough.items()}


def _marks(request: Json, blocks: list[_Block], rules: Rules) -> dict[int, int]:
    markers = {index: block.marker for index, block in enumerate(blocks) if block.marker is not None}
    is_implicit = (
        rules.style == "breakpoints" and request.get("prompt_cache_options", {}).get("mode") != "explicit"
    )
    if is_implicit or "cache_control" in request:
        markers.setdefault(len(blocks) - 1, request.get("cache_control", {}))
    marks = {
        index: rules.long_seconds if marker.get("ttl") == "1h" else rules.short_seconds
        for index, marker in markers.items()
    }
    if len(marks) > MAX_MARKERS:
        raise Rejected(f"at most {MAX_MARKERS} blocks may have a cache marker")
    if list(marks.values()) != sorted(marks.values(), reverse=True):
        raise Rejected("a 1h marker must not come after a 5m marker")
    return marks


def _blocks(request: Json) -> Iterator[_Block]:
    parts: list[tuple[Any, Json]] = [
        ("tool", tool) for tool in request.get("tools") or () if not tool.get("defer_loading")
    ]
    for message in [{"role": "system", "content": request.get("system")}, *request["messages"]]:
        content = message.get("content") or []
        pieces = [{"type": "text", "text": content}] if isinstance(content, str) else content
        parts += [(message["role"], piece) for piece in (*pieces, *(message.get("tool_calls") or ()))]
    prefix, tokens = hash((request["model"], request.get("prompt_cache_key"))), 0
    for role, part in parts:
        marker = next((part[key] for key in _MARKER_KEYS if key in part), None)
        if marker is not None:
            if part.get("type") in ("thinking", "redacted_thinking") or part.get("text") == "":
                raise Rejected("thinking blocks and empty text take no cache marker")
            part = {key: value for key, value in part.items() if key not in _MARKER_KEYS}
        text = part.get("text") or part.get("content")
        text = text if isinstance(text, str) else json.encode(part).decode()
        prefix, tokens = hash((prefix, role, part.get("tool_use_id"), text)), tokens + tokens_in(text) + 3
        yield _Block(prefix, tokens, marker)
