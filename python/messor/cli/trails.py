import sys
from argparse import Namespace
from itertools import islice
from typing import Any, get_args

from messor.cli import EXIT_NO
from messor.cli.options import count
from messor.cli.parser import Handler, Parser, progress, show, text_or_input
from messor.display import counted, printable, table
from messor.errors import InputError
from messor.records import read_document
from messor.trails.found import Found
from messor.trails.schema import Outcome
from messor.trails.trails import Trails

_SHOWN_TOKENS = 20_000


def define(parser: Parser) -> None:
    add_local = parser.actions()

    def add(name: str, handler: Handler, takes_id_of: str = "") -> Parser:
        action = add_local(name, handler)
        action.add_argument("--url", help="a trail server, in place of this machine's store")
        if takes_id_of:
            action.add_argument("id", help=f"the {takes_id_of}'s id")
        return action

    publish = add("publish", _publish).add_argument
    publish("file", nargs="?", help="a whole trail, as JSON in the trail protocol's shape")
    publish("--error", help="the error or its whole log, or - to read it")
    publish("--fix", action="append", default=[], help="a step of the fix; may be repeated")
    publish("--command", action="append", default=[], help="a command of the fix; may be repeated")
    publish("--cause", help="why the error happens")
    publish("--check", help="a command that passes once it is fixed")
    publish("--amends", metavar="ID", help="the trail that this one improves on")
    search = add("search", _search).add_argument
    search("error", nargs="?", default="-", help="the error or its whole log (default: read it)")
    add("show", _show, "trail")
    report = add("report", _report, "trail").add_argument
    report("outcome", type=str.lower, choices=get_args(Outcome), help="how it went")
    report("--notes", default="", help="what the next reader should know")
    add("list", _list).add_argument("--limit", type=count, default=50, help="how many (default: 50)")
    add("withdraw", _withdraw, "trail")
    add("export", _export).add_argument("file", nargs="?", help="where to write (default: print them)")
    add_local("import", _import).add_argument("file", help="what `messor trails export` wrote")
    add("drafts", _drafts)
    add("approve", _approve, "draft")
    add("discard", _discard, "draft")


def _publish(options: Namespace) -> None:
    """Keep an error with its fix. Secrets are redacted first."""
    trails = Trails(options.url)
    if options.file and any([options.error, options.fix, options.command, options.cause, options.check]):
        raise InputError(f"{options.file!r} is taken for a trail's file, which goes with no --error or --fix")
    if options.file:
        found = trails.publish(trail=read_document(options.file, dict[str, Any]), amends=options.amends)
    elif options.error and options.fix:
        found = trails.publish(
            text_or_input(options.error),
            options.fix,
            commands=options.command,
            root_cause=options.cause,
            check=options.check,
            amends=options.amends,
        )
    else:
        raise InputError("give --error and --fix, or a file that holds a trail")
    show(options, found.data, found.id)


def _search(options: Namespace) -> int:
    """Find the trails for an error. Exits with 1 if there is none."""
    found = Trails(options.url).search(text_or_input(options.error))
    show(
        options,
        [trail.data for trail in found],
        "\n\n".join(map(_described, found)) or "No trail fits this error.",
    )
    return 0 if found else EXIT_NO


def _show(options: Namespace) -> None:
    """Show one trail."""
    found = Trails(options.url).get(options.id)
    show(
        options,
        found.data,
        _described(found) if "trail" in found.data else printable(f"It is {found.data['status']}."),
    )


def _report(options: Namespace) -> None:
    """Say how a trail went, which strengthens or weakens it."""
    strength = Trails(options.url).report(options.id, options.outcome, options.notes)
    show(options, {"strength": strength}, f"Its strength is now {strength:.3f}.")


def _list(options: Namespace) -> None:
    """List trails, latest activity first."""
    found = list(islice(Trails(options.url), options.limit))
    rows = [[trail.id, f"{trail.strength:.3f}", trail.risk, _first_line(trail.error)[:80]] for trail in found]
    text = table(["id", ">strength", "risk", "error"], rows) if rows else "No trail has been published."
    show(options, [trail.data for trail in found], text)


def _withdraw(options: Namespace) -> None:
    """Remove a trail."""
    Trails(options.url).withdraw(options.id)
    show(options, {"removed": options.id}, "Withdrawn.")


def _export(options: Namespace) -> None:
    """Write every trail with its record, one a line."""
    with progress("Exporting", None):
        lines = list(Trails(options.url).export())
    if options.file:
        with open(options.file, "wb") as file:
            file.writelines(lines)
        show(options, {"exported": len(lines)}, f"Exported {counted(len(lines), 'trail')}.")
    else:
        sys.stdout.buffer.writelines(lines)


def _import(options: Namespace) -> None:
    """Add an export's trails to this machine's store. One bad line stops it, and nothing changes."""
    with progress("Importing", None):
        statuses = Trails().import_file(options.file)
    text = ", ".join(f"{trails:,} {status}" for status, trails in statuses.items())
    show(options, statuses, text or "The file holds no trail.")


def _drafts(options: Namespace) -> None:
    """List the trails that were drafted from runs and wait for approval. --json shows them whole."""
    drafts = Trails(options.url).drafts()
    rows = []
    for draft_id, trail in drafts.items():
        solution = trail["solution"]
        steps = [entry["command"] for entry in solution["shell_commands_executed"]] or solution["steps"]
        rows.append([draft_id, _first_line(trail["problem"]["error_message"])[:60], "; ".join(steps)[:80]])
    show(options, drafts, table(["id", "error", "fix"], rows) if rows else "No draft is waiting.")


def _approve(options: Namespace) -> None:
    """Publish a draft."""
    found = Trails(options.url).approve(options.id)
    show(options, found.data, found.id)


def _discard(options: Namespace) -> None:
    """Delete a draft."""
    Trails(options.url).discard(options.id)
    show(options, {"discarded": options.id}, "Discarded.")


def _first_line(text: str) -> str:
    return text.partition("\n")[0]


def _described(found: Found) -> str:
    heading = f"{printable(_first_line(found.error))} (strength {found.strength:.3f})"
    return f"{heading}\n{found.for_model(_SHOWN_TOKENS)}"
