"""Registers Messor's hook and MCP server with an agent, and takes them out again."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from messor import _core
from messor.agents import places
from messor.agents.settings_file import JsonFile, SettingsFile, TomlFile

_UNDO = "installed"
_USERS = "the user's"


class Hook(NamedTuple):
    file: SettingsFile
    place: places.HookPlace
    command: str

    @property
    def is_by_hand(self) -> bool:
        return self.place.is_by_hand or isinstance(self.file, TomlFile)


class Installation:
    """Every change is worked out before any is written, so a file that does not parse stops them all."""

    def __init__(self, agent: str, project: Path | None) -> None:
        self._agent, self._places = agent, places.places(agent, project)
        self.hooks = JsonFile(self._places.hooks)
        self.servers: SettingsFile = self.hooks
        if (path := self._places.servers) != self.hooks.path:
            self.servers = TomlFile(path) if path.suffix == ".toml" else JsonFile(path)
        self._files: list[SettingsFile] = list(dict.fromkeys([self.hooks, self.servers]))
        self._entry = (*self._places.servers_at, places.SERVER)

    @property
    def server(self) -> object:
        return self.servers.get(*self._entry)

    def own_hooks(self) -> list[Hook]:
        """Every hook that runs Messor. Codex also takes hooks from the file that has its servers."""
        files = self._files if self._agent == "codex" else [self.hooks]
        return [
            Hook(file, place, command)
            for file in files
            for place, command in places.own_hooks(file.get("hooks")).items()
        ]

    def hooks_by_hand(self) -> list[Hook]:
        return [hook for hook in self.own_hooks() if hook.is_by_hand]

    def install(self, with_server: bool) -> None:
        self._recall()
        present, entry = self._written_hooks(), json.dumps(self._entry)
        # With no sign of an earlier install, the user wrote it.
        if places.is_own_server(self.server) and not present:
            self.servers.undo.setdefault(entry, _USERS)
        # A second hook for one event would run twice.
        taken = {hook.place.event for hook in self.hooks_by_hand()}
        wanted = {
            event: hook for event, hook in places.hook_entries(self._agent).items() if event not in taken
        }
        commands = sorted((hook.place.event, hook.command) for hook in present)
        if commands != sorted((event, hook["command"]) for event, hook in wanted.items()):
            self._remove_hooks()
            for event, hook in reversed(wanted.items()):
                self.hooks.prepend(("hooks", event), {"hooks": [hook]})
        if not with_server:
            self._remove_server()
        elif self.server is None:
            self.servers.put(self._places.servers_at, places.SERVER, places.server_entry())
            self.servers.undo[entry] = None
        elif places.is_own_server(self.server):
            self._point_server()

    def uninstall(self) -> None:
        self._recall()
        self._remove_server()
        self._remove_hooks()

    def changed(self) -> list[SettingsFile]:
        return [file for file in self._files if file.result() != file.original]

    def write(self) -> None:
        # Of a file that does not change too: its record may say that an entry is the user's.
        for file in self._files:
            _records().set(_UNDO, str(file.path), json.dumps(file.undo).encode())
        for file in self.changed():
            file.write()

    def _written_hooks(self) -> list[Hook]:
        return [hook for hook in self.own_hooks() if not hook.is_by_hand]

    def _remove_hooks(self) -> None:
        for _, place, _ in reversed(self._written_hooks()):
            self.hooks.remove(("hooks", place.event, place.group, "hooks", place.position))

    def _is_users_server(self) -> bool:
        """Install writes a full path and no settings. An agent may add a type and empty fields."""
        server = self.server
        assert isinstance(server, dict)
        return (
            self.servers.undo.get(json.dumps(self._entry)) == _USERS
            or not os.path.isabs(str(server["command"]))
            or any(
                name not in ("command", "args", "type") and value not in ({}, [])
                for name, value in server.items()
            )
        )

    def _remove_server(self) -> None:
        is_own = places.is_own_server(self.server)
        for name in places.server_entry():
            field = (*self._entry, name)
            if (source := self.servers.undo.pop(json.dumps(field), None)) and is_own:
                self.servers.replace(field, source)
        if is_own and not self._is_users_server():
            self.servers.remove(self._entry)

    def _point_server(self) -> None:
        is_users = self._is_users_server()
        if is_users:
            self.servers.undo[json.dumps(self._entry)] = _USERS
        for name, value in places.server_entry().items():
            field = (*self._entry, name)
            if self.servers.get(*field) != value:
                old = self.servers.replace(field, json.dumps(value, ensure_ascii=False))
                if is_users:
                    self.servers.undo.setdefault(json.dumps(field), old)

    def _recall(self) -> None:
        """Reads how each file looked before an earlier install, if that install is still there."""
        for file in self._files:
            if places.SERVER in (file.original or ""):
                file.undo = json.loads(_records().get(_UNDO, str(file.path)) or "{}")


def _records() -> _core.Journal:
    """On this machine, whatever store the settings name: it is about this machine's files."""
    return _core.Journal(_core.home(), "installs", False)
