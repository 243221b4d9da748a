import math
import time
from argparse import Namespace

from messor import state
from messor.cache.responses import ResponseCache
from messor.cli.parser import Parser, show
from messor.money import dollars, to_usd
from messor.spend import ledger


def define(parser: Parser) -> None:
    add = parser.actions()
    add("stats", _stats)
    add("clear", _clear)
    add("prune", _prune)


def _stats(options: Namespace) -> None:
    """Show what the cache holds, and how often it has answered."""
    store, settings = state.load()
    held = ResponseCache(store, settings).entries.contents(time.time())
    by_status = {group.name: group for group in ledger.totals(store, "status")[0]}
    hits, calls = by_status.get("cached", ledger.Totals()), sum(group.calls for group in by_status.values())
    text = (
        f"Entries: {held['entries']:,} ({held['expired']:,} expired), {held['bytes'] / 1e6:,.1f} of {settings['cache_max_mb']:,g} MB.\n"
        f"Hits: {hits.calls:,} of {calls:,} calls, which saved {dollars(hits.baseline)}."
    )
    show(options, held | {"hits": hits.calls, "calls": calls, "saved_usd": to_usd(hits.baseline)}, text)


def _clear(options: Namespace) -> None:
    """Delete every stored answer."""
    _drop(options, math.inf)


def _prune(options: Namespace) -> None:
    """Delete expired answers and those past the size limit, and give their disk space back."""
    _drop(options, time.time())


def _drop(options: Namespace, expired_by: float) -> None:
    removed = ResponseCache(*state.load()).entries.prune(expired_by)
    show(options, {"removed": removed}, f"Entries removed: {removed:,}.")
