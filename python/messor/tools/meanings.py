"""Ranks tools by their embeddings together with their words."""

import hashlib
import re
import time
from collections.abc import Callable, Sequence

import numpy as np

from messor import _core
from messor.embed.embedder import Vector, shared, unit
from messor.errors import StoreError
from messor.state import Store
from messor.tools.text import ToolText

WORDS_WEIGHT = 0.15
# A tool's own text counts for as much as this many queries.
OWN_WEIGHT = 2.0
_MAX_BYTES, _MAX_TOOLS, _KEPT_SECONDS = 1 << 28, 100_000, 365 * 86_400
_WORD_BREAK = re.compile(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


class Meanings:
    """A tool's vector is the sum of its own and its queries'. The store keeps it, so a tool is embedded once."""

    def __init__(
        self, model: str, texts: Sequence[ToolText], store: Store, note_fault: Callable[[StoreError], None]
    ) -> None:
        self._embedder, self._note_fault = shared(model), note_fault
        self._stored = store.part(_core.Entries, store.home, "embeddings", _MAX_BYTES, _MAX_TOOLS)
        sentences = list(map(_sentence, texts))
        self._keys = [
            hashlib.sha256(self._embedder.digest + sentence.encode(errors="replace")).digest()[:16]
            for sentence in sentences
        ]
        self._sums = np.zeros((len(texts), self._embedder.dimensions), np.float32)
        for tool, sentence in enumerate(sentences):
            if not self._load(tool):
                self._add(tool, OWN_WEIGHT * self._embedder.embed(sentence))
        self._directions = unit(self._sums)

    def top(self, query: str, word_scores: bytes, count: int) -> list[tuple[int, float]]:
        # `@` would start the BLAS library's threads, which cost more than this product.
        scores = np.einsum("td,d->t", self._directions, self._embedder.embed(query))
        scores += WORDS_WEIGHT * np.log1p(np.frombuffer(word_scores, np.float32))
        best = np.argsort(-scores, kind="stable")[:count]
        return list(zip(best.tolist(), scores[best].tolist(), strict=True))

    def observe(self, query: str, tool: int) -> None:
        vector = self._embedder.embed(query)
        self._load(tool)
        self._add(tool, vector)
        self._directions[tool] = unit(self._sums[tool])

    def _load(self, tool: int) -> bool:
        try:
            stored = self._stored.get(self._keys[tool], time.time())
        except StoreError as error:
            self._note_fault(error)
            return False
        if stored is None or len(stored) != self._sums[tool].nbytes:
            return False
        self._sums[tool] = np.frombuffer(stored, np.float32)
        return True

    def _add(self, tool: int, vector: Vector) -> None:
        self._sums[tool] += vector
        try:
            self._stored.put(self._keys[tool], self._sums[tool].tobytes(), time.time(), _KEPT_SECONDS)
        except StoreError as error:
            self._note_fault(error)


def _sentence(text: ToolText) -> str:
    name, rest = (
        _WORD_BREAK.sub(" ", part).lower() for part in (text.name, f"{text.parameters} {text.values}")
    )
    return f"{name}: {text.description} {rest}"
