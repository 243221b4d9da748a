"""Prices what the logs hold, and groups it."""

import functools
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from operator import add
from typing import Any

from msgspec import Struct

from messor import _core, state
from messor.audit.prices import UNKNOWN, PriceList
from messor.money import to_usd

GROUPINGS = ("day", "project", "conversation", "model", "agent")


class Tally(Struct, gc=False):
    calls: int = 0
    unpriced_calls: int = 0
    cost: int = 0
    counts: Sequence[int] = (0,) * 6
    """Plain input, cache reads, short and long cache writes, output, and searches."""

    @classmethod
    def of(cls, parts: Iterable["Tally"]) -> "Tally":
        whole = cls()
        for part in parts:
            whole.calls += part.calls
            whole.unpriced_calls += part.unpriced_calls
            whole.cost += part.cost
            whole.counts = tuple(map(add, whole.counts, part.counts))
        return whole

    def to_dict(self) -> dict[str, Any]:
        plain, read, written, written_long, output, _searches = self.counts
        return {
            "calls": self.calls,
            "unpriced_calls": self.unpriced_calls,
            "input_tokens": plain,
            "cache_write_tokens": written + written_long,
            "cache_read_tokens": read,
            "output_tokens": output,
            "cost_usd": None if 0 < self.calls == self.unpriced_calls else to_usd(self.cost),
        }


class Spend:
    """The calls in some log files, at today's list prices."""

    def __init__(self, files: Sequence[str], since: float | None = None, until: float | None = None) -> None:
        store, settings = state.load()
        logs = _core.AgentLogs(files, store.home)
        self._prices = PriceList(store, settings["models"])
        self.files, self.reading = files, logs.reading()
        self.summary = logs.summary(self._prices.tier_sizes(logs.models()), since, until)
        self._tallies: list[tuple[tuple[str, ...], Tally]] = []
        """Each with its name under every one of `GROUPINGS`."""
        unpriced = set()
        for (conversation, day, tariff), (calls, counts) in self.summary["spend"]:
            agent, name, project = self.summary["conversations"][conversation]
            model, cost = self.summary["tariffs"][tariff][0], self.cost(tariff, counts, calls)
            if cost is None:
                unpriced.add(model or UNKNOWN)
            tally = Tally(calls, calls if cost is None else 0, cost or 0, counts)
            self._tallies.append(((_date(day), project, name, model, agent), tally))
        self.unpriced_models = sorted(unpriced)
        self.total = Tally.of(tally for _, tally in self._tallies)

    @property
    def is_unreadable(self) -> bool:
        """Whether lines were skipped and no call was found, in any period."""
        return (
            not self.summary["conversations"]
            and self.reading["torn_lines"] + self.reading["unknown_lines"] > 0
        )

    def cost(self, tariff: int, counts: Sequence[int], calls: int = 0) -> int | None:
        return self._prices.cost(self.summary["tariffs"][tariff], counts, calls)

    def by(self, grouping: str) -> dict[str, Tally]:
        """Days come in order, and anything else the dearest first."""
        groups: dict[str, list[Tally]] = {}
        column = GROUPINGS.index(grouping)
        for names, tally in self._tallies:
            groups.setdefault(names[column] or UNKNOWN, []).append(tally)
        tallies = [(name, Tally.of(parts)) for name, parts in sorted(groups.items())]
        return dict(tallies if grouping == "day" else sorted(tallies, key=lambda group: -group[1].cost))


@functools.cache
def _date(day: int | None) -> str:
    try:
        return UNKNOWN if day is None else str(date(1970, 1, 1) + timedelta(day))
    except OverflowError:
        return UNKNOWN
