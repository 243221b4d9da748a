"""`messor plan`. Only the actions that need msgspec import it, which takes twice as long as starting Python."""

import json
import sys
import time
from argparse import Namespace

from messor.cli import EXIT_NO
from messor.cli.parser import Parser, show, text_or_input
from messor.cli.plan_get import DEFAULT_NAME, as_text
from messor.display import printable, table
from messor.errors import InputError
from messor.plans.shelf import Shelf

_SHOWN_CHARACTERS = 80


def define(parser: Parser) -> None:
    add = parser.actions()
    put, get, listing, forget = add("put", _put), add("get", _get), add("list", _list), add("forget", _forget)
    for action in (put, get, forget):
        action.add_argument("task", help="the task, in words")
    for action in (put, get, listing, forget):
        action.add_argument("--name", default=DEFAULT_NAME, help="the collection of plans")
    for action in (put, get):
        action.add_argument("--version", default="", help="the version that the plan belongs to")
    put.add_argument("plan", help="a JSON list or object, any other text, or - for standard input")
    put.add_argument("--file", action="append", default=[], help="tie the plan to this file; may be repeated")
    get.add_argument("--fill", action="store_true", help="put this task's values into the plan")


def _put(options: Namespace) -> None:
    """Store a task's plan."""
    from msgspec import DecodeError
    from msgspec.json import decode

    from messor.plans.plans import Plans

    plan = text_or_input(options.plan, errors="surrogateescape")
    if not plan.strip():
        raise InputError("the plan is empty")
    if plan.lstrip().startswith(("[", "{")):
        try:
            plan = decode(plan)
        except (DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(f"the plan starts like JSON, but is not: {error}") from error
    Plans(options.name, version=options.version).put(options.task, plan, files=options.file)
    show(options, {"task": options.task}, "Stored.")


def _get(options: Namespace) -> int | None:
    """Print the plan that fits a task, or exit with status 1."""
    if (found := Shelf(options.name, options.version).find(options.task)) is None:
        if options.json:
            show(options, None, "")
        print("No stored plan fits.", file=sys.stderr)
        return EXIT_NO
    _, task, stored, changed = found
    plan, exact = json.loads(stored), task == options.task
    if options.fill:
        from messor.plans.fill import fill

        plan = fill(plan, changed)
    if not exact and not options.json:
        listed = "".join(f"; {old} -> {new}" for old, new in changed.items())
        print(printable(f"Not exact: stored for {task!r}{listed}"), file=sys.stderr)
    hit = {"plan": plan, "exact": exact, "changed": changed, "task": task}
    show(options, hit, as_text(json.dumps(plan, ensure_ascii=False, separators=(",", ":"))))
    return None


def _list(options: Namespace) -> None:
    """List the stored plans, newest first."""
    from msgspec import structs

    from messor.plans.plans import Plans

    plans = Plans(options.name).list()
    rows = [
        (
            time.strftime("%Y-%m-%d %H:%M", time.localtime(plan.at)),
            plan.version,
            len(plan.files),
            plan.task[:_SHOWN_CHARACTERS],
        )
        for plan in plans
    ]
    text = table(["Stored", "Version", ">Files", "Task"], rows) if plans else "No plans are stored."
    show(options, [structs.asdict(plan) for plan in plans], text)


def _forget(options: Namespace) -> int | None:
    """Delete a task's plans, or exit with status 1 if it has none."""
    from messor.plans.plans import Plans

    removed = Plans(options.name).forget(options.task)
    show(options, {"removed": removed}, f"Plans removed: {removed:,}.")
    return None if removed else EXIT_NO
