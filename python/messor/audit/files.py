"""Finds log files."""

from __future__ import annotations

import os

from messor.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

_LINES = (".jsonl", ".jsonl.zst", ".jsonl.gz")


def agent_folders() -> list[str]:
    """Where Claude Code, Codex and Gemini CLI keep their logs."""
    home = os.path.expanduser("~")
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.join(home, ".config")
    claude = os.environ.get("CLAUDE_CONFIG_DIR")
    claude_homes = [claude] if claude else [os.path.join(home, ".claude"), os.path.join(config, "claude")]
    codex = os.environ.get("CODEX_HOME") or os.path.join(home, ".codex")
    return [
        *(os.path.join(folder, "projects") for folder in claude_homes),
        os.path.join(codex, "sessions"),
        os.path.join(codex, "archived_sessions"),
        os.path.join(os.environ.get("GEMINI_CLI_HOME") or home, ".gemini", "tmp"),
    ]


def log_files(paths: Sequence[str]) -> list[str]:
    """The files named and the logs in the folders named, or else in the agents' own. Links are resolved."""
    found: set[str] = set()
    for path in paths or filter(os.path.isdir, agent_folders()):
        if os.path.isdir(path):
            found.update(_logs_in(os.path.realpath(path)))
        elif os.path.isfile(path):
            found.add(os.path.realpath(path))
        else:
            raise InputError(f"{path}: there is no such file or folder")
    return sorted(found)


def _logs_in(root: str) -> Iterator[str]:
    folders = [root]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders += [entry.path] if os.access(entry.path, os.R_OK | os.X_OK) else []
                elif _is_log(entry) and entry.is_file():
                    yield os.path.realpath(entry.path) if entry.is_symlink() else entry.path


def _is_log(entry: os.DirEntry[str]) -> bool:
    """Of the JSON files near logs, only Gemini CLI's older chats are logs themselves."""
    return entry.name.endswith(_LINES) or (
        entry.name.endswith(".json")
        and (entry.name.startswith("session-") or f"{os.sep}chats{os.sep}" in entry.path)
    )
