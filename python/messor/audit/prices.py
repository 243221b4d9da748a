"""Prices the sums that the core reads from logs. The hook uses this, so it imports nothing slow."""

from __future__ import annotations

import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from typing import Any

    from messor.spend.prices import Listing
    from messor.state import Store

    Tariff = tuple[str, str, int]
    """What settles a call's rates: its model, its service tier and a prompt size."""

UNKNOWN = "(unknown)"
# In the order of the core's counts, and then the fee for each call.
_RATES = ("input", "cache_read", "cache_write", "cache_write_long", "output", "search", "request")
_PICOS_PER_NANO = 1000
# The core ends a tier's name with this if the call was kept within the US.
_IN_US = " us"


class PriceList:
    """Today's list prices. Importing the catalogue takes twice as long as starting Python, so
    what it answered is kept in `known`, which is JSON data that a later process can be given."""

    def __init__(self, store: Store, models: Mapping[str, Any], known: dict[str, Any] | None = None) -> None:
        self._store, self._models = store, models
        self.known = dict(known or {})

    def tier_sizes(self, models: Iterable[str]) -> list[int]:
        """The prompt sizes above which the rates of any of these models change."""
        sizes = set()
        for model in models:
            if (name := f"sizes {model}") not in self.known:
                ladders = self._listing(model).tiers.values()
                self.known[name] = [above for ladder in ladders for above, _ in ladder if above >= 0]
            sizes.update(self.known[name])
        return sorted(sizes)

    def cost(self, tariff: Tariff, counts: Sequence[int], calls: int = 0) -> int | None:
        """In nanos. None if the model has no price."""
        model, tier, size = tariff
        if (name := f"rates {size} {tier} {model}") not in self.known:
            self.known[name] = self._rates(model, tier, size)
        if self.known[name] is None:
            return None
        picos: int = sum(rate * count for rate, count in zip(self.known[name], [*counts, calls], strict=True))
        return (picos + _PICOS_PER_NANO // 2) // _PICOS_PER_NANO

    def _rates(self, model: str, tier: str, size: int) -> list[int] | None:
        from messor.spend.prices import US_PREMIUM

        rates = self._listing(model).rates(size, tier.removesuffix(_IN_US))
        premium = US_PREMIUM if tier.endswith(_IN_US) else 1
        return None if rates is None else [round(getattr(rates, kind) * premium) for kind in _RATES]

    def _listing(self, model: str) -> Listing:
        from messor.spend.catalogue import Catalogue

        return Catalogue(self._store, self._models).listing("", model, time.time(), "claude" in model)
