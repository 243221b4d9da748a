"""Counts an agent's own spend against standing budgets, from its transcript.

The ledger gets none of it: `messor audit` reports on the same logs.
"""

from __future__ import annotations

import os
import time

from messor import _core
from messor.audit.files import log_files
from messor.audit.prices import UNKNOWN, PriceList

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from messor.agents.events import Event
    from messor.agents.session import Notes
    from messor.audit.prices import Tariff
    from messor.state import Store

    Counts = list[int]
    """The core's counts of tokens and searches, and then the number of calls."""

# Logs give times to the second.
_CLOCK_SLACK_SECONDS = 1
_PRICES_KEPT_SECONDS = 1800


def transcripts(event: Event) -> list[str]:
    """The conversation's log, and those of the subagents that have a folder beside it."""
    if not (path := event.text("transcript_path")):
        return []
    beside = os.path.join(os.path.dirname(path), os.path.basename(event.text("session_id")) or "unnamed")
    return _existing_logs([path, beside])


def _existing_logs(paths: list[str]) -> list[str]:
    return log_files(found) if (found := list(filter(os.path.exists, paths))) else []


def _conversation(event: Event) -> tuple[str, Callable[[float], list[str]]]:
    """Its run, and what finds all its logs from a time on. A Codex subagent counts once, with its parent."""
    if event.agent != "codex":
        return event.run, lambda since: transcripts(event)
    from messor.agents import rollouts

    run, path = event.run, event.text("transcript_path")
    if outermost := rollouts.outermost(path):
        run, path = f"codex/{outermost[0]}", outermost[1]
    return run, lambda since: _existing_logs([path, *rollouts.subagents(path, since)])


class Meter:
    """`models` is the setting of that name."""

    def __init__(self, store: Store, models: Mapping[str, Any], notes: Notes) -> None:
        self._store, self._models, self._notes = store, models, notes

    def charge(self, event: Event, budgets: list[str]) -> list[str]:
        """Charges what is new since the last event. Gives the models without a price, if one was just called."""
        run, find_logs = _conversation(event)
        name, now = f"meter {run}", time.time()
        self._notes.lock(name)
        try:
            before = last = self._notes.get(name)
            # A resumed conversation's past was charged in its day, or came before the budget.
            if not last or not set(last["budgets"]) & set(budgets):
                last = {"since": now - _CLOCK_SLACK_SECONDS, "tokens": 0, "priced": {}, "unpriced": {}}
            # Other settings have another note, so a price that was just set counts at once.
            note = f"prices {_core.VERSION} {self._models}"
            known = self._notes.get(note) or {}
            prices = PriceList(self._store, self._models, known)
            logged = self._read(find_logs(last["since"]), last["since"], prices)
            tokens = max(sum(sum(counts[:-2]) for counts in logged.values()), last["tokens"])
            nanos, priced, unpriced = _price_growth(logged, last["priced"], prices)
            if prices.known != known:
                self._notes.put(note, prices.known, _PRICES_KEPT_SECONDS)
            if nanos or tokens > last["tokens"]:
                self._store.budgets.charge(event.run, nanos, tokens - last["tokens"], now)
            after = last | {"tokens": tokens, "priced": priced, "unpriced": unpriced, "budgets": budgets}
            if after != before:
                self._notes.put(name, after)
        finally:
            self._notes.unlock(name)
        return sorted(model for model, calls in unpriced.items() if calls > last["unpriced"].get(model, 0))

    def _read(self, files: list[str], since: float, prices: PriceList) -> dict[Tariff, Counts]:
        logs = _core.AgentLogs(files, self._store.home)
        summary = logs.summary(prices.tier_sizes(logs.models()), since, None)
        logged: dict[Tariff, Counts] = {}
        for (_conversation, _day, index), (calls, counts) in summary["spend"]:
            model, tier, size = summary["tariffs"][index]
            # By the model's own steps, so that its tariffs stay the same when another model joins in.
            size = max((above + 1 for above in prices.tier_sizes([model]) if above < size), default=0)
            logged[model, tier, size] = _added(logged.get((model, tier, size)), [*counts, calls])
        return logged


def _price_growth(
    logged: Mapping[Tariff, Counts], charged: Mapping[str, Counts], prices: PriceList
) -> tuple[int, dict[str, Counts], dict[str, int]]:
    """Gives the cost of what is not charged yet, the counts charged with it, and the unpriced calls by model.

    Counts are kept and not dollars, so that a new price leaves the past alone.
    """
    nanos, priced = 0, dict(charged)
    unpriced: dict[str, int] = {}
    totals: dict[str, Counts] = {}
    for (model, _tier, _size), counts in logged.items():
        totals[model] = _added(totals.get(model), counts)
    for tariff, counts in logged.items():
        model, tier, size = tariff
        own, whole = f"tariff {size} {tier} {model}", f"model {model}"
        # A new long-context step moves old calls to another tariff, but the model's total does not grow by it.
        growth = list(map(min, _beyond(counts, priced.get(own)), _beyond(totals[model], priced.get(whole))))
        if (cost := prices.cost(tariff, growth[:-1], growth[-1])) is None:
            unpriced[model or UNKNOWN] = totals[model][-1]
        else:
            nanos += cost
            priced[own], priced[whole] = counts, _added(priced.get(whole), growth)
    return nanos, priced, unpriced


def _added(base: Counts | None, more: Counts) -> Counts:
    return [old + new for old, new in zip(base, more, strict=True)] if base else more


def _beyond(counts: Counts, base: Counts | None) -> Counts:
    return [max(new - old, 0) for new, old in zip(counts, base, strict=True)] if base else counts
