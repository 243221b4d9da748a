"""Selecting five tools, from the query's text to their names."""

import itertools
import random
import string
from functools import partial

from messor import ToolIndex

from ._harness import Case, Suite

BATCH = 10
_VOCABULARY = 20_000


def _writer():
    """Gives a function that writes made-up words, as frequent as Zipf's law has them once stop words are gone."""
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(_VOCABULARY)]
    weights = list(itertools.accumulate(1 / (rank + 10) for rank in range(_VOCABULARY)))
    return lambda count: " ".join(chance.choices(words, cum_weights=weights, k=count))


def selections(size):
    import bm25s

    write = _writer()
    tools = [
        {"name": f"{write(2)} {number}".replace(" ", "_"), "description": write(40)} for number in range(size)
    ]
    queries = [write(12) for _ in range(1000)]
    ours, theirs = ToolIndex(tools), bm25s.BM25()
    tokenize = partial(bm25s.tokenize, return_ids=False, show_progress=False)
    texts = [f"{tool['name'].replace('_', ' ')} {tool['description']}" for tool in tools]
    theirs.index(tokenize(texts), show_progress=False)

    def contender(select):
        def select_batch(number):
            for turn in range(number * BATCH, (number + 1) * BATCH):
                select(queries[turn % len(queries)])

        return select_batch

    yield {
        "messor": contender(ours.select),
        "bm25s": contender(lambda query: theirs.retrieve(tokenize(query), k=5, show_progress=False)),
    }


_case = partial(Case, rounds=300, batch=BATCH, most_ratio=0.5)


class Tools(Suite):
    cases = (
        _case("Tool selection among 500", partial(selections, 500), most_seconds=30e-6),
        _case("Tool selection among 10,000", partial(selections, 10_000), most_seconds=300e-6),
    )
