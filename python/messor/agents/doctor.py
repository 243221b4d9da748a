"""Checks the set-up by reading it. It runs no agent, and no command that a settings file names."""

import os
import shlex
import shutil
from collections.abc import Iterator
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from messor import state
from messor.agents import places
from messor.agents.events import MOMENTS
from messor.agents.install import Installation
from messor.agents.session import LAST_FAULT, Notes
from messor.agents.settings_file import JsonFile
from messor.errors import MessorError

_TYPO_LIKENESS = 0.9


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]
    subject: str
    text: str
    fix: str = ""


def examine() -> Iterator[Finding]:
    for subject in ("messor", *MOMENTS):
        try:
            yield from _own_state() if subject == "messor" else _agent(subject)
        except (MessorError, OSError) as error:
            yield Finding("problem", subject, f"{error}.", "Correct that, and run `messor doctor` again.")


def _own_state() -> Iterator[Finding]:
    store, _ = state.load()
    store.budgets.standing()
    yield Finding("ok", "messor", f"The settings are valid, and the store in {store.home} opens.")
    known = {f"MESSOR_{name.upper()}" for name in state.DEFAULTS}
    for variable in sorted(set(os.environ) - known):
        if variable.startswith("MESSOR_") and (
            meant := get_close_matches(variable, known, 1, _TYPO_LIKENESS)
        ):
            yield Finding("note", "messor", f"{variable} sets nothing.", f"Did you mean {meant[0]}?")
    if fault := Notes(store.home).get(LAST_FAULT):
        yield Finding("note", "messor", f"A hook gave up within the last day: {fault}")


def _agent(agent: str) -> Iterator[Finding]:
    levels = {f"messor install {agent}": Installation(agent, None)}
    if places.places(agent, Path.cwd()).hooks.parent != places.agent_home(agent):
        levels[f"messor install {agent} --project"] = Installation(agent, Path.cwd())
    hooked = {command: level for command, level in levels.items() if level.own_hooks()}
    for command, level in levels.items():
        yield from _registered(agent, level, f"Run `{command}`.")
    if not hooked:
        fix = f"Run `messor install {agent}`." if places.agent_home(agent).is_dir() else ""
        yield Finding("note", agent, "Messor's hook is not installed.", fix)
    elif len(hooked) > 1:
        fix = f"Run `messor install {agent} --project --uninstall`."
        yield Finding("problem", agent, "The hook is installed for the user and for this project.", fix)
    if agent == "claude":
        files = [level.hooks for level in levels.values()]
        files.insert(1, JsonFile(Path(".claude", "settings.json").absolute()))
        yield from _claude_switches(files, bool(hooked))
    elif agent == "codex" and hooked:
        for file in (level.servers for level in levels.values()):
            if file.get("features", "hooks") is False:
                yield Finding("problem", agent, f"{file.path} turns hooks off.", "Remove `features.hooks`.")
        yield Finding("note", agent, "Codex skips a hook until you trust it.", "Check /hooks in Codex.")


def _registered(agent: str, level: Installation, reinstall: str) -> Iterator[Finding]:
    if hooks := level.own_hooks():
        missing = MOMENTS[agent].keys() - {hook.place.event for hook in hooks}
        gone = [hook for hook in hooks if not _can_run(hook.command)]
        written = {hook.place.event for hook in hooks if not hook.is_by_hand}
        doubled = [hook for hook in level.hooks_by_hand() if hook.place.event in written]
        if gone:
            fix = f"Correct it in {gone[0].file.path}." if gone[0].is_by_hand else reinstall
            yield Finding("problem", agent, f"The hook's program is gone: {gone[0].command}", fix)
        elif doubled:
            file, place, _ = doubled[0]
            text = f"The {place.event} hook runs twice: {file.path} also has one of yours."
            yield Finding("problem", agent, text, reinstall)
        elif missing:
            yield Finding("problem", agent, f"There is no hook for {', '.join(sorted(missing))}.", reinstall)
        else:
            yield Finding("ok", agent, f"The hook is in {hooks[0].file.path}.")
    if isinstance(server := level.server, dict) and places.is_own_server(server):
        program = str(server.get("command"))
        if not shutil.which(program):
            yield Finding("problem", agent, f"The MCP server's program is gone: {program}", reinstall)
        elif program == places.own_command()[0] and not find_spec("mcp"):
            yield Finding(
                "problem", agent, "The MCP server cannot start.", 'Run `pip install "messor[mcp]"`.'
            )
        else:
            yield Finding("ok", agent, f"The MCP server is in {level.servers.path}.")


def _claude_switches(files: list[JsonFile], is_hooked: bool) -> Iterator[Finding]:
    """Later files win."""
    deciding = [file for file in files if file.get("disableAllHooks") is not None]
    if is_hooked and deciding and deciding[-1].get("disableAllHooks"):
        yield Finding(
            "problem", "claude", f"{deciding[-1].path} turns hooks off.", "Remove `disableAllHooks`."
        )

    def is_set(variable: str) -> bool:
        return bool(os.environ.get(variable) or any(file.get("env", variable) for file in files))

    if is_set("ANTHROPIC_BASE_URL") and not is_set("ENABLE_TOOL_SEARCH"):
        text = "ANTHROPIC_BASE_URL turns MCP tool search off, which raises cost."
        yield Finding("problem", "claude", text, "Set ENABLE_TOOL_SEARCH=true.")


def _can_run(command: str) -> bool:
    try:
        return shutil.which(os.path.expanduser(os.path.expandvars(shlex.split(command)[0]))) is not None
    except ValueError:
        return False
