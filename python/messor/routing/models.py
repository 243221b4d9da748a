"""The models of a pool."""

from __future__ import annotations

import math
import os
import re
import time
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any

from messor.errors import InputError
from messor.spend.catalogue import Catalogue, origin_of

TIERS = ("local", "cheap", "standard", "premium")
_CHEAP_BELOW_USD = 7
_PREMIUM_FROM_USD = 25
_SEES_IMAGES = re.compile(
    r"gpt-(?:4o|4\.1|4-turbo|[5-9])|^o(?:1|3|4-mini)(?!-mini)|claude-(?!2|v1|3-5-haiku)|gemini-"
)


@dataclass(frozen=True)
class Model:
    """A model that a router may choose. What is left out comes from messor.toml, then from the price list.

    Attributes:
        input_usd: Dollars per million tokens, like the other prices.
        base_url: Where it is served, if not where the client points. The client's key never goes there.
        tier: The group that shares worker slots. By default one of local, cheap, standard and premium.
        images: Whether it can see images. By default, only families known to.
        promote_to: The model that stands in when this one cannot take a request or does badly.
    """

    name: str
    input_usd: float | None = None
    output_usd: float | None = None
    _: KW_ONLY
    cache_read_usd: float | None = None
    cache_write_usd: float | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    local: bool | None = None
    tier: str | None = None
    context_tokens: int | None = None
    tools: bool | None = None
    images: bool | None = None
    promote_to: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError(f"a model's name must be text, not {self.name!r}")
        for name, price in vars(self).items():
            if (
                name.endswith("_usd")
                and price is not None
                and not (isinstance(price, int | float) and math.isfinite(price) and price >= 0)
            ):
                raise InputError(f"{name} of {self.name!r} must be a number, 0 or more, not {price!r}")
        if self.base_url is not None and not self.base_url.startswith(("http://", "https://")):
            raise InputError(f"base_url of {self.name!r} must start with http:// or https://")

    def cost(self, input_tokens: int, output_tokens: int) -> int:
        """In nanos, with no cache. It is for a router's models, whose prices are filled in."""
        return round(1000 * (input_tokens * (self.input_usd or 0) + output_tokens * (self.output_usd or 0)))

    def settings(self) -> dict[str, Any]:
        """What was given, as it would stand in messor.toml."""
        return {
            name: value
            for name, value in vars(self).items()
            if value is not None and name not in ("name", "api_key")
        }


def resolve(model: Model, catalogue: Catalogue) -> Model:
    """Fills in all that routing needs to know, and puts the model's own prices in the catalogue."""
    settings = catalogue.models[model.name] = {**catalogue.models.get(model.name, {}), **model.settings()}
    origin = origin_of(settings.get("base_url", ""))
    listing = catalogue.listing(origin, model.name, time.time())
    if (rates := listing.rates()) is None:
        raise InputError(
            f"{model.name!r} has no known price: give it as messor.Model({model.name!r}, input_usd=..., output_usd=...)"
        )
    usd = (rates.input + rates.output) / 1e6
    tier = (
        "local"
        if listing.local
        else "cheap"
        if usd < _CHEAP_BELOW_USD
        else "standard"
        if usd < _PREMIUM_FROM_USD
        else "premium"
    )
    known: dict[str, Any] = {
        "tier": tier,
        "tools": True,
        "images": bool(_SEES_IMAGES.search(model.name)),
    } | settings
    known |= {
        "input_usd": rates.input / 1e6,
        "output_usd": rates.output / 1e6,
        "local": listing.local,
        "context_tokens": listing.context_tokens,
    }
    known["api_key"] = model.api_key or os.environ.get(settings.get("api_key_env", ""))
    return replace(model, **{item.name: known[item.name] for item in fields(Model) if item.name in known})
