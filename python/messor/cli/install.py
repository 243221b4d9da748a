from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from messor.agents import places
from messor.agents.install import Installation
from messor.cli.hook import AGENTS
from messor.cli.parser import Parser, show
from messor.display import printable


def define(parser: Parser) -> None:
    add = parser.runs(_install).add_argument
    add("agent", type=str.lower, choices=AGENTS, help="whose settings to change")
    add("--project", action="store_true", help="only for the project in the current folder")
    add("--dry-run", action="store_true", help="show the change and write nothing")
    add("--uninstall", action="store_true", help="take Messor out again")
    add("--no-mcp", action="store_true", help="leave out the MCP server, whose schemas every turn pays for")


def _install(options: Namespace) -> None:
    installation = Installation(options.agent, Path.cwd() if options.project else None)
    notes = []
    if options.uninstall:
        installation.uninstall()
    else:
        has_extra = find_spec("mcp") is not None
        installation.install(with_server=has_extra and not options.no_mcp)
        if not has_extra and not options.no_mcp:
            notes.append('The MCP server is left out. For it, pip install "messor[mcp]" and run this again.')
        if options.agent == "codex":
            notes.append("Codex skips a new hook until you trust it under /hooks.")
    if (options.uninstall or options.no_mcp) and places.is_own_server(installation.server):
        notes.append(f"The MCP server stays in {installation.servers.path}: its entry has settings of yours.")
    for hook in installation.hooks_by_hand():
        notes.append(f"Your own {printable(hook.place.event)} hook for Messor stays in {hook.file.path}.")
    changes = {str(file.path): file.diff() for file in installation.changed()}
    if not changes:
        notes.insert(0, "Nothing to change.")
    elif options.dry_run:
        notes.insert(0, "Nothing was written.")
    else:
        installation.write()
        notes.insert(
            0, "Done. It takes effect when the agent next starts. `messor doctor` checks the set-up."
        )
    lines = [printable(line.expandtabs(4)) for diff in changes.values() for line in diff.split("\n")]
    data = {"changes": changes, "written": bool(changes) and not options.dry_run, "notes": notes}
    show(options, data, "\n".join(lines + notes))
