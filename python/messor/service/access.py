"""Who may use the service."""

import functools
import ipaddress

from messor.service import keys
from messor.service.http import Exchange, Problem
from messor.state import Store

CREDENTIAL_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
PERSONAL_HEADERS = (*CREDENTIAL_HEADERS, "x-messor-key", "origin", "sec-fetch-site")
"""All that `admit` reads, besides the host and the query."""


@functools.lru_cache(maxsize=4096)
def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@functools.lru_cache(maxsize=64)
def _names_loopback(authority: str) -> bool:
    return is_loopback(authority if authority.endswith("]") else authority.rpartition(":")[0] or authority)


def admit(exchange: Exchange, store: Store, access: str, requires_keys: bool) -> None:
    headers = exchange.headers
    host = headers.get("host", "")
    # A page can reach loopback under a name of its own by rebinding it, and would then count as our origin.
    if not requires_keys and not _names_loopback(host):
        raise Problem(403, "forbidden", "without keys, the service answers only to localhost")
    origin = headers.get("origin")
    is_foreign = (
        origin.partition("://")[2] != host
        if origin
        else headers.get("sec-fetch-site") in ("cross-site", "same-site")
    )
    if is_foreign and (origin or access != "open"):
        raise Problem(403, "forbidden", "requests from other web pages are refused")
    if access == "open":
        return
    if secret := presented_key(exchange):
        exchange.key = keys.find(store, secret)
    if exchange.key is None and (secret or requires_keys):
        raise Problem(401, "unauthorized", "a valid Messor key is needed: `messor keys add NAME` issues one")
    if access == "admin" and exchange.key and not exchange.key.admin:
        raise Problem(403, "forbidden", "this needs a key issued with --admin")


def presented_key(exchange: Exchange) -> str | None:
    """A Messor key comes in its own header, or wherever an SDK puts a provider's."""
    headers = exchange.headers
    if own := headers.get("x-messor-key"):
        return own
    for name in CREDENTIAL_HEADERS:
        if name in headers and keys.PREFIX in (value := headers[name]):
            return value[value.index(keys.PREFIX) :]
    in_query = exchange.query.get("key", "") if keys.PREFIX in exchange.query_string else ""
    return in_query if in_query.startswith(keys.PREFIX) else None
