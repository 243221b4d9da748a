"""How long a call waits for other calls, which must never be for one that waits for it."""

import gc
import random
from collections.abc import Iterator

from messor.calls.call import Call
from messor.calls.steps import Wait
from messor.calls.stream import has_neglected_stream, has_open_stream

_COLLECTION_TURNS = 5
_waiters: set[object] = set()
# Drawing from the shared generator would disturb a program that has seeded it.
_jitter = random.Random()


def pauses(call: Call, seconds: float) -> Iterator[Wait]:
    """Waits for polling that add up to at most `seconds`: short at first, since most calls end soon.

    The more calls wait, the less often each asks, so that together they leave the processor to others.
    """
    # If the caller dropped its open stream, collecting it settles it, which takes an event loop a
    # few turns. If it did not, waiting would never end.
    for _ in range(_COLLECTION_TURNS):
        if has_open_stream(call.worker()):
            gc.collect()
            yield Wait(0.002)
    left = 0 if has_open_stream(call.worker()) else min(seconds, call.patience)
    pause, waiter = 0.002, object()
    _waiters.add(waiter)
    try:
        while left > 0 and not has_neglected_stream():
            wait = min(max(pause, len(_waiters) * _jitter.uniform(1, 3) / 1000), left)
            yield Wait(wait)
            left, pause = left - wait, min(pause * 1.5, 0.05)
    finally:
        _waiters.discard(waiter)
