"""Which headers cross the gateway, in each direction."""

from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

import aiohttp

from messor.calls.meter import Metered
from messor.money import to_usd
from messor.service import keys
from messor.service.access import CREDENTIAL_HEADERS
from messor.service.http import Exchange, Headers
from messor.service.upstreams import Upstream

_HOP_HEADERS = frozenset(
    (
        "connection",
        "keep-alive",
        "transfer-encoding",
        "te",
        "upgrade",
        "proxy-authorization",
        "content-length",
        "content-encoding",
    )
)
_NOT_FORWARDED = _HOP_HEADERS | {"host", "accept-encoding", "expect", "cookie", "origin", "referer"}
_NOT_RETURNED = _HOP_HEADERS | {"date", "server", "set-cookie", "alt-svc", "access-control-allow-origin"}
_ACCOUNT_HEADERS = frozenset(
    (*CREDENTIAL_HEADERS, "openai-organization", "openai-project", "x-goog-user-project")
)


class Forwarded(NamedTuple):
    headers: list[tuple[bytes, bytes]]
    query: str
    is_on_our_key: bool


def forwarded(exchange: Exchange, upstream: Upstream) -> Forwarded:
    """A Messor key never reaches the provider. A caller with no key of its own gets the service's."""
    kept = [
        (name, value)
        for name, value in exchange.scope.headers.items()
        if name not in _NOT_FORWARDED and not name.startswith("x-messor-")
    ]
    query, has_own_key = exchange.scope.query_string, True
    if exchange.key:
        kept = [(name, value) for name, value in kept if keys.PREFIX not in value]
        fields = [field for field in parse_qsl(query, keep_blank_values=True) if keys.PREFIX not in field[1]]
        query = urlencode(fields)
        has_own_key = any(name in CREDENTIAL_HEADERS for name, _ in kept) or (
            upstream.name == "gemini" and bool(dict(fields).get("key"))
        )
    headers = [
        (name.encode(), value.encode()) for name, value in kept if has_own_key or name not in _ACCOUNT_HEADERS
    ]
    return Forwarded(headers if has_own_key else [*headers, upstream.own_key()], query, not has_own_key)


def returned(response: aiohttp.ClientResponse) -> Headers:
    return [
        (name, value)
        for name, value in response.headers.items()
        if name.lower() not in _NOT_RETURNED and value.isascii()
    ]


def decision(notes: str) -> Headers:
    return [("x-messor-decision", notes[:1000].encode("unicode_escape").decode())] if notes else []


def receipt(metered: Metered) -> Headers:
    headers = decision(metered.row.notes)
    if (cost := metered.cost) is not None:
        saved = sum(row.baseline or 0 for row in metered.rows) - cost
        headers += [
            ("x-messor-cost-usd", f"{to_usd(cost):.9f}"),
            ("x-messor-saved-usd", f"{to_usd(saved):.9f}"),
        ]
    return headers
