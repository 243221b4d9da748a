"""The loop guard: names a conversation that repeats itself, and stops it if the user set a limit."""

from messor.calls.call import Call
from messor.calls.engine import Engine
from messor.calls.reserve import refuse
from messor.errors import LoopDetected

CAUSE = "a loop repeats earlier calls and gets the same results"


def guard(engine: Engine, call: Call) -> None:
    streak, is_loop = call.request.repeats()
    limit = call.scope.max_repeats or engine.settings["max_repeats"]
    if limit and streak >= limit:
        message = f"stopped a loop: the last {streak} steps repeat earlier calls with the same results. Raise max_repeats to allow more."
        refuse(engine, call.row(), message, LoopDetected)
    if is_loop:
        call.waste_cause = CAUSE
