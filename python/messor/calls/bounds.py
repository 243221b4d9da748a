"""Upper bounds on what a call can cost, from the cheapest to work out to the tightest."""

import math

from messor._core import CachePlan
from messor.calls.call import Call
from messor.calls.engine import Card, Engine
from messor.spend.prices import PICOS_PER_NANO, Listing

Need = tuple[int, int, int, int, int, int, bool, tuple[int, int]]
"""The fields of the core's `budget::Need`."""

# Allowances for what the body does not show. A call that outruns one is booked in full.
TOOL_PREAMBLE_TOKENS = 800
IMAGE_TOKENS = 6000
SMALL_MODEL_IMAGE_TOKENS = 49_000
FILE_TOKENS = 100_000
HOSTED_TOOL_TOKENS = 100_000
HOSTED_SEARCHES = 10
DEFAULT_CONTEXT_TOKENS = 200_000
UNKNOWN_MAX_OUTPUT = 131_072
# Other tokenisers make more of a text than OpenAI's, which is the one that can be run here.
_TOKENISER_MARGINS = {"openai": 1.02, "azure": 1.02, "google": 1.35}
_WIDEST_MARGIN = 1.7


def by_bytes(call: Call, plan: CachePlan | None) -> int:
    """No token is shorter than a byte, and a prefix sent before has been counted by the provider."""
    if plan and plan.known_tokens:
        return plan.known_tokens + max(call.request.text_bytes - plan.known_bytes, 0)
    return call.request.text_bytes + _preamble(call)


def by_tokeniser(call: Call, card: Card) -> tuple[int, int]:
    """The fewest and the most tokens that the text is likely to make."""
    tokens = call.request.count_tokens()
    margin = _TOKENISER_MARGINS.get(card.listing.provider, _WIDEST_MARGIN)
    if call.options.model.startswith(("gpt-3", "gpt-4-", "text-embedding")):
        margin = _WIDEST_MARGIN
    return tokens // 2, math.ceil(tokens * margin) + _preamble(call)


def unseen_tokens(engine: Engine, call: Call, card: Card) -> int:
    """An allowance for images, files and history that the provider keeps."""
    request, options = call.request, call.options
    tokens = request.files * FILE_TOKENS
    if request.images:
        tokens += request.images * (SMALL_MODEL_IMAGE_TOKENS if "4o-mini" in options.model else IMAGE_TOKENS)
    if options.hidden_input:
        context = max(listing.context_tokens or DEFAULT_CONTEXT_TOKENS for listing in card.listings)
        earlier = engine.threads.ended.get(options.previous_id or "")
        tokens += earlier.tokens if earlier else options.most_hidden_tokens or context
    return tokens


def need(engine: Engine, call: Call, card: Card, input_tokens: int, write: str) -> Need:
    """`write` names the dearest rate at which the prompt may be billed."""
    options = call.options
    others_nanos, others_tokens = _other_calls(engine, call, input_tokens, write)
    searches = 0
    if options.hosted_tools or call.request.hosted_tools:
        input_tokens, searches = input_tokens + HOSTED_TOOL_TOKENS, HOSTED_SEARCHES
    least = most = options.output_limit
    if least is None or most is None:
        least, most = call.api.least_output_limit, most_output(card.listing)
    if (price := _price(call, card.listing, input_tokens, searches, write)) is None:
        return 0, input_tokens + others_tokens, 0, options.choices, least, most, False, (0, 0)
    (nanos, picos), surcharge = price, (0, 0)
    if card.user_listing and (users := _price(call, card.user_listing, input_tokens, searches, write)):
        surcharge = max(users[0] - nanos, 0), max(users[1] - picos, 0)
    return (
        nanos + others_nanos,
        input_tokens + others_tokens,
        picos,
        options.choices,
        least,
        most,
        True,
        surcharge,
    )


def why_unbounded(engine: Engine, call: Call) -> str | None:
    options = call.options
    if options.unbounded_by:
        return f"it sets {options.unbounded_by}"
    for model, _ in options.fallbacks + options.tool_calls:
        if not engine.card(call.api, call.origin, model, call.at).listing.tiers:
            return f'it may call {model!r}, which has no known price. Set one under [models."{model}"] in messor.toml'
    return None


def _other_calls(engine: Engine, call: Call, input_tokens: int, write: str) -> tuple[int, int]:
    """The nanos and tokens of the calls that the provider may make for this one."""
    nanos = tokens = 0
    for model, output in call.options.fallbacks + call.options.tool_calls:
        card = engine.card(call.api, call.origin, model, call.at)
        prices = (_price(call, listing, input_tokens, 0, write) for listing in card.listings)
        nanos += max(
            (fixed + picos * output // PICOS_PER_NANO for fixed, picos in filter(None, prices)), default=0
        )
        tokens += input_tokens + output
    return min(nanos, 2**61), tokens


def _price(
    call: Call, listing: Listing, input_tokens: int, searches: int, write: str
) -> tuple[int, int] | None:
    """The nanos before any output, and the picos for each unit of the output limit."""
    options = call.options
    if (rates := listing.rates(input_tokens, options.tier)) is None:
        return None
    per_input = max(rates.input, getattr(rates, write), rates.audio_input if call.request.files else 0)
    per_output = (
        max(rates.audio_output, rates.image_output, rates.output) if options.media_output else rates.output
    )
    fixed = input_tokens * per_input + searches * rates.search + rates.request
    nanos = math.ceil(fixed * options.premium / PICOS_PER_NANO)
    return nanos, min(math.ceil(per_output * options.choices * options.premium), 2**62)


def most_output(listing: Listing) -> int:
    return listing.max_output_tokens or min(listing.context_tokens or UNKNOWN_MAX_OUTPUT, UNKNOWN_MAX_OUTPUT)


def _preamble(call: Call) -> int:
    return TOOL_PREAMBLE_TOKENS if call.api.marked_cache and call.request.field("tools") else 0
