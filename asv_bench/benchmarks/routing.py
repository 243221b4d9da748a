"""Choosing among ten models, and learning from an outcome."""

import random
from functools import partial

import messor

from . import _prompts
from ._harness import Case, Suite

BATCH = 20
_POOL = [messor.Model(f"model-{rank}", 0.1 * 1.7**rank, 0.4 * 1.7**rank) for rank in range(10)]


def _trained():
    router, chance = messor.Router(_POOL), random.Random(0)
    for seed in range(500):
        prompt = _prompts.text(1000, seed)
        for rank, model in enumerate(_POOL):
            router.observe(prompt, model.name, chance.random() < 0.6 + 0.03 * rank, 250, 100, "chat")
    return router


def _batched(action):
    return lambda number: [action(number * BATCH + turn) for turn in range(BATCH)]


def choices(size):
    import litellm

    router, prompts = _trained(), [_prompts.text(size, -seed) for seed in range(1, 21)]
    peer = litellm.Router(
        [
            {"model_name": "auto", "litellm_params": {"model": f"openai/{model.name}", "api_key": "key"}}
            for model in _POOL
        ]
    )
    yield {
        "messor": _batched(lambda turn: router.choose(prompts[turn % 20], "chat")),
        "litellm": _batched(
            lambda turn: peer.get_available_deployment(
                "auto", [{"role": "user", "content": prompts[turn % 20]}]
            )
        ),
    }


def slots():
    router = _trained()
    yield {"messor": _batched(lambda turn: router.slots())}


def moving_average():
    """The bare contender is the store's write. Stored calls are folded in by the next reader, so that is timed too."""
    learner, journal = _trained().learner, messor.state.load()[0].learned
    note_calls = _batched(lambda turn: learner.note_call("model-0", turn, 0.5))
    yield {
        "messor": lambda number: (note_calls(number), learner.core.catch_up()),
        "bare": _batched(lambda turn: journal.append("bare", bytes(32))),
    }


def outcomes():
    router, prompt = _trained(), _prompts.text(1000)
    yield {"messor": _batched(lambda turn: router.observe(prompt, f"model-{turn % 10}", 1, 250, 100, "chat"))}


_case = partial(Case, rounds=200, batch=BATCH)


class Routing(Suite):
    cases = (
        _case("Choose among 10 models, 1 KB", partial(choices, 1000), most_seconds=25e-6),
        _case("Choose among 10 models, 200 KB", partial(choices, 200_000), most_seconds=200e-6),
        _case("Worker slots", slots, most_seconds=5e-6),
        _case("Availability average, beyond the store's write", moving_average, most_seconds=5e-6),
        _case("Observe an outcome, 1 KB, with the store's write", outcomes),
    )
