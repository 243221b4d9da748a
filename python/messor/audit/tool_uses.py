"""Goes back to a log for the text of its tool calls."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import DecodeError, json

from messor import _core
from messor.errors import InputError, warn

_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)


def quoted(file: str, offsets: Sequence[int], step: int) -> "_core.LoggedToolUse | None":
    """None if the log has changed or gone since it was read."""
    try:
        threads = _core.logged_tool_uses(file, sorted(set(offsets)))
    except InputError:
        return None
    return next((use for thread in threads for use in thread if use["step"] == step), None)


def arguments_of(use: "_core.LoggedToolUse") -> dict[str, Any]:
    try:
        return json.decode(use["arguments"], type=dict[str, Any])
    except (DecodeError, RecursionError):
        # Codex's `apply_patch` takes bare text.
        patched = _PATCHED_FILE.search(use["arguments"])
        return {"path": patched[1], "patch": use["arguments"]} if patched else {}


def draft_trails(files: Iterable[str], advance: Callable[[], None]) -> list[str]:
    """Drafts a trail for each error that the logs solve, and gives the ids of the new drafts."""
    from messor.trails.steps import step_of
    from messor.trails.trails import Trails

    trails, drafts = Trails(), []
    for file in files:
        advance()
        try:
            threads = _core.logged_tool_uses(file, None)
        except InputError as error:
            warn(f"{error}; no trail is drafted from it")
            continue
        for uses in threads:
            steps = (step_of(arguments_of(use), use["output"], use["failed"]) for use in uses)
            drafts += trails.draft(filter(None, steps))
    return drafts
