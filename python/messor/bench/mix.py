"""Where the router sends the built-in corpus, and what that would cost.

The dial is a share of the pool's best model's quality. So a saving is like for like only against
that model, and the standard tier is compared with the pool that ends at it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from messor.bench.corpus import Prompt, prompts
from messor.bench.result import Result, Section, cost_against, percent
from messor.bench.scratch import MakeRouter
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


class _Routed(NamedTuple):
    prompt: Prompt
    model: Model


def standard_model(pool: Sequence[Model]) -> Model:
    """The cheapest model of the standard tier or, if there is none, the dearest of all."""
    by_price = sorted(pool, key=lambda model: model.cost(1, 1))
    return next((model for model in by_price if model.tier == "standard"), by_price[-1])


def measure(router: Router, router_like: MakeRouter) -> Result:
    """`router_like` makes a router of other models that has learned what `router` has."""
    standard = standard_model(router.models)
    best = next(model for model in router.models if model.name == router.choose("").best)
    capped = _up_to(standard, router.models)
    has_dearer = len(capped) < len(router.models)
    whole = _route(router)
    routed = _route(router_like(capped, router.quality)) if has_dearer else whole
    tokens = sum(sum(_tokens(prompt)) for prompt, _ in routed)
    local = [sum(_tokens(prompt)) for prompt, model in routed if model.local]
    headline = {
        "saved_usd": to_usd(_cost(routed, standard) - _cost(routed)),
        "saved_percent": _saved_percent(routed, standard),
        "paid_tokens_saved_percent": percent(sum(local), tokens),
        "local_share_percent": percent(len(local), len(routed)),
    }
    pool = f"the models up to {standard.name}" if has_dearer else "the pool"
    sections = [_by_level(f"Routing among {pool}", routed, router.tiers, standard)]
    notes = [
        f"Routing among {pool} {_against(routed, standard)}.",
        f"Local models took {headline['local_share_percent']}% of those prompts, which saved {sum(local):,} of {tokens:,} paid tokens.",
    ]
    if has_dearer:
        sections.append(_by_level("Routing among the whole pool", whole, router.tiers, best))
        headline["whole_pool_saved_against_best_percent"] = _saved_percent(whole, best)
        headline["whole_pool_saved_against_standard_percent"] = _saved_percent(whole, standard)
        notes.append(f"The whole pool aims at the quality of {best.name}. It {_against(whole, best)}.")
        notes += [] if best == standard else [f"That higher aim {_against(whole, standard)}."]
    notes += [
        f"The dial is at {router.quality:g}. A router without outcomes goes by wording, and sends some hard prompts to weak models.",
        "This mode does not measure quality: no model was called, and token counts are estimates.",
        "To measure quality, use --data with a table from `messor route collect`.",
    ]
    details = {
        "quality": router.quality,
        "cost_usd": to_usd(_cost(routed)),
        "baseline_usd": to_usd(_cost(routed, standard)),
        "tokens": tokens,
        "local_tokens": sum(local),
        "choices": [
            {"level": prompt.level, "model": model.name, "in_whole_pool": other.model.name}
            for (prompt, model), other in zip(routed, whole, strict=True)
        ],
    }
    title = f"Simulated routing of {len(routed)} built-in prompts among {', '.join(model.name for model in router.models)}"
    return Result("corpus", title, headline, sections, notes, details)


def _up_to(dearest: Model, pool: Sequence[Model]) -> list[Model]:
    kept = {model.name: model for model in pool if model.cost(1, 1) <= dearest.cost(1, 1)}
    return [model if model.promote_to in kept else replace(model, promote_to=None) for model in kept.values()]


def _route(router: Router) -> list[_Routed]:
    models = {model.name: model for model in router.models}
    return [_Routed(prompt, models[router.choose(prompt.text).model]) for prompt in prompts()]


def _by_level(caption: str, routed: list[_Routed], tiers: list[str], baseline: Model) -> Section:
    levels: dict[str, list[_Routed]] = {}
    for one in routed:
        levels.setdefault(one.prompt.level, []).append(one)
    tiers = [tier for tier in tiers if any(model.tier == tier for _, model in routed)]
    rows: list[list[str | int]] = []
    for level, group in (levels | {"all": routed}).items():
        counts = Counter(model.tier for _, model in group)
        money = [
            dollars(_cost(group)),
            dollars(_cost(group, baseline)),
            f"{_saved_percent(group, baseline)}%",
        ]
        rows.append([level, *(counts[tier] for tier in tiers), *money])
    headings = ["level", *(f">{tier}" for tier in tiers), ">routed", f">all to {baseline.name}", ">saved"]
    return Section(caption, headings, rows)


def _against(routed: list[_Routed], baseline: Model) -> str:
    return f"costs {cost_against(_cost(routed), _cost(routed, baseline))} than sending everything to {baseline.name}"


def _saved_percent(routed: list[_Routed], baseline: Model) -> float:
    return percent(_cost(routed, baseline) - _cost(routed), _cost(routed, baseline))


def _cost(routed: list[_Routed], all_to: Model | None = None) -> int:
    return sum((all_to or model).cost(*_tokens(prompt)) for prompt, model in routed)


def _tokens(prompt: Prompt) -> tuple[int, int]:
    return len(prompt.text) // _BYTES_PER_TOKEN, prompt.output_tokens
