"""A handler that `HttpServer` runs can await only what this file gives, and nothing of asyncio's."""

from collections.abc import Awaitable, Callable, Coroutine, Hashable, Sequence
from typing import Any, TypeAlias, TypeVar

_T = TypeVar("_T")
_Headers: TypeAlias = Sequence[tuple[str, str] | tuple[bytes, bytes]]

class NotSent(OSError):
    """The request cannot have reached the provider. Later faults are `TimeoutError` or `ConnectionError`."""

class HttpServer:
    def __init__(self, host: str, port: int) -> None: ...
    @property
    def address(self) -> tuple[str, int]: ...
    def run(
        self,
        handler: Callable[[Wire], Coroutine[Any, Any, None]],
        grace_seconds: float,
        kept: KeptResponses | None = None,
    ) -> None:
        """Serves on this thread until `stop`. A handler whose caller leaves is closed."""
    def stop(self) -> None: ...

class KeptResponses:
    """Gives public responses to GETs again, without their handler, until `revision` changes."""

    def __init__(
        self, path_prefix: str, personal_headers: Sequence[str], revision: Callable[[], Hashable]
    ) -> None:
        """A request with a query or any of `personal_headers` always goes to the handler."""
    def take_repeats(self) -> dict[int, int]:
        """How many of each status it has given since this was last asked."""

class Wire:
    def head(self) -> tuple[str, str, str, dict[str, str]]:
        """The method, the decoded path, the query and the last header of each name."""
    def header_pairs(self) -> list[tuple[bytes, bytes]]: ...
    def peer(self) -> str: ...
    def read(self, limit: int, seconds: float) -> Awaitable[bytes | None]:
        """None if the body is larger than `limit`."""
    def respond(self, status: int, headers: _Headers, body: bytes | None) -> None:
        """None begins a stream. The response goes out when the handler next waits, or ends."""
    def write(self, chunk: bytes | None) -> Awaitable[None]:
        """None ends the stream. One that is not ended breaks the connection."""

class HttpClient:
    def open(self, method: str, url: str, headers: _Headers, body: bytes) -> Awaitable[HttpReply]: ...

class HttpReply:
    @property
    def status(self) -> int: ...
    @property
    def content_type(self) -> str: ...
    def header_pairs(self) -> list[tuple[bytes, bytes]]: ...
    def read(self, limit: int) -> Awaitable[bytes]: ...
    def chunk(self) -> Awaitable[bytes | None]: ...
    def close(self) -> None: ...

def sleep(seconds: float) -> Awaitable[None]: ...
def next_turn() -> Awaitable[None]:
    """Lets the other requests that have arrived run first."""

def in_thread(work: Callable[[], _T]) -> Awaitable[_T]: ...
