"""Finding and storing a plan. diskcache matches only the very same text, so it sits out the other matches."""

from functools import partial

import messor

from ._harness import Case, Suite
from ._stores import plan, put_plans, task
from .commands import MESSOR, command, with_diskcache

BATCH = 10


def _peer(count):
    import diskcache

    plans = diskcache.Cache("diskcache")
    with plans.transact():
        for number in range(count):
            plans.set(task(number), plan(number))
    return plans


def _batched(action):
    return lambda number: [action(number * BATCH + turn) for turn in range(BATCH)]


def exact_hits(count):
    ours, theirs = put_plans(count), _peer(count)
    assert ours.get(task(7)).plan == theirs.get(task(7))
    yield {
        "messor": _batched(lambda turn: ours.get(task(turn * 7919 % count))),
        "diskcache": _batched(lambda turn: theirs.get(task(turn * 7919 % count))),
    }


def filled_hits(count):
    plans = put_plans(count)
    assert plans.get(task(count)).fill() == plan(count)
    yield {"messor": _batched(lambda turn: plans.get(task(count + turn)).fill())}


def puts(count):
    ours, theirs = put_plans(count), _peer(count)
    yield {
        "messor": _batched(lambda turn: ours.put(task(count + turn), plan(count + turn))),
        "diskcache": _batched(lambda turn: theirs.set(task(count + turn), plan(count + turn))),
    }


def first_related_look_up(count):
    """A new collection object has folded none of the stored tasks, as in a new process."""
    put_plans(count)
    yield {"messor": lambda number: messor.Plans(related=True).get("Refund the last order")}


def as_command(count):
    put_plans(count)
    _peer(count).close()
    yield {
        "messor": command(MESSOR, "plan", "get", task(7)),
        "diskcache": with_diskcache(f"print(diskcache.Cache('diskcache')[{task(7)!r}])"),
    }


_case = partial(Case, rounds=200, batch=BATCH)


class Plans(Suite):
    cases = (
        _case("Exact plan among 10,000", partial(exact_hits, 10_000), most_seconds=20e-6),
        _case("Exact plan among 100,000", partial(exact_hits, 100_000), most_seconds=20e-6),
        _case("Plan with other values, filled in, among 10,000", partial(filled_hits, 10_000)),
        _case("Store a plan among 10,000", partial(puts, 10_000)),
        Case("First related look-up among 10,000 plans", partial(first_related_look_up, 10_000), 5),
        Case("`messor plan get` among 1,000", partial(as_command, 1000), 20),
        Case("`messor plan get` among 10,000", partial(as_command, 10_000), 20),
    )
