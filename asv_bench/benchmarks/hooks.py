"""`messor hook` as an agent runs it: a whole process for each event."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import messor

from ._agent_logs import write_logs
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


def under_a_budget(megabytes):
    """The transcript gains a call before each event, as it does in a conversation."""
    write_logs("logs", megabytes * 10**6)
    transcript = Path("transcript.jsonl").absolute()
    earlier = b"".join(path.read_bytes() for path in sorted(Path("logs").rglob("*.jsonl")))
    transcript.write_bytes(earlier[: earlier.rindex(b"\n", 0, megabytes * 10**6) + 1])
    subprocess.run([MESSOR, "budget", "set", "coding", "--usd", "1000"], capture_output=True, check=True)

    def after_a_call(run, number):
        usage = {"input_tokens": 10, "cache_read_input_tokens": 50_000, "output_tokens": 200}
        message = {"id": f"new_{number}", "model": "claude-sonnet-4-5", "content": [], "usage": usage}
        line = {"type": "assistant", "sessionId": "one", "timestamp": datetime.now(UTC).isoformat()}
        with transcript.open("a") as file:
            print(json.dumps(line | {"message": message}), file=file)
        run(number)

    for contenders in against_python("PreToolUse", {"transcript_path": str(transcript)}):
        yield contenders | {"messor": partial(after_a_call, contenders["messor"])}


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
        Case(
            "Before a tool, under a budget, 1 MB of transcript", partial(under_a_budget, 1), 100, most_ratio=2
        ),
        Case("Before a tool, under a budget, 10 MB of transcript", partial(under_a_budget, 10), 100),
    )
