"""The end of a turn: books what the hook added, reports how trails went, and drafts new ones."""

import time
from collections.abc import Mapping
from typing import Any

from messor.agents.events import Event
from messor.agents.meter import transcripts
from messor.agents.session import Memory
from messor.audit.spend import Spend
from messor.calls.engine import Engine
from messor.spend.ledger import Row
from messor.spend.usage import Usage
from messor.state import Store
from messor.trails.compose import this_machine
from messor.trails.local import LocalTrails
from messor.trails.steps import step_of
from messor.trails.trails import Trails


def finish(event: Event, memory: Memory, store: Store, settings: Mapping[str, Any]) -> list[str]:
    """Gives the ids of the new drafts."""
    # Taken first, so that a fault below cannot come back at the end of every later turn.
    steps, trials, tokens = memory.steps, memory.trials, memory.unbooked_tokens
    memory.steps, memory.trials, memory.unbooked_tokens = [], {}, dict.fromkeys(tokens, 0)
    if any(tokens.values()):
        _book(Engine(store, settings), event, memory.model or _main_model(event), **tokens)
    for trial in trials.values():
        if trial["outcome"]:
            report = {"outcome": trial["outcome"], "environment": this_machine()}
            store.part(LocalTrails, store).report(trial["trail"], report)
    return Trails().draft(filter(None, (step_of(**step) for step in steps)))


def _main_model(event: Event) -> str:
    """The model that the conversation has spent the most on."""
    return next(iter(Spend(transcripts(event)).by("model")), "unknown")


def _book(engine: Engine, event: Event, model: str, added: int, reread: int) -> None:
    """All of it is a cost of Messor's. The turns that it may save are not claimed."""
    now, pays_to_cache = time.time(), event.agent == "claude"
    usage = Usage(cache_write=added) if pays_to_cache else Usage(input=added)
    usage.cache_read = reread
    cost = engine.catalogue.listing("", model, now, pays_to_cache).cost(usage)
    row = Row(now, event.run, (), "messor hook", "", event.agent, model, usage=usage, estimated=True)
    row.cost, row.baseline = cost, None if cost is None else 0
    row.notes = "code and trails that the hook added to the conversation"
    engine.record(row)
