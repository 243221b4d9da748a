"""`messor.ToolIndex`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from messor import _core, state
from messor.errors import InputError, StoreError
from messor.tools.schemas import Tool, declarations
from messor.tools.text import text_of

# A score of 1 is one mention of a word that no other tool has.
LEAST_SCORE = 1.25


class ToolIndex:
    """Finds the tools that a query needs.

    Args:
        tools: OpenAI, Anthropic, Gemini, MCP or bare schemas.
    """

    def __init__(self, tools: Iterable[Any], *, home: str | None = None) -> None:
        if isinstance(tools, (str, bytes, Mapping)) or not isinstance(tools, Iterable):
            raise InputError(f"tools must be a list of schemas, not {type(tools).__name__}")
        self.tools: dict[str, Tool] = {}
        for tool in declarations(tools):
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise InputError(f"two tools are named {tool.name!r}")
        self._names = list(self.tools)
        self._numbers = {name: number for number, name in enumerate(self._names)}
        texts = list(map(text_of, self.tools.values()))
        self._store = state.load(home)[0]
        self._core = _core.Tools(self._store.learned, texts)

    def select(self, query: str, k: int = 5) -> list[str]:
        """The names of up to `k` tools, best first, or none when no tool matches well."""
        if type(k) is not int or k < 1:
            raise InputError(f"k must be a whole number from 1 up, not {k!r}")
        _check_query(query)
        try:
            self._core.catch_up()
        except StoreError as error:
            self._note_fault(error)
        hits = self._core.top(query, min(k, len(self._names)))
        return [self._names[number] for number, _ in hits] if hits and hits[0][1] >= LEAST_SCORE else []

    def observe(self, query: str, name: str) -> None:
        """Learns that the tool `name` was called for `query`."""
        _check_query(query)
        if not isinstance(name, str) or name not in self._numbers:
            raise InputError(f"no tool is named {name!r}")
        try:
            self._core.observe(query, self._numbers[name])
        except StoreError as error:
            self._note_fault(error)

    def _note_fault(self, error: StoreError) -> None:
        self._store.note_fault(error, "tool selection learns in this process only")


def _check_query(query: object) -> None:
    if not isinstance(query, str):
        raise InputError(f"a query must be text, not {type(query).__name__}")
