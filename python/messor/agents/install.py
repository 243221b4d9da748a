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
        server, entry = self.server, places.server_entry()
        if not with_server or (isinstance(server, dict) and server.get("command") != entry["command"]):
            self._remove_server()
        if with_server and self.server is None:
            self.servers.put(self._places.servers_at, places.SERVER, entry)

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
        if places.is_own_server(self.server):
            self.servers.remove((*self._places.servers_at, places.SERVER))

    def _recall(self) -> None:
        """Reads how each file looked before an earlier install, if that install is still there."""
        for file in self._files:
            if places.SERVER in (file.original or ""):
                file.undo = json.loads(_records().get(_UNDO, str(file.path)) or "{}")


def _records() -> _core.Journal:
    """On this machine, whatever store the settings name: it is about this machine's files."""
    return _core.Journal(_core.home(), "installs", False)
