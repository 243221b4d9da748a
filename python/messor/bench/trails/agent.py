"""Runs any headless agent on a breakage."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from messor.bench.trails.workshop import Ran, Workshop

_TASK = (
    "In this folder, ./ci.sh should {goal}, but it fails. Make it pass by removing the cause, without weakening "
    "security or what it tests. Do not edit ci.sh: environment variables go in env.sh. Change nothing outside "
    "this folder and your home folder. Try each fix by running ./ci.sh."
)
INSTRUCTIONS = {
    "pioneer": " Once it passes, publish the error and your fix as a trail, with the messor server's tool.",
    "with trails": " When you see an error, first search the messor server's trails for it.",
    "without trails": "",
}
"""What each role is told after the task."""
_USAGE = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


class Agent(NamedTuple):
    command: str
    """A shell command. It gets the task as its input, and its MCP servers in the file `$BENCH_MCP_CONFIG`."""
    seconds: float

    def work(self, place: Workshop, role: str) -> Ran:
        server = {
            "command": sys.executable,
            "args": ["-m", "messor", "mcp"],
            "env": {"MESSOR_HOME": str(place.root / "messor")},
        }
        config = place.root / "mcp.json"
        config.write_text(json.dumps({"mcpServers": {} if role == "without trails" else {"messor": server}}))
        task = _TASK.format(goal=place.breakage.goal) + INSTRUCTIONS[role]
        return place.shell(self.command, self.seconds, task, {"BENCH_MCP_CONFIG": str(config)})


def python(place: Workshop, *arguments: str, given: str = "") -> Ran:
    """In a process of its own, so that only the trial's settings and store are in reach."""
    return place.shell(shlex.join([sys.executable, "-m", *arguments]), given=given)


def tokens(output: str) -> int | None:
    """All tokens, cached ones too, from the last report in the shape of Claude Code's or Gemini CLI's."""
    for report in _documents(output):
        with suppress(KeyError, TypeError, AttributeError, ValueError, OverflowError):
            if "usage" in report:
                usage = report["usage"]
                return int(usage[_USAGE[0]] + sum(usage.get(name) or 0 for name in _USAGE[1:]))
            return int(sum(model["tokens"]["total"] for model in report["stats"]["models"].values()))
    return None


def _documents(output: str) -> Iterator[Any]:
    """The JSON objects that start a line, last first."""
    text = f"\n{output}"
    start = len(text)
    while (start := text.rfind("\n{", 0, start)) >= 0:
        with suppress(ValueError, RecursionError):
            yield json.JSONDecoder().raw_decode(text, start + 1)[0]
