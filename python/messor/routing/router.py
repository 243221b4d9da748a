"""`messor.Router`."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, get_args

from msgspec import msgpack

from messor import _core, state
from messor.errors import InputError, StoreError
from messor.money import to_tokens
from messor.routing.cascade import Climb, Draft, Expected, Method, final_answer
from messor.routing.choice import Choice
from messor.routing.models import TIERS, Model, resolve
from messor.routing.slots import Occupancy
from messor.runs.scope import checked_name, checked_score
from messor.spend.catalogue import Catalogue

DEFAULT_QUALITY = 0.98
MAX_MODELS = 64
MAX_SLOTS = 100_000
# A context that is too small costs a failed call, or on Ollama a silently cut prompt, so this errs high.
BYTES_PER_TOKEN = 3

Need = tuple[str, float, int]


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
        given = [models] if isinstance(models, str) else list(models)
        if not 0 < len(given) <= MAX_MODELS:
            raise InputError(
                f"a router needs a pool of 1 to {MAX_MODELS} models, and this one is {'too large' if given else 'empty'}"
            )
        self._store, settings = state.load(home)
        catalogue = Catalogue(self._store, settings["models"])
        self.name = checked_name(name, "router")
        self.models = [resolve(model, catalogue) for model in given]
        self.model_settings = {model.name: catalogue.models[model.name] for model in self.models}
        self._indexes = {model.name: index for index, model in enumerate(self.models)}
        if repeated := next(
            (model.name for index, model in enumerate(self.models) if self._indexes[model.name] != index),
            None,
        ):
            raise InputError(f"{repeated!r} is in the pool twice")
        tiers = dict.fromkeys(model.tier or "" for model in self.models)
        self.tiers = sorted(tiers, key=lambda tier: TIERS.index(tier) if tier in TIERS else len(TIERS))
        if not isinstance(slots, int) or not len(tiers) <= slots <= MAX_SLOTS:
            raise InputError(
                f"slots must be from {len(tiers)}, one for each tier, to {MAX_SLOTS:,}, not {slots!r}"
            )
        if cascade not in (True, False, *get_args(Method)) or (cascade == "check" and not check):
            raise InputError(
                f'cascade must be True, False, "logprobs", "validity" or "agreement", not {cascade!r}'
            )
        self.cascade_method, self.check = "check" if check else cascade, check
        self.fallback = None if fallback is None else self.index_of(fallback)
        self.baseline = None if baseline is None else self.index_of(baseline)
        self.limit_concurrency, self.occupancy = limit_concurrency, Occupancy()
        self._quality = _checked_quality(quality)
        self._core = _core.Router(
            self._store.learned, self.name, list(map(self._profile, self.models)), self._quality, slots
        )
        if remember:
            described = {"models": self.model_settings, "quality": self._quality, "slots": slots}
            self._despite_faults(self._store.learned.set, "pools", self.name, msgpack.encode(described))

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
        self._core.set_quality(self._quality)

    def choose(
        self, prompt: str, task_type: str | None = None, *, tools: bool = False, images: bool = False
    ) -> Choice:
        """Picks a model, with no model call. `tools` and `images` say what the request needs."""
        need = (task_type or "", time.time(), len(prompt) // BYTES_PER_TOKEN)
        return Choice(self, self.decide(_core.Features(prompt, tools, images), need) or self.refuse(need))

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
        self.index_of(model)
        tokens = (
            _checked_tokens(input_tokens, "input_tokens"),
            _checked_tokens(output_tokens, "output_tokens"),
        )
        key = None if answer is None else final_answer(Draft(answer))
        self.learn(
            _core.Features(prompt, tools, images), task_type or "", model, checked_score(score), tokens, key
        )

    def cascade(
        self, prompt: str, ask: Callable[[str], Draft | str | None], task_type: str | None = None
    ) -> Draft:
        """Runs a cascade in a runtime of your own. `ask` gets a model's name and gives its answer, or None if it has none."""
        features = _core.Features(prompt, False, False)
        climb = self.climb(
            features, (task_type or "", time.time(), len(prompt) // BYTES_PER_TOKEN), Expected()
        )
        last = Draft(finished=False)
        while model := climb.next_model:
            answer = ask(model)
            draft = (
                None
                if answer is None
                else Draft(
                    **(vars(answer) if isinstance(answer, Draft) else {"text": answer}) | {"model": model}
                )
            )
            accepted, last = climb.accepts(draft), draft or last
            if draft and self.check:
                self.learn(features, task_type or "", model, climb.confidence)
            if accepted:
                break
        return last

    def slots(self, task_type: str | None = None) -> dict[str, int]:
        """How the worker slots are divided among tiers, for one task type or for all."""
        self._catch_up()
        return dict(zip(self.tiers, self._core.trail(task_type)[0], strict=True))

    def pheromones(self, task_type: str | None = None) -> dict[str, float]:
        """Each tier's share of the recent cheap successes."""
        self._catch_up()
        return dict(zip(self.tiers, self._core.trail(task_type)[1], strict=True))

    def health(self) -> dict[str, dict[str, Any]]:
        """By model: its standing overall, by task type and by kind of context, and its availability."""
        self._catch_up()
        return dict(zip(self._indexes, self._core.health(), strict=True))

    def log(self, count: int = 20) -> list[dict[str, Any]]:
        """The latest outcomes and calls, oldest first."""
        events = (event for entry in self._core.log(count) for event in entry.values())
        return [
            {name: value for name, value in event.items() if name not in ("features", "answer")}
            for event in events
        ]

    # The rest serves the call path.

    def index_of(self, model: str) -> int:
        if model not in self._indexes:
            raise InputError(f"{model!r} is not in the pool, which has {', '.join(self._indexes)}")
        return self._indexes[model]

    def decide(
        self,
        features: _core.Features,
        need: Need,
        excluded: Sequence[int] = (),
        current: tuple[int, float] | None = None,
    ) -> _core.Choice | None:
        self._catch_up()
        return self._core.choose(features, need, excluded, current)

    def refuse(self, need: Need) -> NoReturn:
        raise InputError(
            f"no model of pool {self.name!r} can take this request of about {need[2]:,} tokens: check context_tokens, tools and images"
        )

    def climb(self, features: _core.Features, need: Need, expected: Expected) -> Climb:
        method: Method = (
            self.cascade_method
            if isinstance(self.cascade_method, str)
            else _method_for(expected, len(self.models))
        )
        # Naming an exclusion keeps this look at the forecasts from using up a probe.
        made = self.decide(features, need, [MAX_MODELS]) or self.refuse(need)
        chances = {forecast.model: forecast.chance for forecast in Choice(self, made).forecasts}
        rungs = self._core.ladder(features, need, method != "agreement", self.fallback)
        planned = len(rungs)
        for index in self._core.ladder(features, need, True, self.fallback)[-1:]:
            rungs += [] if index in rungs else [index]
        return Climb(
            [self.models[index].name for index in rungs],
            planned,
            made.best,
            method,
            chances,
            self.check,
            expected,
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
        self._despite_faults(self._core.scored, features, (time.time(), model, task), score, tokens, answer)

    def note_call(self, model: str, at: float, seconds: float | None) -> None:
        """`seconds` is None if the model gave no answer."""
        self._despite_faults(self._core.called, at, model, seconds)

    def _catch_up(self) -> None:
        self._despite_faults(self._core.catch_up)

    def _despite_faults(self, action: Callable[..., None], *arguments: object) -> None:
        try:
            action(*arguments)
        except StoreError as error:
            self._store.note_fault(error, "the router learns in this process only")

    def _profile(self, model: Model) -> dict[str, object]:
        promote_to = None if model.promote_to is None else self.index_of(model.promote_to)
        return vars(model) | {"tier": self.tiers.index(model.tier or ""), "promote_to": promote_to}


def _method_for(expected: Expected, models: int) -> Method:
    if expected.logprobs:
        return "logprobs"
    # Agreement needs two models to compare and a third to escalate to.
    return "validity" if expected.schema is not None or models < 3 else "agreement"


def _checked_quality(quality: float) -> float:
    if isinstance(quality, bool) or not isinstance(quality, int | float) or not 0 < quality <= 1:
        raise InputError(f"quality must be a number above 0 and up to 1, not {quality!r}")
    return quality


def _checked_tokens(tokens: int | None, name: str) -> int | None:
    return None if tokens is None else min(to_tokens(tokens, name), 2**31)
