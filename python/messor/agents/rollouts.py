"""Finds a Codex conversation's subagents, whose rollouts lie beside its own and name their parent."""

from __future__ import annotations

import os
from glob import escape, glob

from messor import _core
from messor.errors import InputError

_MAX_HEADER_BYTES = 1 << 20
_MAX_DEPTH = 16
_DAYS = os.path.join("[0-9]" * 4, "[0-9]" * 2, "[0-9]" * 2)


def outermost(path: str) -> tuple[str, str] | None:
    """For a subagent's rollout, the id and the rollout of the conversation that it all began with."""
    found, parent = None, _header(path)[1]
    for _depth in range(_MAX_DEPTH):
        if not (parent and (above := _named(_days(path), f"rollout-*{escape(parent)}.jsonl"))):
            break
        found, parent = (parent, above[0]), _header(above[0])[1]
    return found


def subagents(path: str, since: float) -> list[str]:
    """Their rollouts, at any depth, if they were written to from `since` on."""
    if not (own := _header(path)[0]):
        return []
    children: dict[str, list[tuple[str, str]]] = {}
    for other in _named([day for day in _days(path) if day >= os.path.dirname(path)], "rollout-*.jsonl"):
        name, parent = _header(other, since)
        children.setdefault(parent, []).append((name, other))
    family = [(own, path)]
    for name, _ in family:
        family += children.pop(name, []) if name else []
    return [rollout for _, rollout in family[1:]]


def _days(path: str) -> list[str]:
    """The folders `sessions/YYYY/MM/DD`, or else only the rollout's own."""
    folder = os.path.dirname(path)
    sessions = os.path.dirname(os.path.dirname(os.path.dirname(folder)))
    return glob(os.path.join(escape(sessions), _DAYS)) if os.path.basename(folder).isdecimal() else [folder]


def _named(folders: list[str], pattern: str) -> list[str]:
    return [path for folder in folders for path in glob(os.path.join(escape(folder), pattern))]


def _header(path: str, since: float = 0) -> tuple[str, str]:
    """Its id and its parent's, each empty if it has none or the file is older than `since`."""
    try:
        if os.path.getmtime(path) < since:
            return "", ""
        with open(path, "rb") as file:
            header = _core.from_json(file.readline(_MAX_HEADER_BYTES))
    except (OSError, InputError):
        return "", ""
    spawn = ("source", "subagent", "thread_spawn", "parent_thread_id")
    return _text(header, "payload", "id"), _text(header, "payload", *spawn)


def _text(value: object, *keys: str) -> str:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""
