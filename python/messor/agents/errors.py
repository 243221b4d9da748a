"""Follows an agent's commands: finds the trail for an error, and keeps the steps that may solve it."""

from __future__ import annotations

from messor import _core
from messor.agents.session import short_hash

TYPE_CHECKING = False
if TYPE_CHECKING:
    from messor._core import FoundError
    from messor.agents.events import Event
    from messor.agents.session import Memory
    from messor.state import Store

_SHELLS = ("Bash", "PowerShell", "run_shell_command")
_EDITORS = ("Edit", "Write", "apply_patch", "replace", "write_file")
_MAX_STEPS, _MAX_ARGUMENT_CHARS, _MAX_LOG_CHARS, _STATUS_CHARS = 40, 3000, 6000, 200
_LINES_BEFORE = 20


def follow(event: Event, memory: Memory, store: Store) -> str | None:
    """Takes note of a finished tool call, and gives the text of a trail to add after it."""
    tool = event.text("tool_name")
    if tool in _EDITORS and memory.steps:
        _keep(event, memory, "")
    if tool not in _SHELLS or event.fields.get("is_interrupt"):
        return None
    output = event.output
    error = _core.find_error(output, bool(event.failed))
    command = short_hash(" ".join(str(event.arguments.get("command")).split()))
    if trial := memory.trials.get(command):
        # Another error says nothing either way.
        stayed = error and error["fingerprint"] == trial["fingerprint"]
        trial["outcome"] = "failed" if stayed else None if error else "worked"
    if memory.steps or (error and error["is_specific"]):
        _keep(event, memory, _excerpt(_core.redact(output), error))
    found = error and error["is_specific"] and _best_trail(output, bool(event.failed), store)
    if not error or not found or not memory.show(*found):
        return None
    memory.trials[command] = {"trail": found[0], "fingerprint": error["fingerprint"], "outcome": None}
    return found[1]


def _best_trail(log: str, is_error: bool, store: Store) -> tuple[str, str] | None:
    from messor.trails.local import LocalTrails
    from messor.trails.present import present

    found = store.part(LocalTrails, store).search(log, {"by_text": False, "is_error": is_error})
    for result in _core.from_json(found):
        if result["risk"]["level"] != "high" and (text := present(result)):
            return result["trail_id"], text
    return None


def _keep(event: Event, memory: Memory, output: str) -> None:
    # Cutting before redacting could leave half a secret, which no rule would know.
    arguments = {
        name: _core.redact(value)[:_MAX_ARGUMENT_CHARS]
        for name, value in list(event.arguments.items())[:8]
        if isinstance(value, str)
    }
    if event.text("tool_name") == "apply_patch":
        # Codex passes a patch as a command, with its file in the text.
        patch = arguments.get("command", "")
        arguments = {"path": patch.partition(" File: ")[2].partition("\n")[0], "patch": patch}
    step = {"arguments": arguments, "output": output, "failed": event.failed}
    memory.steps = [*memory.steps[1 - _MAX_STEPS :], step]


def _excerpt(log: str, error: FoundError | None) -> str:
    """The error with the lines around it, and both ends, where agents put the exit status."""
    if len(log) <= (_MAX_LOG_CHARS if error else 2 * _STATUS_CHARS):
        return log
    middle = ""
    if error and (moved := _core.find_error(log, True)):
        lines, at = log.splitlines(keepends=True), moved["line_index"]
        before = "".join(lines[max(at - _LINES_BEFORE, 0) : at])[-_MAX_LOG_CHARS // 2 :]
        middle = before + "".join(lines[at:])[: _MAX_LOG_CHARS // 2]
    return "\n".join([log[:_STATUS_CHARS], middle, log[-_STATUS_CHARS:]])
