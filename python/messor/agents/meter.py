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
    from collections.abc import Mapping
    from typing import Any

    from messor.agents.events import Event
    from messor.agents.session import Notes
    from messor.state import Store

# Logs give times to the second.
_CLOCK_SLACK_SECONDS = 1
_PRICES_KEPT_SECONDS = 1800
_NOTHING = {"nanos": 0, "tokens": 0, "unpriced_calls": 0}


def transcripts(event: Event) -> list[str]:
    """The conversation's log, and those of its subagents."""
    if not (path := event.text("transcript_path")):
        return []
    beside = os.path.join(os.path.dirname(path), os.path.basename(event.text("session_id")) or "unnamed")
    return log_files(paths) if (paths := list(filter(os.path.exists, [path, beside]))) else []


class Meter:
    """`models` is the setting of that name."""

    def __init__(self, store: Store, models: Mapping[str, Any], notes: Notes) -> None:
        self._store, self._models, self._notes = store, models, notes

    def charge(self, event: Event, budgets: list[str]) -> list[str]:
        """Charges what is new since the last event. Gives the models without a price, if one was just called."""
        name, now = f"meter {event.run}", time.time()
        self._notes.lock(name)
        try:
            before = last = self._notes.get(name)
            # A resumed conversation's past was charged in its day, or came before the budget.
            if not last or not set(last["budgets"]) & set(budgets):
                last = {"since": now - _CLOCK_SLACK_SECONDS, "charged": _NOTHING}
            logged, unpriced_models = self._read(transcripts(event), last["since"])
            new = {measure: max(logged[measure] - charged, 0) for measure, charged in last["charged"].items()}
            if new["nanos"] or new["tokens"]:
                self._store.budgets.charge(event.run, new["nanos"], new["tokens"], now)
            charged = {measure: last["charged"][measure] + amount for measure, amount in new.items()}
            if (after := last | {"charged": charged, "budgets": budgets}) != before:
                self._notes.put(name, after)
        finally:
            self._notes.unlock(name)
        return unpriced_models if new["unpriced_calls"] else []

    def _read(self, files: list[str], since: float) -> tuple[dict[str, int], list[str]]:
        """Gives the sums of the calls made since then, and the models among them that have no price."""
        # Other settings have another note, so a price that was just set counts at once.
        note = f"prices {_core.VERSION} {self._models}"
        known = self._notes.get(note) or {}
        logs, prices = _core.AgentLogs(files, self._store.home), PriceList(self._store, self._models, known)
        summary = logs.summary(prices.tier_sizes(logs.models()), since, None)
        sums, unpriced_models = dict(_NOTHING), set()
        for (_conversation, _day, index), (calls, counts) in summary["spend"]:
            tariff, (*tokens, _searches) = summary["tariffs"][index], counts
            sums["tokens"] += sum(tokens)
            if (cost := prices.cost(tariff, counts, calls)) is not None:
                sums["nanos"] += cost
            else:
                sums["unpriced_calls"] += calls
                unpriced_models.add(tariff[0] or UNKNOWN)
        if prices.known != known:
            self._notes.put(note, prices.known, _PRICES_KEPT_SECONDS)
        return sums, sorted(unpriced_models)
