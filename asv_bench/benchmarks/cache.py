"""A response-cache hit, from the request to the stored answer."""

import hashlib
import json
import random
import subprocess
import tempfile
import time
from functools import cache, partial
from pathlib import Path

from messor import _core, state
from messor.cache.responses import ResponseCache, Stored

from . import _prompts
from ._harness import Case, Suite

BATCH = 20
_URL = "https://provider.example/v1/chat/completions"
_HEADERS = [(b"Authorization", b"Bearer key"), (b"Content-Type", b"application/json")]
_ANSWER = _prompts.text(600).encode()


class _Caches:
    """Both caches with `entries` answers each, among which those to `known` requests are spread evenly.

    Each side starts from what it has in a call: Messor the SDK's bytes, and diskcache the arguments.
    """

    def __init__(self, size, entries, known):
        import diskcache

        history = _prompts.history(size, 2)
        self.requests = [{"model": "gpt-4o", "messages": history, "seed": seed} for seed in range(known)]
        self.bodies = [json.dumps(request).encode() for request in self.requests]
        self.folder = tempfile.TemporaryDirectory(prefix="messor-bench-")
        self.ours = ResponseCache(*state.load(self.folder.name))
        self.theirs = diskcache.Cache(f"{self.folder.name}/diskcache", size_limit=2**40)
        stored = Stored(time.time(), "gpt-4o", "application/json", _ANSWER, 1, 1)
        with self.theirs.transact():
            for entry in range(entries):
                index, is_filler = divmod(entry, entries // known)
                self.ours.put(random.randbytes(16) if is_filler else self.our_key(index), stored)
                self.theirs.set(random.randbytes(32).hex() if is_filler else self.their_key(index), _ANSWER)

    def our_key(self, index):
        return _core.Request(self.bodies[index]).key(_core.caller_scope(_URL, _HEADERS), 0)

    def their_key(self, index):
        return hashlib.sha256(json.dumps(self.requests[index], sort_keys=True).encode()).hexdigest()


_filled = cache(_Caches)


def look_ups(size, entries, known, asked):
    """Goes round `asked` of the known requests, in a scattered order."""
    caches, now = _filled(size, entries, known), time.time()
    # A system may drop part of either file from memory while they are filled. Both start there.
    for path in Path(caches.folder.name).rglob("cache.db"):
        subprocess.run(["cat", path], check=True, stdout=subprocess.DEVNULL)

    def contender(get):
        def look_up(number):
            for turn in range(number * BATCH, (number + 1) * BATCH):
                assert get(turn * 7919 % asked * (known // asked))

        return look_up

    yield {
        "messor": contender(lambda index: caches.ours.get(caches.our_key(index), now)),
        "diskcache": contender(lambda index: caches.theirs.get(caches.their_key(index))),
    }


_case = partial(Case, batch=BATCH)
_among_a_million = partial(look_ups, 1000, 10**6, 50_000)


class Cache(Suite):
    cases = (
        _case(
            "Cache look-up, 1 KB, 1,000 entries", partial(look_ups, 1000, 1000, 1000, 1000), most_ratio=0.5
        ),
        _case(
            "Cache look-up, 1 KB, 1,000 keys among a million", partial(_among_a_million, 1000), most_ratio=0.5
        ),
        _case(
            "Cache look-up, 1 KB, a million entries, no key twice",
            partial(_among_a_million, 50_000),
            most_ratio=0.5,
        ),
        _case("Cache look-up, 200 KB", partial(look_ups, 200_000, 1000, 10, 10), 100, most_ratio=0.2),
        _case("Cache look-up, 2 MB", partial(look_ups, 2_000_000, 1000, 10, 10), 10),
    )
