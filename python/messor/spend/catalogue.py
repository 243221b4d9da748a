"""Finds a model's listing: the user's settings first, then genai-prices."""

import functools
import os
import re
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from msgspec import msgpack, structs

from messor import _core
from messor.bounded import Recent
from messor.errors import InputError, StoreError
from messor.spend.prices import STANDARD, Listing, Rates
from messor.state import Store

_SETTINGS = {
    "input_usd": "input",
    "output_usd": "output",
    "cache_read_usd": "cache_read",
    "cache_write_usd": "cache_write",
    "cache_write_1h_usd": "cache_write_long",
}
_DEFAULT_SEARCH_USD = 0.01
_DEFAULT_SERVICE_TIERS = {"flex": 0.5, "batch": 0.5, "priority": 2.0}
_MARKED_CACHE_MULTIPLES = {"cache_read": 0.1, "cache_write": 1.25, "cache_write_long": 2.0}
# The ports of Ollama and LM Studio. Anything else on loopback may be a proxy to a provider.
_LOCAL_SERVER = re.compile(r"http://(?:localhost|127\.0\.0\.1|\[::1\]):(?:11434|1234)$")
_LOCAL = Listing({STANDARD: [(-1, Rates.from_usd({}))]}, configured=True, local=True)
# genai-prices has no output limits, and a provider refuses a limit above the model's own.
_MAX_OUTPUT = [
    (re.compile(pattern), tokens)
    for pattern, tokens in {
        r"gpt-4o-2024-05-13|gpt-4-turbo|gpt-3\.5": 4096,
        r"gpt-4o|gpt-5[\d.]*-chat": 16_384,
        r"gpt-4\.1": 32_768,
        r"gpt-5(?!-pro)": 128_000,
        r"^o[134](?!-mini-2024)": 100_000,
        r"gemini-(?:1\.5|2\.0)": 8192,
        r"gemini-(?:2\.5|3)": 65_536,
    }.items()
]


class Catalogue:
    def __init__(self, store: Store, models: Mapping[str, Mapping[str, Any]]) -> None:
        self._store = store
        self.models = dict(models)
        self._listings: Recent[tuple[str, str, bool], Listing] = Recent(1000)

    def listing(self, origin: str, name: str, now: float, marked_cache: bool = False) -> Listing:
        """`marked_cache` says that the API bills cache writes, as Anthropic's does."""
        listing = self._listings.get((origin, name, marked_cache))
        if listing is None or now >= listing.valid_until:
            listing = self._listings[origin, name, marked_cache] = self._find(origin, name, now, marked_cache)
        return listing

    def _find(self, origin: str, name: str, now: float, marked_cache: bool) -> Listing:
        own = self.models.get(name, {})
        local = own.get("local", "input_usd" not in own and bool(_LOCAL_SERVER.match(origin)))
        listing = _LOCAL if local else self._listed(origin, name, now)
        if own.keys() & {*_SETTINGS, "web_search_usd", "long_context", "service_tiers"}:
            listing = _overridden(name, listing, own, marked_cache)
        max_output = next((tokens for pattern, tokens in _MAX_OUTPUT if pattern.search(name)), None)
        return structs.replace(
            listing,
            context_tokens=own.get("context_tokens", listing.context_tokens),
            max_output_tokens=own.get("max_output_tokens", max_output),
        )

    def _listed(self, origin: str, name: str, now: float) -> Listing:
        # A port does not change who bills, and test servers take a new one each time.
        key = f"{origin.rstrip('0123456789') if origin.count(':') > 1 else origin} {name}"
        try:
            if stored := self._store.lasting.learned.get(_price_table(), key):
                listing = msgpack.decode(stored, type=Listing)
                if now < listing.valid_until:
                    return listing
        except StoreError as error:
            self._store.note_fault(error, "prices are looked up afresh")
        from messor.spend.listed import look_up

        listing = look_up(origin, name, now)
        try:
            self._store.lasting.learned.set(_price_table(), key, msgpack.encode(listing))
        except StoreError as error:
            self._store.note_fault(error, "prices are looked up afresh")
        return listing


def origin_of(url: str) -> str:
    """The scheme, host and port, by which a listing is looked up and stored. Never a password."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.partition('/')[0].rpartition('@')[2]}"


@functools.cache
def _price_table() -> str:
    """Stands for the installed price data. Asking for its version would take 30 ms."""
    spec = find_spec("genai_prices")
    data = os.stat(os.path.join(os.path.dirname(spec.origin or "") if spec else "", "data.py"))
    return f"prices {_core.VERSION} {data.st_size} {data.st_mtime_ns}"


def _overridden(name: str, listing: Listing, own: Mapping[str, Any], marked_cache: bool) -> Listing:
    listed = listing.rates()
    if listed is None and not {"input_usd", "output_usd"} <= own.keys():
        raise InputError(f'[models."{name}"] needs input_usd and output_usd: the model has no listed price')
    usd = {"search": own.get("web_search_usd", _DEFAULT_SEARCH_USD) * 1e6}
    multiples = _MARKED_CACHE_MULTIPLES if marked_cache else {}
    if listed:
        usd |= {"input": listed.input / 1e6, "output": listed.output / 1e6}
        multiples = {part: getattr(listed, part) / (listed.input or 1) for part in _MARKED_CACHE_MULTIPLES}
    ladder = []
    for step in filter(None, (own, own.get("long_context"))):
        prices = {part: step[setting] for setting, part in _SETTINGS.items() if setting in step}
        input_usd = (usd | prices)["input"]
        usd = usd | {part: input_usd * multiple for part, multiple in multiples.items()} | prices
        multiples = {part: usd[part] / (input_usd or 1) for part in _MARKED_CACHE_MULTIPLES if part in usd}
        ladder.append((step.get("above_tokens", -1), usd))
    factors = {STANDARD: 1.0} | _DEFAULT_SERVICE_TIERS | own.get("service_tiers", {})
    tiers = {
        tier: [(above, Rates.from_usd(usd).scaled(factor)) for above, usd in reversed(ladder)]
        for tier, factor in factors.items()
    }
    return structs.replace(listing, tiers=tiers, configured=True)
