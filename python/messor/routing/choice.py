"""A routing decision, and its reason in words."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from messor import _core
from messor.money import NANOS_PER_USD, dollars

if TYPE_CHECKING:
    from messor.routing.router import Router

_CAUSES = {
    "value": "the best value that keeps {percent:g}% of the best model's quality",
    "reserve": "the best model gets a share of prompts, as cheaper choices alone may not keep {percent:g}% of its quality",
    "explore": "tried because too little is known of it, and it may be the best value",
    "probe": "a probe, to see whether it has recovered",
    "stay": "the conversation stays on it, since moving would not pay",
    "move": "as good as the conversation's model, and cheaper even with a cold cache",
    "promote": "promoted",
}


class Forecast(NamedTuple):
    model: str
    chance: float
    """Its expected score."""
    cost_usd: float

    @property
    def cost_text(self) -> str:
        return dollars(round(self.cost_usd * NANOS_PER_USD))

    def __str__(self) -> str:
        return f"{self.chance:.0%} likely to succeed, at about {self.cost_text}"


class Choice:
    __slots__ = ("_made", "_router", "model")

    def __init__(self, router: Router, made: _core.Choice) -> None:
        self._router, self._made = router, made
        self.model = router.models[made.model].name

    @property
    def best(self) -> str:
        """The model that does best on its own, whose quality the dial is a share of."""
        return self._router.models[self._made.best].name

    @property
    def forecasts(self) -> list[Forecast]:
        """What is expected of each model of the pool."""
        return self._forecasts(self._made.grounds())

    @property
    def reason(self) -> str:
        grounds = self._made.grounds()
        forecasts = self._forecasts(grounds)
        cause = _CAUSES[grounds["cause"]].format(percent=100 * self._router.quality)
        if instead_of := grounds["instead_of"]:
            cause += f", since {forecasts[instead_of[0]].model} {instead_of[1]}"
        own, best = forecasts[self._made.model], forecasts[self._made.best]
        return f"{self.model} is {own}: {cause}" + (
            "" if own is best else f" ({best.model}, the best overall, is {best})"
        )

    def _forecasts(self, grounds: dict[str, Any]) -> list[Forecast]:
        pairs = zip(self._router.models, grounds["forecasts"], strict=True)
        return [Forecast(model.name, forecast["chance"], forecast["cost"] / 1e6) for model, forecast in pairs]

    def __repr__(self) -> str:
        return f"<Choice: {self.reason}>"
