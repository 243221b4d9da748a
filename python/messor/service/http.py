"""One HTTP exchange."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeVar
from urllib.parse import parse_qsl

from msgspec import DecodeError, json

from messor._core import Wire
from messor.service.keys import Key

T = TypeVar("T")
Headers = Sequence[tuple[str, str] | tuple[bytes, bytes]]

BODY_SECONDS = 120
JSON = ("content-type", "application/json")
_PAGE_POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; frame-ancestors 'none'"


class Problem(Exception):
    """A request that is answered with an error."""

    def __init__(
        self, status: int, code: str, message: str, details: object = None, headers: Headers = ()
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.details, self.headers = status, code, details, headers


class Exchange:
    __slots__ = ("extra_headers", "headers", "key", "method", "path", "query_string", "status", "wire")

    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.method, self.path, self.query_string, self.headers = wire.head()
        self.key: Key | None = None
        self.status = 0
        """0 until the response has begun."""
        self.extra_headers: Headers = ()

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.query_string)) if self.query_string else {}

    async def body(self, limit: int) -> bytes:
        try:
            body = await self.wire.read(limit, BODY_SECONDS)
        except OSError as error:
            status = 408 if isinstance(error, TimeoutError) else 400
            raise Problem(status, "invalid_request", f"the body did not arrive: {error}") from None
        if body is None:
            raise Problem(413, "too_large", f"the body is larger than {limit:,} bytes")
        return body

    async def decoded(self, kind: type[T], limit: int = 64 << 10) -> T:
        try:
            return json.decode(await self.body(limit), type=kind)
        except (DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise Problem(400, "invalid_request", str(error)) from None

    def send(self, status: int, headers: Headers, body: bytes | None) -> None:
        """Without a body, the response is a stream for `wire.write`."""
        self.wire.respond(status, [*headers, *self.extra_headers] if self.extra_headers else headers, body)
        self.status = status

    def send_json(self, value: object, status: int = 200, headers: Headers = ()) -> None:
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
