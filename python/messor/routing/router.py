"""`messor.Router`."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from msgspec import msgpack

from messor import _core, state
from messor.errors import InputError
from messor.money import to_tokens
from messor.routing.cascade import Cascade, Method
from messor.routing.choice import Choice
from messor.routing.drafts import Draft, Expected, final_answer
from messor.routing.learner import MAX_TOKENS, Learner
from messor.routing.models import Model
from messor.routing.pool import Pool
from messor.routing.slots import Occupancy
from messor.runs.names import checked_name
from messor.runs.scope import checked_count, checked_score
from messor.spend.catalogue import Catalogue

DEFAULT_QUALITY = 0.98
MAX_SLOTS = 100_000


class Router:
    """Learns the cheapest model that is good enough for each prompt.

    Args:
        models: The pool. A bare name is looked up.
        quality: The share of the best model's quality to keep.
        name: Routers of one name share what they learn. Calls ask for one with `model="messor/NAME"`.
        cascade: Try cheap models first and escalate. "logprobs", "validity" or "agreement" says what
            confidence comes from; True picks by the request.
        check: Scores a `Draft` from 0 to 1. Giving one turns the cascade on.
        fallback: The last rung of a cascade. By default, the model most likely to succeed.
        baseline: The model that savings are stated against. By default, the one that does best.
        slots: How many worker slots are divided among the tiers.
        limit_concurrency: Make calls wait for a free slot of their tier, in this process.
        remember: Let the commands find this pool under its name.
    """

    def __init__(
        self,
        models: Iterable[Model | str],
        quality: float = DEFAULT_QUALITY,
        *,
        name: str = "auto",
        cascade: bool | Method = False,
        check: Callable[[Draft], float] | None = None,
        fallback: str | None = None,
        baseline: str | None = None,
        slots: int = 18,
        limit_concurrency: bool = False,
        remember: bool = True,
        home: str | None = None,
    ) -> None:
        store, settings = state.load(home)
        pool = Pool(models, Catalogue(store, settings["models"]))
        self.name, self.models, self.tiers = checked_name(name, "router"), pool.models, pool.tiers
        if not isinstance(slots, int) or not len(pool.tiers) <= slots <= MAX_SLOTS:
            raise InputError(
                f"slots must be from {len(pool.tiers)}, one for each tier, to {MAX_SLOTS:,}, not {slots!r}"
            )
        self.baseline = pool.optional_index(baseline)
        self.occupancy = Occupancy() if limit_concurrency else None
        self._quality = _checked_quality(quality)
        climbing = Cascade(cascade, check, pool.optional_index(fallback))
        self.learner = Learner(store, self.name, pool, climbing, self._quality, slots)
        if remember:
            described = {"models": pool.settings, "quality": self._quality, "slots": slots}
            self.learner.despite_faults(store.learned.set, "pools", self.name, msgpack.encode(described))

    @classmethod
    def named(cls, name: str = "auto", *, remembered: bool = False) -> Router:
        """The router of `[pools.NAME]` in messor.toml or, if `remembered`, the last one made under that name."""
        store, settings = state.load()
        if name in settings["pools"]:
            return cls(**settings["pools"][name], name=name)
        if remembered and (stored := store.learned.get("pools", name)):
            pool = msgpack.decode(stored)
            known = Model.__dataclass_fields__
            models = [
                Model(model, **{key: value for key, value in given.items() if key in known})
                for model, given in pool.pop("models").items()
            ]
            return cls(models, **pool, name=name)
        raise InputError(
            f"there is no pool named {name!r}: pass router= to messor.wrap, or list its models under [pools.{name}] in messor.toml"
        )

    @property
    def quality(self) -> float:
        return self._quality

    @quality.setter
    def quality(self, quality: float) -> None:
        self._quality = _checked_quality(quality)
        self.learner.core.set_quality(self._quality)

    def choose(
        self, prompt: str, task_type: str | None = None, *, tools: bool = False, images: bool = False
    ) -> Choice:
        """Picks a model, with no model call. `tools` and `images` say what the request needs."""
        features, need = _core.Features(prompt, tools, images), (task_type or "", time.time(), 0)
        return Choice(self, self.learner.decide(features, need) or self.learner.refuse(features, need))

    def observe(
        self,
        prompt: str,
        model: str,
        score: float,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        task_type: str | None = None,
        *,
        answer: str | None = None,
        tools: bool = False,
        images: bool = False,
    ) -> None:
        """Learns how a model did on a prompt. With the `answer`, of which a hash is kept, cascades are planned better."""
        self.learner.pool.index_of(model)
        tokens = (
            _checked_tokens(input_tokens, "input_tokens"),
            _checked_tokens(output_tokens, "output_tokens"),
        )
        key = None if answer is None else final_answer(Draft(answer))
        self.learner.learn(
            _core.Features(prompt, tools, images), task_type or "", model, checked_score(score), tokens, key
        )

    def cascade(
        self, prompt: str, ask: Callable[[str], Draft | str | None], task_type: str | None = None
    ) -> Draft:
        """Runs a cascade in a runtime of your own. `ask` gets a model's name and gives its answer, or None if it has none."""
        features, learner = _core.Features(prompt, False, False), self.learner
        climb = learner.climb(features, (task_type or "", time.time(), 0), Expected())
        last = Draft(finished=False)
        while model := climb.next_model:
            answer = ask(model)
            draft = (
                Draft(answer, model=model)
                if isinstance(answer, str)
                else answer and replace(answer, model=model)
            )
            accepted, last = climb.accepts(draft), draft or last
            if draft and climb.check:
                learner.learn(features, task_type or "", model, climb.confidence)
            if accepted:
                break
        return last

    def slots(self, task_type: str | None = None) -> dict[str, int]:
        """How the worker slots are divided among tiers, for one task type or for all."""
        return dict(zip(self.tiers, self.learner.trail(task_type)[0], strict=True))

    def pheromones(self, task_type: str | None = None) -> dict[str, float]:
        """Each tier's share of the recent cheap successes."""
        return dict(zip(self.tiers, self.learner.trail(task_type)[1], strict=True))

    def health(self) -> dict[str, dict[str, Any]]:
        """By model: its standing overall, by task type and by kind of context, and its availability."""
        learner = self.learner
        learner.despite_faults(learner.core.catch_up)
        return dict(zip(learner.pool.names, learner.core.health(), strict=True))

    def log(self, count: int = 20) -> list[dict[str, Any]]:
        """The latest outcomes and calls, oldest first."""
        events = (
            event
            for entry in self.learner.core.log(checked_count(count, "count"))
            for event in entry.values()
        )
        return [
            {name: value for name, value in event.items() if name not in ("features", "answer")}
            for event in events
        ]


def _checked_quality(quality: float) -> float:
    if isinstance(quality, bool) or not isinstance(quality, int | float) or not 0 < quality <= 1:
        raise InputError(f"quality must be a number above 0 and up to 1, not {quality!r}")
    return quality


def _checked_tokens(tokens: int | None, name: str) -> int | None:
    return None if tokens is None else min(to_tokens(tokens, name), MAX_TOKENS)
