"""Reads one model's prices from genai-prices. Importing that takes 0.3 s, so results are stored."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from genai_prices import types
from genai_prices.data_snapshot import get_snapshot
from msgspec import structs

from messor.spend.prices import STANDARD, Ladder, Listing, Rates

_FIELDS = {
    "input_mtok": ("input", 1),
    "output_mtok": ("output", 1),
    "cache_read_mtok": ("cache_read", 1),
    "cache_write_mtok": ("cache_write", 1),
    "cache_write_1h_mtok": ("cache_write_long", 1),
    "input_audio_mtok": ("audio_input", 1),
    "output_audio_mtok": ("audio_output", 1),
    "output_image_mtok": ("image_output", 1),
    "web_searches_kcount": ("search", 1000),
    "requests_kcount": ("request", 1000),
}
_RELEASE_TAGS = re.compile(
    r"(?:[-@:._](?:\d{4}-\d\d-\d\d|\d\d-\d\d(?:\d\d)?|\d{3,8}|0|v\d+|latest|preview|exp))*"
)
_HALF_HOUR = 1800
# genai-prices gives these multiples only in its comments. A 12-hour write's is of the input price.
_TWELVE_HOUR_WRITES = {"gpt-6.1-terra": 2.5, "gpt-6.2-astra": 2.0, "gpt-6.2-sol": 2.0, "gpt-6.3-astra": 2.0}
_GEMINI_PRIORITY = 1.8
_GEMINI_FLEX = 0.5


def look_up(origin: str, name: str, now: float) -> Listing:
    """An unknown model gets a listing with no prices."""
    name = name.lower().removeprefix("models/")
    provider = _provider(origin, name)
    model = provider and provider.find_model(name, all_providers=get_snapshot().providers)
    if not provider or not model or not (name == model.id or _is_release_of(name, model.match)):
        return Listing({}, provider.id if provider else "")
    moment = datetime.fromtimestamp(now, UTC)
    contexts = {STANDARD: None} | {
        tier: variant.when for variant in model.price_variants or () for tier in variant.when.values()
    }
    tiers = {tier: _ladder(model.get_prices(moment, context)) for tier, context in contexts.items()}
    if multiple := _TWELVE_HOUR_WRITES.get(model.id):
        tiers = {tier: _with_long_writes(ladder, multiple) for tier, ladder in tiers.items()}
    if provider.id == "google" and model.id.startswith("gemini"):
        tiers = _gemini_tiers(tiers) | tiers
    return Listing(tiers, provider.id, model.context_window, valid_until=_next_change(model, now))


def _with_long_writes(ladder: Ladder, multiple: float) -> Ladder:
    return [
        (above, structs.replace(rates, cache_write_long=round(rates.input * multiple)))
        for above, rates in ladder
    ]


def _gemini_tiers(listed: dict[str, Ladder]) -> dict[str, Ladder]:
    """Flex costs what a batch does. Some models' batches get no discount on cache reads."""
    standard = listed[STANDARD]
    halved = [
        (above, structs.replace(rates.scaled(_GEMINI_FLEX), cache_read=rates.cache_read))
        for above, rates in standard
    ]
    priority = [(above, rates.scaled(_GEMINI_PRIORITY)) for above, rates in standard]
    return {"flex": listed.get("batch", halved), "priority": priority}


def _provider(origin: str, name: str) -> types.Provider | None:
    """The host says who bills. Behind an unknown host, such as a proxy, the model's name does."""
    providers = get_snapshot().providers
    by_host = (provider for provider in providers if re.match(provider.api_pattern, origin))
    by_name = (
        provider for provider in providers if provider.model_match and provider.model_match.is_match(name)
    )
    by_maker = (
        provider
        for provider in providers
        if provider.id in ("openai", "google") and provider.find_model(name)
    )
    return next(by_host, None) or next(by_name, None) or next(by_maker, None)


def _is_release_of(name: str, clause: Any) -> bool:
    """genai-prices takes any suffix for some families, which would price a new model as an old one."""
    if name.startswith("ft:") or not clause.is_match(name):
        # A fine-tune ends in its own id, and a name that matches no clause matched by its date.
        return True
    return any(_RELEASE_TAGS.fullmatch(rest) for rest in _remainders(name, clause))


def _remainders(name: str, clause: Any) -> Iterator[str]:
    if isinstance(clause, types.ClauseOr):
        for option in clause.or_:
            if option.is_match(name):
                yield from _remainders(name, option)
    elif isinstance(clause, types.ClauseAnd):
        yield max((min(_remainders(name, part), key=len) for part in clause.and_), key=len)
    elif stem := getattr(clause, "starts_with", None) or getattr(clause, "contains", None):
        rest = name.partition(stem.lower())[2]
        yield rest if stem[-1].isalnum() or not rest else stem[-1] + rest
    else:
        yield ""


def _ladder(prices: types.ModelPrice) -> Ladder:
    found = {field: price for field, price in vars(prices).items() if field in _FIELDS and price is not None}
    if not found and any(price is not None for price in vars(prices).values()):
        return []
    starts = {tier.start for price in found.values() for tier in getattr(price, "tiers", ())}
    return [
        (
            start,
            Rates.from_usd(
                {
                    _FIELDS[field][0]: _above(price, start) * _FIELDS[field][1]
                    for field, price in found.items()
                }
            ),
        )
        for start in sorted({-1, *starts}, reverse=True)
    ]


def _above(price: Any, start: int) -> float:
    if not isinstance(price, types.TieredPrices):
        return float(price)
    reached = [tier for tier in price.tiers if tier.start <= start]
    return float(max(reached, key=lambda tier: tier.start).price if reached else price.base)


def _next_change(model: types.ModelInfo, now: float) -> float:
    conditional = [*(model.prices if isinstance(model.prices, list) else ()), *(model.price_variants or ())]
    changes = [float("inf")]
    for constraint in (entry.constraint for entry in conditional):
        if isinstance(constraint, types.StartDateConstraint):
            changes.append(datetime.combine(constraint.start_date, datetime.min.time(), UTC).timestamp())
        elif constraint:
            changes.append((now // _HALF_HOUR + 1) * _HALF_HOUR)
    return min(change for change in changes if change > now)
