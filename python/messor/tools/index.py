"""`messor.ToolIndex`."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import json

from messor import _core, embed, state
from messor.errors import InputError, StoreError
from messor.runs.scope import checked_count
from messor.tools.schemas import Tool, declarations
from messor.tools.text import text_of


class Thresholds(NamedTuple):
    least_score: float
    """Below this, the best tool is no match."""
    clear_lead: float
    """With this lead over the second, the best tool can be offered alone."""


# A score of 1 is one mention of a word that no other tool has.
BY_WORDS = Thresholds(0.75, 3.5)
WITH_EMBEDDINGS = Thresholds(0.3, 0.3)


class ToolIndex:
    """Finds the tools that a query needs.

    Args:
        tools: OpenAI, Anthropic, Gemini, MCP or bare schemas.
        embeddings: Also match by meaning, with the `embed` extra. True takes the default model;
            a folder or a model hub's name takes another.
    """

    def __init__(
        self,
        tools: Iterable[Any],
        *,
        embeddings: bool | str | os.PathLike[str] = False,
        home: str | None = None,
    ) -> None:
        if isinstance(tools, (str, bytes, Mapping)) or not isinstance(tools, Iterable):
            raise InputError(f"tools must be a list of schemas, not {type(tools).__name__}")
        if not isinstance(embeddings, (bool, str, os.PathLike)):
            raise InputError(
                f"embeddings must be True, False, a folder or a model's name, not {embeddings!r}"
            )
        self.tools: dict[str, Tool] = {}
        for tool in declarations(tools):
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise InputError(f"two tools are named {tool.name!r}")
        self._names = list(self.tools)
        self._numbers = {name: number for number, name in enumerate(self._names)}
        texts = list(map(text_of, self.tools.values()))
        self._store = state.load(home)[0]
        self._core = _core.Tools(self._store.learned, texts)
        self._meanings = None
        self.thresholds = WITH_EMBEDDINGS if embeddings else BY_WORDS
        if embeddings:
            embed.require_extra()
            from messor.tools.meanings import Meanings

            model = embed.DEFAULT_MODEL if embeddings is True else os.fspath(embeddings)
            self._meanings = Meanings(model, texts, self._store, self._note_fault)

    def select(self, query: str, k: int = 5) -> list[str]:
        """The names of up to `k` tools, best first, or none when no tool matches well."""
        return [name for name, _ in self.rank(query, k)]

    def rank(self, query: str, k: int = 5) -> list[tuple[str, float]]:
        """Like `select`, with each tool's score."""
        checked_count(k, "k")
        _check_query(query)
        try:
            self._core.catch_up()
        except StoreError as error:
            self._note_fault(error)
        if self._meanings and _has_letters(query):
            hits = self._meanings.top(query, self._core.scores(query), k)
        else:
            hits = self._core.top(query, min(k, len(self._names)))
        if not hits or hits[0][1] < self.thresholds.least_score:
            return []
        return [(self._names[number], score) for number, score in hits]

    def observe(self, query: str, name: str) -> None:
        """Learns that the tool `name` was called for `query`."""
        _check_query(query)
        if not isinstance(name, str) or name not in self._numbers:
            raise InputError(f"no tool is named {name!r}")
        try:
            self._core.observe(query, self._numbers[name])
        except StoreError as error:
            self._note_fault(error)
        if self._meanings and _has_letters(query):
            self._meanings.observe(query, self._numbers[name])

    @functools.cached_property
    def schema_tokens(self) -> dict[str, int]:
        """About how much of a prompt each tool takes."""
        encode = json.Encoder(enc_hook=str).encode
        return {
            name: _core.count_tokens(encode([name, tool.description, tool.parameters]).decode())
            for name, tool in self.tools.items()
        }

    def _note_fault(self, error: StoreError) -> None:
        self._store.note_fault(error, "tool selection learns in this process only")


def _check_query(query: object) -> None:
    if not isinstance(query, str):
        raise InputError(f"a query must be text, not {type(query).__name__}")


def _has_letters(query: str) -> bool:
    """A model gives even empty text a vector, which lies near some tool."""
    return any(map(str.isalpha, query))
