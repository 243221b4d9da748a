"""Where each agent keeps its settings, and what Messor puts there."""

import os
import re
import shlex
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from messor.agents.events import MOMENTS

SERVER = "messor"
# One word of a shell, quoted or not, with nothing before it: a longer command is the user's.
_HOOK = re.compile(
    r"""(?P<program>(?:'[^']*'|"[^"]*"|[^\s'"`;&|<>()])+)(?P<module>(?: -P)? -m messor)? hook(?P<agent> --agent[ =]\w+)?"""
)
_PROGRAM = re.compile(r"(?:\A|[/\\])messor(?:\.exe)?\Z")
# Codex allows no more than 3 at the end of a session.
_TIMEOUT_SECONDS, _LAST_TIMEOUT_SECONDS = 10, 3


@dataclass(frozen=True)
class Places:
    hooks: Path
    servers: Path
    servers_at: tuple[str, ...] = ("mcpServers",)


class HookPlace(NamedTuple):
    event: str
    group: int
    position: int
    is_by_hand: bool
    """Whether it differs in form from what `messor install` writes, and so is the user's."""


def agent_home(agent: str) -> Path:
    if agent == "gemini":
        return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")
    variable = "CLAUDE_CONFIG_DIR" if agent == "claude" else "CODEX_HOME"
    return Path(os.environ.get(variable) or Path.home() / f".{agent}").expanduser()


def places(agent: str, project: Path | None) -> Places:
    folder = project / f".{agent}" if project else agent_home(agent)
    if agent == "gemini":
        return Places(folder / "settings.json", folder / "settings.json")
    if agent == "codex":
        return Places(folder / "hooks.json", folder / "config.toml", ("mcp_servers",))
    servers = (agent_home(agent) if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    if project:
        # The command's path holds on this machine only, so it stays out of the files that a team shares.
        return Places(folder / "settings.local.json", servers, ("projects", project.as_posix(), "mcpServers"))
    return Places(folder / "settings.json", servers)


def own_command() -> list[str]:
    """By its full path: an agent's PATH seldom has the environment that Messor is in."""
    script = Path(sysconfig.get_path("scripts"), "messor.exe" if os.name == "nt" else "messor")
    return [script.as_posix()] if script.exists() else [Path(sys.executable).as_posix(), "-P", "-m", "messor"]


def hook_entries(agent: str) -> dict[str, dict[str, Any]]:
    """By event. None has a matcher, because budgets and the loop guard cover every tool."""
    command = shlex.join([*own_command(), "hook", "--agent", agent])
    units_per_second = 1000 if agent == "gemini" else 1
    return {
        event: {
            "type": "command",
            "command": command,
            "timeout": (_LAST_TIMEOUT_SECONDS if moment == "end" else _TIMEOUT_SECONDS) * units_per_second,
        }
        for event, moment in MOMENTS[agent].items()
    }


def server_entry() -> dict[str, Any]:
    command, *arguments = own_command()
    return {"command": command, "args": [*arguments, "mcp"]}


def own_hooks(hooks: object) -> dict[HookPlace, str]:
    """Messor's commands in a `hooks` setting."""
    return {
        HookPlace(event, group_index, index, _is_by_hand(group, entry)): entry["command"]
        for event, groups in (hooks.items() if isinstance(hooks, dict) else ())
        for group_index, group in _objects(groups)
        for index, entry in _objects(group.get("hooks"))
        if _is_own_hook(str(entry.get("command")))
    }


def is_own_server(entry: object) -> bool:
    """A server of this name that the user set up another way is theirs."""
    if not isinstance(entry, dict):
        return False
    if entry.get("args") == ["mcp"]:
        return bool(_PROGRAM.search(str(entry.get("command"))))
    return entry.get("args") == ["-P", "-m", "messor", "mcp"] and "command" in entry


def _is_own_hook(command: str) -> bool:
    found = _HOOK.fullmatch(command.strip())
    return bool(found and (found["module"] or _PROGRAM.search(found["program"].strip("'\""))))


def _is_by_hand(group: dict[str, Any], entry: dict[str, Any]) -> bool:
    found = _HOOK.fullmatch(entry["command"])
    return not (
        found
        and found["agent"]
        and os.path.isabs(found["program"].strip("'"))
        and group.keys() == {"hooks"}
        and entry.keys() == {"type", "command", "timeout"}
    )


def _objects(values: object) -> list[tuple[int, dict[str, Any]]]:
    items = enumerate(values) if isinstance(values, list) else ()
    return [(index, value) for index, value in items if isinstance(value, dict)]
