"""The usage that a call would have had without Messor's cache markers."""

from msgspec import structs

from messor._core import CachePlan
from messor.cache.prompt_rules import Rules
from messor.spend.usage import Usage


def without_markers(usage: Usage, plan: CachePlan, rules: Rules, prompt_bytes: int) -> Usage:
    """Takes back only what Messor caused, so a discount that the caller had is not counted as saved."""
    if rules.style == "automatic" or not (plan.markers or plan.end_is_wasted or plan.rescued):
        return usage
    prompt = usage.prompt
    # Without Messor, the cache would reach the prompt's end under breakpoints, or else the caller's last marker.
    reach_bytes = prompt_bytes if rules.style == "breakpoints" else plan.callers_bytes
    # The provider reports no count at that marker, so it is estimated from the bytes.
    covered = round(prompt * reach_bytes / prompt_bytes)
    covered = min(covered, prompt if plan.end_is_wasted else prompt - usage.input)
    is_read_ours = plan.rescued and plan.warm_bytes < reach_bytes
    read = 0 if is_read_ours else min(usage.cache_read, covered)
    long = covered - read if usage.cache_write_long and not usage.cache_write else 0
    return structs.replace(
        usage,
        input=prompt - covered,
        cache_read=read,
        cache_write=covered - read - long,
        cache_write_long=long,
    )


def uncached(usage: Usage) -> Usage:
    return structs.replace(usage, input=usage.prompt, cache_read=0, cache_write=0, cache_write_long=0)


def when_repeated(usage: Usage, rules: Rules | None) -> Usage:
    """The usage of the same request sent again at once. `usage` is without Messor's markers."""
    if rules is None or usage.prompt < rules.minimum_tokens:
        return usage
    plain = usage.input if rules.style == "markers" else usage.audio_input
    return structs.replace(
        usage, input=plain, cache_read=usage.prompt - plain, cache_write=0, cache_write_long=0
    )
