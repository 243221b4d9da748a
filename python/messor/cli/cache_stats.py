"""`messor cache stats`, which needs no parser unless it is given options."""

import time

from messor import _core, state
from messor.cache.entries import answer_entries
from messor.money import dollars, to_usd


def stats() -> tuple[dict[str, object], str]:
    """As data, and as text."""
    store, settings = state.load()
    held = answer_entries(store, settings).contents(time.time())
    store.budgets.reap(time.time())
    calls, hits, saved = _core.ledger_hits(store.ledger)
    text = (
        f"Entries: {held['entries']:,} ({held['expired']:,} expired), {held['bytes'] / 1e6:,.1f} of {settings['cache_max_mb']:,g} MB.\n"
        f"Hits: {hits:,} of {calls:,} calls, which saved {dollars(saved)}."
    )
    return {**held, "hits": hits, "calls": calls, "saved_usd": to_usd(saved)}, text
