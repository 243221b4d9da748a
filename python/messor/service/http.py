"""One HTTP exchange, on granian's RSGI interface."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

from msgspec import DecodeError, json

from messor.service.keys import Key

T = TypeVar("T")
Headers = list[tuple[str, str]]

BODY_SECONDS = 120
# Reading a body that is known to be small in one step saves a timer and a loop.
_SMALL_BODY_BYTES = 1 << 20
JSON = ("content-type", "application/json")
_PAGE_POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; frame-ancestors 'none'"


class Problem(Exception):
    """A request that is answered with an error."""

    def __init__(
        self, status: int, code: str, message: str, details: object = None, headers: Headers | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.details, self.headers = status, code, details, headers or []


class Exchange:
    __slots__ = ("extra_headers", "headers", "key", "protocol", "scope", "status")

    def __init__(self, scope: Any, protocol: Any) -> None:
        self.scope, self.protocol = scope, protocol
        self.headers: dict[str, str] = dict(scope.headers.items())
        """The last of each name. Reading a dictionary is many times quicker than asking granian."""
        self.key: Key | None = None
        self.status = 0
        """0 until the response has begun."""
        self.extra_headers: Headers = []

    @property
    def query(self) -> dict[str, str]:
        text = self.scope.query_string
        return dict(parse_qsl(text)) if text else {}

    @property
    def address(self) -> str:
        return str(self.scope.client.rpartition(":")[0].strip("[]"))

    async def body(self, limit: int) -> bytes:
        declared = int(self.headers.get("content-length") or -1)
        body = None
        if 0 <= declared <= _SMALL_BODY_BYTES:
            # It is read even if it is refused, or the caller might get a reset in place of the answer.
            body = await self._read_at_once()
        elif declared <= limit:
            body = await self._read_past(limit)
        if body is None or len(body) > limit:
            # The rest of the body may be unread, so the connection cannot serve another request.
            self.extra_headers.append(("connection", "close"))
            raise Problem(413, "too_large", f"the body is larger than {limit:,} bytes")
        return body

    async def _read_at_once(self) -> bytes:
        # `asyncio.timeout` would take a tenth of a small request's time.
        reading: asyncio.Future[bytes] = self.protocol.read()
        timer = asyncio.get_running_loop().call_later(BODY_SECONDS, reading.cancel)
        try:
            return await reading
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise TimeoutError from None
        finally:
            timer.cancel()

    async def _read_past(self, limit: int) -> bytes:
        body = bytearray()
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in self.protocol.reader():
                body += chunk
                if len(body) > limit:
                    break
        return bytes(body)

    async def decoded(self, kind: type[T], limit: int = 64 << 10) -> T:
        try:
            return json.decode(await self.body(limit), type=kind)
        except (DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise Problem(400, "invalid_request", str(error)) from None

    def send(self, status: int, headers: Headers, body: bytes) -> None:
        self.status = status
        self.protocol.write_bytes(
            status, headers + self.extra_headers if self.extra_headers else headers, body
        )

    def send_json(self, value: object, status: int = 200, headers: Iterable[tuple[str, str]] = ()) -> None:
        """Bytes are taken to be JSON already."""
        self.send(status, [JSON, *headers], value if isinstance(value, bytes) else json.encode(value))

    def send_asset(self, content_type: str, body: bytes) -> None:
        guards = [
            ("content-security-policy", _PAGE_POLICY),
            ("x-content-type-options", "nosniff"),
            ("cache-control", "no-cache"),
        ]
        self.send(200, [("content-type", f"{content_type}; charset=utf-8"), *guards], body)


class Route(NamedTuple):
    """`path` may hold one `{name}`, whose value the handler gets. Its docstring goes in the OpenAPI document."""

    method: str
    path: str
    handler: Callable[[Exchange, str], Awaitable[None]]
    access: str = "key"
    """Where keys are required: "open" needs none, "key" any, and "admin" an admin's."""
    body: type | None = None
