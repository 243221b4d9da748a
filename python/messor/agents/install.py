"""Registers Messor's hook and MCP server with an agent, and takes them out again."""

import json
from pathlib import Path

from messor import _core
from messor.agents import places
from messor.agents.settings_file import JsonFile, SettingsFile, TomlFile

_UNDO = "installed"


class Installation:
    """Every change is worked out before any is written, so a file that does not parse stops them all."""

    def __init__(self, agent: str, project: Path | None) -> None:
        self._agent, self._places = agent, places.places(agent, project)
        self.hooks = JsonFile(self._places.hooks)
        self.servers: SettingsFile = self.hooks
        if (path := self._places.servers) != self.hooks.path:
            self.servers = TomlFile(path) if path.suffix == ".toml" else JsonFile(path)
        self._files = list(dict.fromkeys([self.hooks, self.servers]))

    @property
    def server(self) -> object:
        return self.servers.get(*self._places.servers_at, places.SERVER)

    def has_users_server(self) -> bool:
        """Whether Messor's entry holds settings of the user's. An agent may add a type and empty fields."""
        server = self.server
        return (
            isinstance(server, dict)
            and places.is_own_server(server)
            and any(
                name not in ("command", "args", "type") and value not in ({}, [])
                for name, value in server.items()
            )
        )

    def own_hooks(self) -> dict[places.HookPlace, str]:
        return places.own_hooks(self.hooks.get("hooks"))

    def install(self, with_server: bool) -> None:
        self._recall()
        wanted, present = places.hook_entries(self._agent), self.own_hooks()
        commands = sorted((place.event, command) for place, command in present.items())
        if commands != sorted((event, entry["command"]) for event, entry in wanted.items()):
            self._remove_hooks()
            for event, entry in reversed(wanted.items()):
                self.hooks.prepend(("hooks", event), {"hooks": [entry]})
        if not with_server:
            self._remove_server()
        elif self.server is None:
            self.servers.put(self._places.servers_at, places.SERVER, places.server_entry())
        elif places.is_own_server(self.server) and (old := self._point_server(places.server_entry())):
            self.servers.undo.setdefault("server", json.dumps(old))

    def uninstall(self) -> None:
        self._recall()
        self._remove_server()
        self._remove_hooks()

    def changed(self) -> list[SettingsFile]:
        return [file for file in self._files if file.result() != file.original]

    def write(self) -> None:
        for file in self.changed():
            _records().set(_UNDO, str(file.path), json.dumps(file.undo).encode())
            file.write()

    def _remove_hooks(self) -> None:
        for event, group, index in reversed(self.own_hooks()):
            self.hooks.remove(("hooks", event, group, "hooks", index))

    def _remove_server(self) -> None:
        old = self.servers.undo.pop("server", None)
        if self.has_users_server():
            self._point_server(json.loads(old or "{}"))
        elif places.is_own_server(self.server):
            self.servers.remove((*self._places.servers_at, places.SERVER))

    def _point_server(self, fields: dict[str, object]) -> dict[str, object]:
        """Gives the values that it replaced."""
        entry, old = (*self._places.servers_at, places.SERVER), {}
        for name, value in fields.items():
            if (present := self.servers.get(*entry, name)) != value:
                old[name] = present
                self.servers.replace((*entry, name), value)
        return old

    def _recall(self) -> None:
        """Reads how each file looked before an earlier install, if that install is still there."""
        for file in self._files:
            if places.SERVER in (file.original or ""):
                file.undo = json.loads(_records().get(_UNDO, str(file.path)) or "{}")


def _records() -> _core.Journal:
    """On this machine, whatever store the settings name: it is about this machine's files."""
    return _core.Journal(_core.home(), "installs", False)
