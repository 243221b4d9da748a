"""What a model costs."""

from collections.abc import Mapping

from msgspec import Struct, structs

from messor.spend.usage import Usage

PICOS_PER_NANO = 1000
STANDARD = ""
US_PREMIUM = 1.1
"""What Anthropic's prices are multiplied by when a call is kept within the US."""


class Rates(Struct, frozen=True, gc=False):
    """Trillionths of a dollar for each token, search and request."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    cache_write_long: int
    audio_input: int
    audio_output: int
    image_output: int
    search: int = 0
    request: int = 0

    @classmethod
    def from_usd(cls, usd: Mapping[str, float]) -> "Rates":
        """Takes dollars per million units. A class with no price of its own costs what its parent does."""
        picos = {name: round(price * 1e6) for name, price in usd.items()}
        for name, parent in _PARENTS.items():
            picos.setdefault(name, picos.get(parent, 0))
        return cls(**picos)

    def scaled(self, factor: float) -> "Rates":
        """A service tier changes the price of tokens, and not that of searches or requests."""
        return structs.replace(self, **{name: round(getattr(self, name) * factor) for name in _PARENTS})

    def cost(self, usage: Usage) -> int:
        picos = (
            (usage.input - usage.audio_input) * self.input
            + usage.cache_read * self.cache_read
            + usage.cache_write * self.cache_write
            + usage.cache_write_long * self.cache_write_long
            + (usage.output - usage.audio_output - usage.image_output) * self.output
            + usage.audio_input * self.audio_input
            + usage.audio_output * self.audio_output
            + usage.image_output * self.image_output
            + usage.searches * self.search
            + self.request
        )
        return (picos + PICOS_PER_NANO // 2) // PICOS_PER_NANO


_PARENTS = {
    "input": "input",
    "output": "output",
    "cache_read": "input",
    "cache_write": "input",
    "cache_write_long": "cache_write",
    "audio_input": "input",
    "audio_output": "output",
    "image_output": "output",
}

Ladder = list[tuple[int, Rates]]
"""Rates with the prompt size above which they reprice the whole request, the largest size first."""


class Listing(Struct, frozen=True):
    """A model's prices and limits."""

    tiers: dict[str, Ladder]
    """By service tier."""
    provider: str = ""
    context_tokens: int | None = None
    max_output_tokens: int | None = None
    configured: bool = False
    local: bool = False
    valid_until: float = float("inf")

    def rates(self, prompt_tokens: int = 0, tier: str = STANDARD) -> Rates | None:
        """None if the model has no price."""
        for above, rates in self.tiers.get(tier) or self.tiers.get(STANDARD) or ():
            if prompt_tokens > above:
                return rates
        return None

    def cost(self, usage: Usage, tier: str = STANDARD) -> int | None:
        rates = self.rates(usage.prompt, tier)
        return None if rates is None else rates.cost(usage)
