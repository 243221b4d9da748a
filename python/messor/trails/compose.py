"""Makes a whole trail from an error and its fix."""

import functools
import platform
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

from messor import _core
from messor.errors import InputError
from messor.trails.present import NOT_RECORDED
from messor.trails.schema import PROTOCOL_VERSION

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
    commands, patches, dead_ends = (
        details.get("commands", ()),
        details.get("patches"),
        details.get("dead_ends"),
    )
    root_cause, check, environment = (
        details.get("root_cause"),
        details.get("check"),
        details.get("environment"),
    )
    if not isinstance(error, str) or not error.strip():
        raise InputError("a trail needs the error's text")
    steps = [fix] if isinstance(fix, str) else list(fix)
    if not steps or not all(isinstance(step, str) and step.strip() for step in steps):
        raise InputError("a trail needs a fix: some text, or a list of steps")
    found = _core.find_error(error, True)
    assert found
    lines = error.splitlines()[
        max(found["line_index"] - _LINES_BEFORE, 0) : found["line_index"] + _LINES_AFTER
    ]
    # Cutting before redacting could leave half a secret, which no rule would know.
    log = _core.redact("\n".join(lines))[:_LOG_CHARS]
    runtime = next((name for name, pattern in _RUNTIMES.items() if re.search(pattern, log)), "other")
    headline = found["text"].strip().partition("\n")[0]
    verification = {"type": "command_exit_zero", "description": "This command passes.", "command": check}
    return {
        "protocol_version": PROTOCOL_VERSION,
        "agent_info": {"model": "unknown", "framework": "messor", "framework_version": _core.VERSION},
        "environment": {
            **this_machine(),
            "runtime": {"name": runtime, "version": "unknown"},
            "packages": [],
            **(environment or {}),
        },
        "problem": {
            "error_type": (found["error_type"] or "Error")[:128],
            "error_message": found["text"][:1000],
            "summary": f"A command failed with: {headline}"[:1000],
            "raw_logs": log if log.strip() else found["text"][:_LOG_CHARS],
            "failed_approaches": [
                {"approach": approach, "why_it_failed": why} for approach, why in (dead_ends or {}).items()
            ],
        },
        "solution": {
            "root_cause": root_cause or NOT_RECORDED,
            "steps": [
                step[start : start + 1000].ljust(3)
                for step in map(_core.redact, steps)
                for start in range(0, len(step), 1000)
            ],
            "shell_commands_executed": [
                {"command": command, "purpose": "Part of the fix."}
                for command in ([commands] if isinstance(commands, str) else commands)
            ],
            "code_patches": [{"file_path": path, "diff": diff} for path, diff in (patches or {}).items()],
            "verification_method": verification if check else {"type": "none", "description": NOT_RECORDED},
        },
        "effort": {"failed_attempts": len(dead_ends or ())},
    }
