"""Where the router sends the built-in corpus, and what that would cost."""

from collections import Counter
from collections.abc import Sequence

from messor.bench.corpus import Prompt, prompts
from messor.bench.result import Result, Section, percent
from messor.money import dollars, to_usd
from messor.routing.models import Model
from messor.routing.router import Router

# Fixed prices, typical of each tier, so that a change in the price list does not move the result.
REFERENCE_POOL = (
    Model("bench-local", local=True, context_tokens=8192),
    Model("bench-cheap", 1, 5),
    Model("bench-standard", 3, 15, cache_read_usd=0.3, cache_write_usd=3.75),
    Model("bench-premium", 5, 25),
)
_BYTES_PER_TOKEN = 4


def standard_model(pool: Sequence[Model]) -> Model:
    """The cheapest model of the standard tier or, if there is none, the dearest of all."""
    by_price = sorted(pool, key=lambda model: model.cost(1, 1))
    return next((model for model in by_price if model.tier == "standard"), by_price[-1])


def measure(router: Router) -> Result:
    standard = standard_model(router.models)
    routed = [
        (prompt, router.models[router.index_of(router.choose(prompt.text).model)]) for prompt in prompts()
    ]
    levels: dict[str, list[tuple[Prompt, Model]]] = {}
    for prompt, model in routed:
        levels.setdefault(prompt.level, []).append((prompt, model))
    rows: list[list[str | int]] = []
    for level, group in (levels | {"all": routed}).items():
        tiers = Counter(model.tier for _, model in group)
        cost = sum(model.cost(*_tokens(prompt)) for prompt, model in group)
        baseline = sum(standard.cost(*_tokens(prompt)) for prompt, _ in group)
        counts = [tiers[tier] for tier in router.tiers]
        rows.append(
            [level, *counts, dollars(cost), dollars(baseline), f"{percent(baseline - cost, baseline)}%"]
        )
    tokens = sum(sum(_tokens(prompt)) for prompt, _ in routed)
    local = [sum(_tokens(prompt)) for prompt, model in routed if model.local]
    headline = {
        "saved_usd": to_usd(baseline - cost),
        "saved_percent": percent(baseline - cost, baseline),
        "paid_tokens_saved_percent": percent(sum(local), tokens),
        "local_share_percent": percent(len(local), len(routed)),
    }
    headings = ["level", *(f">{tier}" for tier in router.tiers), ">routed", ">all standard", ">saved"]
    notes = [
        f"Saved {dollars(baseline - cost)} ({headline['saved_percent']}%) against sending everything to {standard.name}.",
        f"Local models took {headline['local_share_percent']}% of the prompts, which saved {sum(local):,} of {tokens:,} paid tokens.",
        "This mode does not measure quality: no model was called, and token counts are estimates.",
        "To measure quality, use --data with a table from `messor route collect`.",
    ]
    details = {
        "quality": router.quality,
        "cost_usd": to_usd(cost),
        "baseline_usd": to_usd(baseline),
        "tokens": tokens,
        "local_tokens": sum(local),
        "choices": [{"level": prompt.level, "model": model.name} for prompt, model in routed],
    }
    title = f"Simulated routing of {len(routed)} built-in prompts among {', '.join(model.name for model in router.models)}"
    return Result("corpus", title, headline, [Section("Prompts by tier", headings, rows)], notes, details)


def _tokens(prompt: Prompt) -> tuple[int, int]:
    return len(prompt.text) // _BYTES_PER_TOKEN, prompt.output_tokens
