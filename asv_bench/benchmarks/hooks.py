"""`messor hook` as an agent runs it: a whole process for each event."""

import json
import subprocess
import sys
from functools import partial

import messor

from ._harness import Case, Suite
from .commands import MESSOR

ERROR = (
    "Exit code 1\nTraceback (most recent call last):\n  File \"app.py\", line 1\nKeyError: 'warehouse_region'"
)
PASSED = {"tool_response": {"stdout": "tests/test_orders.py ........\n" * 40, "stderr": ""}}


def against_python(name, fields, expected=b""):
    messor.Trails().publish(ERROR, "Set the region in the warehouse's settings.")
    event = {"hook_event_name": name, "tool_name": "Bash", "tool_input": {"command": "pytest"}, **fields}
    events = 0

    def run(command, expected, number):
        nonlocal events
        events += 1
        # A trail is shown once in a conversation.
        sent = json.dumps(event | {"session_id": str(events) if fields.get("error") else "one"}).encode()
        done = subprocess.run(command, input=sent, capture_output=True, check=True)
        assert expected in done.stdout and not done.stderr, done

    yield {
        "messor": partial(run, [MESSOR, "hook", "--agent", "claude"], expected),
        "python -c pass": partial(run, [sys.executable, "-c", "pass"], b""),
    }


class Hooks(Suite):
    cases = (
        Case("Before a tool", partial(against_python, "PreToolUse", {}), 100, most_ratio=1.5),
        Case(
            "After a command that passed", partial(against_python, "PostToolUse", PASSED), 100, most_ratio=1.5
        ),
        Case(
            "After a command that failed, with a trail",
            partial(against_python, "PostToolUseFailure", {"error": ERROR}, b"<trail"),
            100,
            most_ratio=2,
        ),
    )
