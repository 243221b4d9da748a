"""Prices what the logs hold, and groups it."""

import functools
import time
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from operator import add
from typing import Any

from msgspec import Struct

from messor import _core, state
from messor.money import to_usd
from messor.spend.catalogue import Catalogue
from messor.spend.usage import Usage

GROUPINGS = ("day", "project", "conversation", "model", "agent")
UNKNOWN = "(unknown)"
_CLASSES = ("input", "cache_read", "cache_write", "cache_write_long", "output", "searches")


class Tally(Struct, gc=False):
    calls: int
    unpriced_calls: int
    cost: int
    counts: Sequence[int]
    """In the order of `_CLASSES`."""

    @classmethod
    def of(cls, parts: Iterable["Tally"] = ()) -> "Tally":
        whole = cls(0, 0, 0, (0,) * len(_CLASSES))
        for part in parts:
            whole.calls += part.calls
            whole.unpriced_calls += part.unpriced_calls
            whole.cost += part.cost
            whole.counts = tuple(map(add, whole.counts, part.counts))
        return whole

    @property
    def is_unpriced(self) -> bool:
        return 0 < self.calls == self.unpriced_calls

    def to_dict(self) -> dict[str, Any]:
        usage = _usage(self.counts)
        return {
            "calls": self.calls,
            "unpriced_calls": self.unpriced_calls,
            "input_tokens": usage.input,
            "cache_write_tokens": usage.cache_write + usage.cache_write_long,
            "cache_read_tokens": usage.cache_read,
            "output_tokens": usage.output,
            "cost_usd": None if self.is_unpriced else to_usd(self.cost),
        }


class Spend:
    """The calls in some log files, at today's list prices."""

    def __init__(self, files: Sequence[str], since: float | None = None, until: float | None = None) -> None:
        store, settings = state.load()
        logs, catalogue, now = (
            _core.AgentLogs(files, store.home),
            Catalogue(store, settings["models"]),
            time.time(),
        )
        listings = {name: catalogue.listing("", name, now, "claude" in name) for name in logs.models()}
        ladders = (ladder for listing in listings.values() for ladder in listing.tiers.values())
        sizes = {above for ladder in ladders for above, _ in ladder if above >= 0}
        self.files, self.reading = files, logs.reading()
        self.summary = logs.summary(sorted(sizes), since, until)
        tariffs = self.summary["tariffs"]
        self._rates = [listings[model].rates(size, tier) for model, tier, size in tariffs]
        self.unpriced_models = sorted(
            {
                model or UNKNOWN
                for (model, *_), rates in zip(tariffs, self._rates, strict=True)
                if rates is None
            }
        )
        self._tallies: list[tuple[tuple[str, ...], Tally]] = []
        for (conversation, day, tariff), (calls, counts) in self.summary["spend"]:
            agent, name, project = self.summary["conversations"][conversation]
            cost = self.cost(tariff, counts)
            names = (_date(day), project, name, tariffs[tariff][0], agent)
            self._tallies.append((names, Tally(calls, calls if cost is None else 0, cost or 0, counts)))
        self.total = Tally.of(tally for _, tally in self._tallies)

    def cost(self, tariff: int, counts: Sequence[int]) -> int | None:
        rates = self._rates[tariff]
        return None if rates is None else rates.cost(_usage(counts))

    def by(self, grouping: str) -> dict[str, Tally]:
        """Days come in order, and anything else the dearest first."""
        groups: dict[str, list[Tally]] = {}
        column = GROUPINGS.index(grouping)
        for names, tally in self._tallies:
            groups.setdefault(names[column] or UNKNOWN, []).append(tally)
        tallies = [(name, Tally.of(parts)) for name, parts in sorted(groups.items())]
        return dict(tallies if grouping == "day" else sorted(tallies, key=lambda group: -group[1].cost))


def _usage(counts: Sequence[int]) -> Usage:
    return Usage(*counts[:-1], searches=counts[-1])  # type: ignore[misc]


@functools.cache
def _date(day: int | None) -> str:
    try:
        return UNKNOWN if day is None else str(date(1970, 1, 1) + timedelta(day))
    except OverflowError:
        return UNKNOWN
