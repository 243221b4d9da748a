"""Counts an agent's own spend against standing budgets, from its transcript.

The ledger gets none of it: `messor audit` reports on the same logs.
"""

import os
import time

from messor.agents.events import Event
from messor.agents.session import Notes
from messor.audit.files import log_files
from messor.audit.spend import Spend
from messor.state import Store

# Logs give times to the second.
_CLOCK_SLACK_SECONDS = 1


def transcripts(event: Event) -> list[str]:
    """The conversation's log, and those of its subagents."""
    if not (path := event.text("transcript_path")):
        return []
    beside = os.path.join(os.path.dirname(path), os.path.basename(event.text("session_id")) or "unnamed")
    return log_files(paths) if (paths := list(filter(os.path.exists, [path, beside]))) else []


def charge(event: Event, store: Store, notes: Notes, budgets: list[str]) -> list[str]:
    """Charges what is new since the last event. Gives the models without a price, if one was just called."""
    name, now = f"meter {event.run}", time.time()
    notes.lock(name)
    try:
        meter = notes.get(name)
        # A resumed conversation's past was charged in its day, or came before the budget.
        if not meter or not set(meter["budgets"]) & set(budgets):
            meter = {"since": now - _CLOCK_SLACK_SECONDS, "charged": [0, 0, 0]}
        spend = Spend(transcripts(event), meter["since"])
        total = spend.total
        *token_counts, _searches = total.counts
        sums = list(map(max, meter["charged"], [total.cost, sum(token_counts), total.unpriced_calls]))
        nanos, tokens, unpriced = (new - old for new, old in zip(sums, meter["charged"], strict=True))
        if nanos or tokens:
            store.budgets.charge(event.run, nanos, tokens, now)
        notes.put(name, meter | {"charged": sums, "budgets": budgets})
    finally:
        notes.unlock(name)
    return spend.unpriced_models if unpriced else []


def main_model(event: Event) -> str | None:
    """The model that the conversation has spent the most on."""
    return next(iter(Spend(transcripts(event)).by("model")), None)
