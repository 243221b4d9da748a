import sys
from argparse import Namespace
from itertools import islice
from pathlib import Path
from typing import Any, get_args

from messor.cli import EXIT_NO
from messor.cli.parser import Parser, show
from messor.display import counted, printable, table
from messor.errors import InputError
from messor.records import read_document
from messor.trails.found import Found
from messor.trails.schema import Outcome
from messor.trails.trails import Trails

_SHOWN_TOKENS = 20_000


def define(parser: Parser) -> None:
    add = parser.actions()
    handlers = (
        _publish,
        _search,
        _show,
        _report,
        _list,
        _withdraw,
        _export,
        _import,
        _drafts,
        _approve,
        _discard,
    )
    actions = {handler.__name__[1:]: add(handler.__name__[1:], handler) for handler in handlers}
    for action in actions.values():
        action.add_argument("--url", help="a trail server, in place of this machine's store")
    for name in ("show", "report", "withdraw", "approve", "discard"):
        actions[name].add_argument("id")
    publish = actions["publish"]
    publish.add_argument("file", nargs="?", help="a whole trail, as JSON in the trail protocol's shape")
    publish.add_argument("--error", help="the error or its whole log, or - to read it")
    publish.add_argument("--fix", action="append", default=[], help="a step of the fix; may be repeated")
    publish.add_argument(
        "--command", action="append", default=[], help="a command of the fix; may be repeated"
    )
    publish.add_argument("--cause", help="why the error happens")
    publish.add_argument("--check", help="a command that passes once it is fixed")
    publish.add_argument("--amends", metavar="ID", help="the trail that this one improves on")
    actions["search"].add_argument(
        "error", nargs="?", default="-", help="the error or its whole log (default: read it)"
    )
    actions["report"].add_argument("outcome", type=str.lower, choices=get_args(Outcome))
    actions["report"].add_argument("--notes", default="")
    actions["list"].add_argument("--limit", type=int, default=50, help="default: 50")
    actions["export"].add_argument("file", nargs="?", help="default: print them")
    actions["import"].add_argument("file")


def _publish(options: Namespace) -> None:
    """Keep an error with its fix. Secrets are redacted first."""
    trails = Trails(options.url)
    if options.file:
        found = trails.publish(trail=read_document(options.file, dict[str, Any]), amends=options.amends)
    elif options.error and options.fix:
        found = trails.publish(
            _text(options.error),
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
    found = Trails(options.url).search(_text(options.error))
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
    found = list(islice(Trails(options.url), max(options.limit, 0)))
    rows = [
        [trail.id, f"{trail.strength:.3f}", trail.risk, trail.error.partition("\n")[0][:80]]
        for trail in found
    ]
    show(options, [trail.data for trail in found], table(["id", ">strength", "risk", "error"], rows))


def _withdraw(options: Namespace) -> None:
    """Remove a trail."""
    Trails(options.url).withdraw(options.id)
    show(options, {"removed": options.id}, "Withdrawn.")


def _export(options: Namespace) -> None:
    """Write every trail with its record, one a line."""
    lines = list(Trails(options.url).export())
    if options.file:
        Path(options.file).write_bytes(b"".join(lines))
        show(options, {"exported": len(lines)}, f"Exported {counted(len(lines), 'trail')}.")
    else:
        sys.stdout.buffer.writelines(lines)


def _import(options: Namespace) -> None:
    """Add an export's trails to this machine's store. One bad line stops it, and nothing changes."""
    counts = Trails().import_file(options.file)
    show(
        options,
        counts,
        ", ".join(f"{count:,} {status}" for status, count in counts.items()) or "The file holds no trail.",
    )


def _drafts(options: Namespace) -> None:
    """List the trails that were drafted from runs and wait for approval. --json shows them whole."""
    drafts = Trails(options.url).drafts()
    rows = [
        [
            draft_id,
            trail["problem"]["error_message"].partition("\n")[0][:60],
            "; ".join(
                [entry["command"] for entry in trail["solution"]["shell_commands_executed"]]
                or trail["solution"]["steps"]
            )[:80],
        ]
        for draft_id, trail in drafts.items()
    ]
    show(options, drafts, table(["id", "error", "fix"], rows))


def _approve(options: Namespace) -> None:
    """Publish a draft."""
    found = Trails(options.url).approve(options.id)
    show(options, found.data, found.id)


def _discard(options: Namespace) -> None:
    """Delete a draft."""
    Trails(options.url).discard(options.id)
    show(options, {"discarded": options.id}, "Discarded.")


def _text(argument: str) -> str:
    return sys.stdin.buffer.read().decode(errors="replace") if argument == "-" else argument


def _described(found: Found) -> str:
    return f"{printable(found.error.partition(chr(10))[0])} (strength {found.strength:.3f})\n{found.for_model(_SHOWN_TOKENS)}"
