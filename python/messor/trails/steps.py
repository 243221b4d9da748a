"""Reads a tool call, in the argument names that agents commonly use, as a step of a history."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from messor import _core
from messor.trails.history import Step

_COMMAND_KEYS = ("command", "cmd", "script")
_PATH_KEYS = ("file_path", "path", "filename")
_NEW_KEYS = ("new_string", "new_str", "content", "file_text", "patch", "diff")
_OLD_KEYS = ("old_string", "old_str")
_EXIT_STATUS = re.compile(r"(?:exit(?:ed with)?[ _](?:code|status)|return_?code)\W{0,3}(\d+)", re.IGNORECASE)
_STATUS_WITHIN_CHARS = 200


def step_of(arguments: Mapping[str, Any], output: str, failed: bool | None = None) -> Step | None:
    """None for a call that neither runs a command nor edits a file."""
    path, new = _first(arguments, _PATH_KEYS), _first(arguments, _NEW_KEYS)
    if isinstance(path, str):
        if not isinstance(new, str):
            return None
        # A secret that spans lines is no longer recognised once each line has its sign.
        old, new = _core.redact(str(_first(arguments, _OLD_KEYS) or "")), _core.redact(new)
        diff = [f"-{line}" for line in old.splitlines()] + [f"+{line}" for line in new.splitlines()]
        return Step("\n".join(diff), failed=failed, path=path)
    command = _first(arguments, _COMMAND_KEYS)
    if isinstance(command, list):
        words = list(map(str, command))
        command = words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)
    if not isinstance(command, str) or not command.strip():
        return None
    if failed is None and (
        status := _EXIT_STATUS.search(output[:_STATUS_WITHIN_CHARS])
        or _EXIT_STATUS.search(output[-_STATUS_WITHIN_CHARS:])
    ):
        failed = status[1] != "0"
    return Step(command, output, failed)


def _first(arguments: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    return next((arguments[key] for key in keys if key in arguments), None)
