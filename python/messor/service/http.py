"""One HTTP exchange, on granian's RSGI interface."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

from msgspec import DecodeError, json

from messor.service.keys import Key

T = TypeVar("T")
Headers = list[tuple[str, str]]

BODY_SECONDS = 120
# Reading a body that is known to be small in one step saves a timer and a loop.
_SMALL_BODY_BYTES = 1 << 20
_JSON = [("content-type", "application/json")]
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
        self.scope, self.protocol, self.headers = scope, protocol, scope.headers
        self.key: Key | None = None
        self.status = 0
        """0 until the response has begun."""
        self.extra_headers: Headers = []

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.scope.query_string))

    @property
    def address(self) -> str:
        return str(self.scope.client.rpartition(":")[0].strip("[]"))

    async def body(self, limit: int) -> bytes:
        declared = int(self.headers.get("content-length") or -1)
        too_large = declared > limit
        chunks: list[bytes] = []
        size = 0
        async with asyncio.timeout(BODY_SECONDS):
            if 0 <= declared <= _SMALL_BODY_BYTES:
                # It is read even if it is refused, or the caller might get a reset in place of the answer.
                chunks.append(await self.protocol.read())
            elif not too_large:
                async for chunk in self.protocol.reader():
                    chunks.append(chunk)
                    if too_large := (size := size + len(chunk)) > limit:
                        break
        if too_large:
            # The rest of the body stays unread, so the connection cannot serve another request.
            self.extra_headers.append(("connection", "close"))
            raise Problem(413, "too_large", f"the body is larger than {limit:,} bytes")
        return b"".join(chunks)

    async def decoded(self, kind: type[T], limit: int = 64 << 10) -> T:
        try:
            return json.decode(await self.body(limit), type=kind)
        except (DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise Problem(400, "invalid_request", str(error)) from None

    def send(self, status: int, headers: Headers, body: bytes) -> None:
        self.status = status
        self.protocol.write_bytes(status, headers + self.extra_headers, body)

    def send_json(self, value: object, status: int = 200, headers: Headers | None = None) -> None:
        """Bytes are taken to be JSON already."""
        self.send(
            status,
            _JSON + headers if headers else _JSON,
            value if isinstance(value, bytes) else json.encode(value),
        )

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
