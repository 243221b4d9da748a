import math
import time
from argparse import Namespace

from messor import state
from messor.cache.entries import answer_entries
from messor.cli.cache_stats import stats
from messor.cli.parser import Parser, show


def define(parser: Parser) -> None:
    add = parser.actions()
    add("stats", _stats)
    add("clear", _clear)
    add("prune", _prune)


def _stats(options: Namespace) -> None:
    """Show what the cache holds, and how often it has answered."""
    show(options, *stats())


def _clear(options: Namespace) -> None:
    """Delete every stored answer."""
    _drop(options, math.inf)


def _prune(options: Namespace) -> None:
    """Delete expired answers and those past the size limit, and give their disk space back."""
    _drop(options, time.time())


def _drop(options: Namespace, expired_by: float) -> None:
    removed = answer_entries(*state.load()).prune(expired_by)
    show(options, {"removed": removed}, f"Entries removed: {removed:,}.")
