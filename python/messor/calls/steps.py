"""What the pipeline and its drivers say to each other.

The pipeline is a generator. It yields a `Send`, a `Wait`, a `Compute` or an early `Answer`, is sent
the result if there is one, and returns the `Answer`. An early `Answer` is whole and in the ledger, so
a driver may hand it over while the pipeline still has to store it.
A driver that is cancelled closes the generator, which settles what it holds.
"""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from msgspec import Struct

if TYPE_CHECKING:
    from messor.calls.meter import Metered
    from messor.calls.stream import Tap

T = TypeVar("T")
Headers: TypeAlias = Sequence[tuple[bytes, bytes]]


class Send(Struct, gc=False):
    url: str
    headers: Headers
    body: bytes


class Wait(Struct, gc=False):
    seconds: float


class Compute(Struct):
    """Work that would hold an event loop up."""

    work: Callable[[], object]


class Reply(Struct):
    status: int = 0
    content_type: str = ""
    body: bytes | None = None
    """None for an event stream, which the driver has left open."""
    response: Any = None
    """The driver's own response. None for an answer from the cache."""
    error: Exception | None = None
    was_sent: bool = True
    """False if the error came before the request could reach the provider."""

    @classmethod
    def begun(cls, status: int, content_type: str, response: object) -> Reply:
        """A reply whose head has come. Unless its body is None, the driver is to read the body into it."""
        is_open = 200 <= status < 300 and content_type.startswith("text/event-stream")
        return cls(status, content_type, None if is_open else b"", response)


class Answer(Struct):
    reply: Reply
    metered: Metered | None = None
    tap: Tap | None = None
    """Every chunk of an open stream goes through this, and it is closed with the stream."""
    model: str = ""
    """The model that a router chose."""

    def when_metered(self, action: Callable[[Metered], None]) -> None:
        if self.tap:
            self.tap.actions.append(action)
        elif self.metered:
            action(self.metered)


Step: TypeAlias = Send | Wait | Compute | Answer
Steps: TypeAlias = Generator[Step, Any, T]


def drive_blocking(steps: Steps[Answer], send: Callable[[Send], Reply]) -> Answer:
    try:
        step = next(steps)
        while True:
            result: object = None
            if isinstance(step, Send):
                result = send(step)
            elif isinstance(step, Wait):
                time.sleep(step.seconds)
            elif isinstance(step, Compute):
                result = step.work()
            step = steps.send(result)
    except StopIteration as stop:
        answer: Answer = stop.value
        return answer
    finally:
        steps.close()


async def drive(steps: Steps[Answer], perform: Callable[[Step], Awaitable[object]]) -> Answer:
    try:
        step = next(steps)
        while True:
            step = steps.send(await perform(step))
    except StopIteration as stop:
        answer: Answer = stop.value
        return answer
    finally:
        steps.close()
