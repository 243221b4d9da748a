"""Follows an agent's commands: finds the trail for an error, and keeps the steps that may solve it."""

from __future__ import annotations

from messor import _core
from messor.agents.session import short_hash
from messor.trails.secret_files import holds_secrets, written_by

TYPE_CHECKING = False
if TYPE_CHECKING:
    from messor._core import FoundError
    from messor.agents.events import Event, Json
    from messor.agents.session import Memory
    from messor.state import Store

_SHELLS = ("Bash", "PowerShell", "run_shell_command")
_EDITORS = ("Edit", "Write", "apply_patch", "replace", "write_file")
_STATUSES = ("Exit code", "Exit Code", "Process exited with code")
_MAX_STEPS, _MAX_ARGUMENTS, _MAX_ARGUMENT_CHARS, _MAX_LOG_CHARS = 40, 8, 3000, 6000
_LINES_BEFORE, _STATUS_LINES = 20, 4


def follow(event: Event, memory: Memory, store: Store) -> str | None:
    """Takes note of a finished tool call, and gives the text of a trail to add after it."""
    tool = event.text("tool_name")
    if tool in _EDITORS and memory.steps:
        _keep(memory, _edit(event), failed=event.failed)
    if tool not in _SHELLS or event.fields.get("is_interrupt"):
        return None
    output = event.output
    error = _core.find_error(output, bool(event.failed))
    command = short_hash(" ".join(str(event.arguments.get("command")).split()))
    if trial := memory.trials.get(command):
        if error:
            # Another error says nothing either way.
            trial["outcome"] = "failed" if error["fingerprint"] == trial["fingerprint"] else None
        else:
            trial["outcome"] = "worked"
    if memory.steps or (error and error["is_specific"]):
        if path := written_by(str(event.arguments.get("command"))):
            _keep(memory, {"path": path, "patch": ""}, failed=event.failed)
        else:
            _keep(memory, event.arguments, _excerpt(output, error), event.failed)
    if not error or not error["is_specific"] or not (found := _best_trail(output, bool(event.failed), store)):
        return None
    trail_id, text = found
    if not memory.show(trail_id, text):
        return None
    memory.trials[command] = {"trail": trail_id, "fingerprint": error["fingerprint"], "outcome": None}
    return text


def _best_trail(log: str, is_error: bool, store: Store) -> tuple[str, str] | None:
    from messor.trails.local import LocalTrails
    from messor.trails.present import present

    found = store.part(LocalTrails, store).search(log, {"is_error": is_error})
    for result in _core.from_json(found):
        if result["risk"]["level"] != "high" and (text := present(result)):
            return result["trail_id"], text
    return None


def _edit(event: Event) -> Json:
    arguments = event.arguments
    paths = [str(arguments.get("file_path"))]
    if event.text("tool_name") == "apply_patch":
        # Codex passes a patch as a command, with its files in the text.
        patch = str(arguments.get("command"))
        paths = [part.partition("\n")[0] for part in patch.split(" File: ")[1:]] or ["a file"]
        arguments = {"path": paths[0], "patch": patch}
    if any(map(holds_secrets, paths)):
        return {"path": paths[0], "patch": ""}
    return arguments


def _keep(memory: Memory, arguments: Json, output: str = "", failed: bool | None = None) -> None:
    # Cutting before redacting could leave half a secret, which no rule would know.
    texts = {
        name: _core.redact(value)[:_MAX_ARGUMENT_CHARS]
        for name, value in list(arguments.items())[:_MAX_ARGUMENTS]
        if isinstance(value, str)
    }
    memory.steps = [*memory.steps[1 - _MAX_STEPS :], {"arguments": texts, "output": output, "failed": failed}]


def _excerpt(output: str, error: FoundError | None) -> str:
    """The exit status, which agents put at either end, and any error with the lines around it."""
    lines = output.splitlines()
    ends = lines[:_STATUS_LINES] + lines[_STATUS_LINES:][-_STATUS_LINES:]
    status = [line for line in ends if line.startswith(_STATUSES) and line.rpartition(" ")[2].isdigit()]
    log = _core.redact(output) if error else ""
    if len(log) > _MAX_LOG_CHARS and (moved := _core.find_error(log, True)):
        lines, at = log.splitlines(keepends=True), moved["line_index"]
        before = "".join(lines[max(at - _LINES_BEFORE, 0) : at])[-_MAX_LOG_CHARS // 2 :]
        log = before + "".join(lines[at:])
    return "\n".join([*status[:1], log[:_MAX_LOG_CHARS]])
