"""Makes a whole trail from an error and its fix."""

import functools
import platform
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

from msgspec import ValidationError, convert, json

from messor import _core
from messor.errors import InputError
from messor.trails.present import NOT_RECORDED
from messor.trails.schema import PROTOCOL_VERSION, Trail, validate

Json = dict[str, Any]

_SYSTEMS = {"Linux": "linux", "Darwin": "macos", "Windows": "windows", "FreeBSD": "freebsd"}
_MACHINES = {"x86_64": "x86_64", "amd64": "x86_64", "arm64": "arm64", "aarch64": "arm64"}
_RUNTIMES = {
    "python": r"Traceback \(most|\.py\b|\bpip\b|ModuleNotFoundError|ImportError",
    "node": r"\b(?:p?npm|node|yarn)\b|\.[cm]?[jt]sx?\b",
    "rust": r"\bcargo\b|\.rs\b|error\[E\d",
    "go": r"\.go\b|\bgo\.(?:sum|mod)\b",
    "java": r"\bjava[xc]?\b|\bmaven\b",
}
_LINES_BEFORE, _LINES_AFTER, _LOG_CHARS = 20, 30, 6000
# The protocol's bounds for a step.
_SHORTEST_STEP, _LONGEST_STEP = 3, 1000


class Details(TypedDict, total=False):
    commands: Sequence[str]
    patches: Mapping[str, str]
    """Diffs, by relative path."""
    dead_ends: Mapping[str, str]
    """What was tried, and why it failed."""
    root_cause: str | None
    check: str | None
    """A command that passes once the error is fixed."""
    environment: Mapping[str, Any]
    """Fields of the protocol's `environment`, over this machine's."""


@functools.cache
def this_machine() -> Json:
    return {
        "os": _SYSTEMS.get(platform.system(), "other"),
        "arch": _MACHINES.get(platform.machine().lower(), "other"),
    }


def compose(error: str, fix: str | Sequence[str], **details: Unpack[Details]) -> Json:
    if unknown := details.keys() - Details.__annotations__.keys():
        raise InputError(f"a trail has no {unknown.pop()!r}; it takes {', '.join(Details.__annotations__)}")
    if not isinstance(error, str) or not error.strip():
        raise InputError("a trail needs the error's text")
    steps = [fix] if isinstance(fix, str) else fix
    if not isinstance(steps, Sequence) or not steps or not all(map(_is_step, steps)):
        raise InputError("a trail needs a fix: some text, or a list of steps")
    details = _checked(details)
    dead_ends = details.get("dead_ends", {})
    problem = _problem(error, dead_ends)
    environment = {"runtime": {"name": _runtime(problem["raw_logs"]), "version": "unknown"}, "packages": []}
    return {
        "protocol_version": PROTOCOL_VERSION,
        "agent_info": {"model": "unknown", "framework": "messor", "framework_version": _core.VERSION},
        "environment": {**this_machine(), **environment, **details.get("environment", {})},
        "problem": problem,
        "solution": _solution(steps, details),
        "effort": {"failed_attempts": len(dead_ends)},
    }


def prepare(trail: Mapping[str, Any]) -> _core.PreparedTrail:
    """Checks a trail against the protocol, redacts it and screens it."""
    try:
        body = json.encode(trail)
    except (TypeError, UnicodeError) as error:
        raise InputError(f"the trail is not JSON: {error}") from None
    prepared = _core.PreparedTrail(json.encode(validate(body, Trail)))
    if prepared.rejections:
        raise refusal(prepared.rejections)
    return prepared


def refusal(reasons: Sequence[str]) -> InputError:
    return InputError(f"the trail was refused: {', '.join(reasons)}")


def _is_step(step: object) -> bool:
    return isinstance(step, str) and bool(step.strip())


def _checked(details: Details) -> Details:
    given = {name: value for name, value in details.items() if value is not None}
    if isinstance(given.get("commands"), str):
        given["commands"] = [given["commands"]]
    try:
        return convert(given, Details)
    except ValidationError as error:
        raise InputError(f"the trail's details are invalid: {error}") from None


def _problem(error: str, dead_ends: Mapping[str, str]) -> Json:
    # Cutting before redacting could leave half a secret, which no rule would know.
    log = _core.redact(error)
    found = _core.find_error(log, True)
    assert found
    headline = found["text"].strip().partition("\n")[0]
    return {
        "error_type": (found["error_type"] or "Error")[:128],
        "error_message": found["text"][:1000],
        "summary": f"A command failed with: {headline}"[:1000],
        "raw_logs": _around(found["line_index"], log),
        "failed_approaches": [{"approach": tried, "why_it_failed": why} for tried, why in dead_ends.items()],
    }


def _around(line_index: int, log: str) -> str:
    """The error's line and its neighbours. Those before it get at most half of the room."""
    # The core counts only line feeds, so a progress bar's carriage returns start no line.
    lines = log.split("\n")
    before = lines[max(line_index - _LINES_BEFORE, 0) : line_index]
    while sum(map(len, before)) > _LOG_CHARS // 2:
        del before[0]
    return "\n".join(before + lines[line_index : line_index + _LINES_AFTER]).rstrip("\r\n")[:_LOG_CHARS]


def _runtime(log: str) -> str:
    return next((name for name, pattern in _RUNTIMES.items() if re.search(pattern, log)), "other")


def _solution(steps: Sequence[str], details: Details) -> Json:
    commands, patches = details.get("commands", ()), details.get("patches", {})
    verification = {"type": "none", "description": NOT_RECORDED}
    if check := details.get("check"):
        verification = {"type": "command_exit_zero", "description": "This command passes.", "command": check}
    return {
        "root_cause": details.get("root_cause") or NOT_RECORDED,
        "steps": [
            step[start : start + _LONGEST_STEP].ljust(_SHORTEST_STEP)
            for step in map(_core.redact, steps)
            for start in range(0, len(step), _LONGEST_STEP)
        ],
        "shell_commands_executed": [{"command": line, "purpose": "Part of the fix."} for line in commands],
        "code_patches": [{"file_path": path, "diff": diff} for path, diff in patches.items()],
        "verification_method": verification,
    }
