"""Which headers cross the gateway, in each direction."""

from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from messor._core import HttpReply
from messor.calls.meter import Metered
from messor.money import to_usd
from messor.service import keys
from messor.service.access import CREDENTIAL_HEADERS
from messor.service.http import Exchange, Headers
from messor.service.upstreams import Upstream

_HOP_HEADERS = frozenset(
    b"connection keep-alive transfer-encoding te upgrade proxy-authorization content-length".split()
)
_NOT_FORWARDED = _HOP_HEADERS.union(b"host accept-encoding expect cookie origin referer".split())
_NOT_RETURNED = _HOP_HEADERS.union(b"date server set-cookie alt-svc access-control-allow-origin".split())
_CREDENTIALS = frozenset(map(str.encode, CREDENTIAL_HEADERS))
_ACCOUNT_HEADERS = _CREDENTIALS.union(b"openai-organization openai-project x-goog-user-project".split())
_KEY_PREFIX = keys.PREFIX.encode()


class Forwarded(NamedTuple):
    headers: list[tuple[bytes, bytes]]
    query: str
    is_on_our_key: bool


def forwarded(exchange: Exchange, upstream: Upstream) -> Forwarded:
    """A Messor key never reaches the provider. A caller with no key of its own gets the service's."""
    kept = [
        header
        for header in exchange.wire.header_pairs()
        if header[0] not in _NOT_FORWARDED and not header[0].startswith(b"x-messor-")
    ]
    if not exchange.key:
        return Forwarded(kept, exchange.query_string, False)
    kept = [header for header in kept if _KEY_PREFIX not in header[1]]
    fields = parse_qsl(exchange.query_string, keep_blank_values=True)
    fields = [field for field in fields if keys.PREFIX not in field[1]]
    if any(name in _CREDENTIALS for name, _ in kept) or (
        upstream.name == "gemini" and dict(fields).get("key")
    ):
        return Forwarded(kept, urlencode(fields), False)
    kept = [header for header in kept if header[0] not in _ACCOUNT_HEADERS]
    return Forwarded([*kept, upstream.own_key()], urlencode(fields), True)


def returned(reply: HttpReply) -> Headers:
    return [header for header in reply.header_pairs() if header[0] not in _NOT_RETURNED]


def decision(notes: str) -> list[tuple[str, str]]:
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
