"""The core's router, as `Router` and the call path use it. A broken store never stops it."""

import time
from collections.abc import Callable, Sequence
from typing import NoReturn

from messor import _core
from messor.errors import InputError, StoreError
from messor.routing.cascade import Cascade, Climb
from messor.routing.drafts import Expected
from messor.routing.pool import Pool
from messor.state import Store

MAX_TOKENS = 2**31

Need = tuple[str, float, int]
"""A request's task type, its time, and the most tokens that its answer may have."""


class Learner:
    def __init__(
        self, store: Store, name: str, pool: Pool, cascade: Cascade, quality: float, slots: int
    ) -> None:
        self._store, self._name, self.pool, self.cascade = store, name, pool, cascade
        self.core = _core.Router(store.learned, name, pool.profiles(), quality, slots)

    def prepare(self) -> None:
        """Reads and fits what was learned, so that the first call need not."""
        self.despite_faults(self.core.catch_up)
        self.core.prepare(self.cascade.method in (True, "agreement"))

    def decide(
        self,
        features: _core.Features,
        need: Need,
        excluded: Sequence[int] = (),
        current: tuple[int, float] | None = None,
    ) -> _core.Choice | None:
        self.despite_faults(self.core.catch_up)
        return self.core.choose(features, need, excluded, current)

    def climb(self, features: _core.Features, need: Need, expected: Expected) -> Climb:
        cascade, names = self.cascade, self.pool.names
        method = cascade.method_for(expected, len(names))
        self.despite_faults(self.core.catch_up)
        ladder = self.core.ladder(features, need, method != "agreement", cascade.fallback) or self.refuse(
            features, need
        )
        rungs, chances = [names[rung] for rung in ladder["rungs"]], zip(names, ladder["chances"], strict=True)
        return Climb(rungs, ladder["planned"], ladder["best"], method, dict(chances), cascade.check, expected)

    def refuse(self, features: _core.Features, need: Need) -> NoReturn:
        raise InputError(
            f"no model of pool {self._name!r} can take this request of about {features.tokens + need[2]:,} tokens:"
            " check context_tokens, tools and images"
        )

    def learn(
        self,
        features: _core.Features,
        task: str,
        model: str,
        score: float,
        tokens: tuple[int | None, int | None] = (None, None),
        answer: bytes | None = None,
    ) -> None:
        self.despite_faults(self.core.scored, features, (time.time(), model, task), score, tokens, answer)

    def note_call(self, model: str, at: float, seconds: float | None) -> None:
        """`seconds` is None if the model gave no answer."""
        self.despite_faults(self.core.called, at, model, seconds)

    def trail(self, task: str | None) -> tuple[list[int], list[float]]:
        """Each tier's slots, and its share of the pheromone."""
        self.despite_faults(self.core.catch_up_on_outcomes)
        return self.core.trail(task)

    def despite_faults(self, action: Callable[..., None], *arguments: object) -> None:
        try:
            action(*arguments)
        except StoreError as error:
            self._store.note_fault(error, "the router learns in this process only")
