"""The loop guard: names a conversation that repeats itself, and stops it if the user set a limit."""

from msgspec import json

from messor._core import digest, repeat_streak
from messor.bounded import Recent
from messor.calls.apis.content import content_of
from messor.calls.call import Call
from messor.calls.engine import Engine
from messor.calls.reserve import refuse
from messor.calls.steps import Answer
from messor.errors import LoopDetected

CAUSE = "a loop repeats earlier calls and gets the same results"
History = tuple[str, ...]
"""A digest of each step of a conversation that the provider keeps."""

_STEPS_KEPT = 64
# By the id of a response: the steps before it, and a digest of what it said.
_KEPT: Recent[str, tuple[History, str]] = Recent(1000)


def guard(engine: Engine, call: Call) -> History | None:
    """Gives a history for `remember`, if the next request will not show it."""
    streak, is_loop = call.request.repeats()
    limit = call.scope.max_repeats or engine.settings["max_repeats"]
    history = _history(call) if limit and call.options.is_kept else None
    if history:
        streak = repeat_streak(history)
    if limit and streak >= limit:
        message = f"stopped a loop: the last {streak} steps repeat earlier calls with the same results. Raise max_repeats to allow more."
        refuse(engine, call.row(), message, LoopDetected)
    if is_loop:
        call.waste_cause = CAUSE
    return history


def remember(call: Call, history: History, answer: Answer) -> None:
    content, body = content_of(call.api), answer.reply.body
    if content and body and answer.metered and answer.metered.id and (draft := content.draft(body)):
        # A turn of which nothing can be read, such as a click, repeats no other.
        said = json.encode(draft.tool_calls or draft.text or answer.metered.id)
        _KEPT[answer.metered.id] = history, digest(said.decode()).hex()


def _history(call: Call) -> History:
    if (earlier := _KEPT.get(call.options.previous_id or "")) is None:
        return ()
    steps, said = earlier
    return (*steps[-_STEPS_KEPT:], f"{said} {call.request.messages_hash()}")
