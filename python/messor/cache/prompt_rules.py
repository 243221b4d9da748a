"""The providers' published prompt-cache rules."""

import re
from typing import Literal

from msgspec import Struct

from messor.spend.prices import Listing

_CLAUDE_MINIMUMS = {
    r"opus-4[-.][56]|haiku-4[-.]5": 4096,
    r"opus-4[-.]7|3[-.]5-haiku|3-haiku": 2048,
    r"(?:opus|fable|mythos)-[5-9]|(?:sonnet|haiku)-5[-.][5-9]": 512,
}
_GEMINI_MINIMUMS = {r"gemini-2\.5": 2048, r"gemini": 4096}
_HAS_BREAKPOINTS = re.compile(r"gpt-(?:5\.[6-9]|[6-9])")


class Rules(Struct, frozen=True):
    """Prices are multiples of the input price."""

    style: Literal["markers", "breakpoints", "automatic"]
    minimum_tokens: int
    read: float
    write: float = 1.0
    long_write: float | None = None
    short_seconds: int = 300
    long_seconds: int = 300


def rules_for(model: str, listing: Listing, marked_cache: bool) -> Rules | None:
    """None if the model has no prompt cache that lowers its price."""
    rates = listing.rates()
    if rates is None or rates.cache_read >= rates.input:
        return None
    read, write = rates.cache_read / rates.input, rates.cache_write / rates.input
    if marked_cache:
        long_write = rates.cache_write_long / rates.input
        minimum = _minimum(model, _CLAUDE_MINIMUMS)
        return Rules(
            "markers", minimum, read, write, long_write if long_write > write else None, long_seconds=3600
        )
    if listing.provider == "openai" and _HAS_BREAKPOINTS.match(model):
        return Rules("breakpoints", 1024, read, write, short_seconds=1800, long_seconds=1800)
    # Claude behind another API caches nothing unless it is marked, which that API cannot say.
    return None if "claude" in model else Rules("automatic", _minimum(model, _GEMINI_MINIMUMS), read)


def _minimum(model: str, minimums: dict[str, int]) -> int:
    return next((tokens for pattern, tokens in minimums.items() if re.search(pattern, model)), 1024)
