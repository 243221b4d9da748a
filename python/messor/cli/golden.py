import os
import shlex
import signal
import sys
import textwrap
from argparse import SUPPRESS, Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import to_builtins

from messor.cli import EXIT_BAD_INPUT, EXIT_NO
from messor.cli.options import count
from messor.cli.parser import Parser, progress, show
from messor.display import counted, printable, table
from messor.errors import InputError
from messor.golden import judge
from messor.golden.files import Folder, Golden, Measures, Tolerance
from messor.golden.junit import write_junit
from messor.golden.suite import DEFAULT_RUNS, NotRecorded, Suite

_HEADINGS = [">calls", ">tokens", ">cost", ">seconds"]


def define(parser: Parser) -> None:
    action = parser.actions()
    add, run, update = action("add", _add), action("run", _run), action("update", _update)
    for command in (add, run, update, action("list", _list)):
        command.add_argument("--dir", default="goldens", help="the folder of goldens (default: goldens)")
    _define_add(add)
    for command in (run, update):
        command.add_argument("names", nargs="*", metavar="NAME", help="which goldens (default: all)")
    run.add_argument(
        "--jobs", type=count, default=os.cpu_count() or 1, help="how many run at once (default: one a core)"
    )
    run.add_argument("--junit", metavar="FILE", help="write JUnit XML")
    run.add_argument("--skip-latency", action="store_true", help="for a machine unlike the one that recorded")
    run.add_argument("--live", action="store_true", help="call the provider even where answers are recorded")


def _define_add(add: Parser) -> None:
    # An option that is not given is left out, so that `Golden` alone holds the defaults.
    add.argument_default, usual = SUPPRESS, Golden(["command"])
    add.add_argument("name", help="its folder's name")
    add.add_argument("command", nargs="+", metavar="COMMAND", help="the program and its arguments, after --")
    add.add_argument(
        "--replay", action="store_true", help="record the model's answers, to run free and offline"
    )
    add.add_argument("--gateway", action="store_true", help="meter a program that does not use messor.wrap")
    add.add_argument("--status", type=int, help="the exit status to expect (default: 0)")
    add.add_argument("--stderr", action="store_true", help="compare stderr too")
    add.add_argument("--mask", dest="masks", action="append", metavar="REGEX", help="hide volatile output")
    add.add_argument(
        "--no-default-masks", dest="default_masks", action="store_false", help="compare times and UUIDs too"
    )
    add.add_argument(
        "--timeout",
        dest="timeout_seconds",
        type=float,
        metavar="SECONDS",
        help=f"when to stop the command (default: {usual.timeout_seconds:g})",
    )
    add.add_argument(
        "--runs",
        type=int,
        help=f"runs to time; 1 leaves latency out (default: {DEFAULT_RUNS}, or 1 if they cost money)",
    )
    for measure in Tolerance.__struct_fields__:
        add.add_argument(
            f"--{measure}-tolerance",
            dest=measure,
            type=float,
            metavar="SHARE",
            help=f"the rise that passes (default: {getattr(usual.tolerance, measure)})",
        )


def _add(options: Namespace) -> int:
    """Run a command, and record it as a golden."""
    folder = Folder(options.dir)
    if os.path.exists(os.path.join(folder.place(options.name), "golden.json")):
        raise InputError(
            f"{options.name} exists already: `messor golden update {options.name}` records it again"
        )

    def given(kind: type[Golden | Tolerance]) -> dict[str, object]:
        return {name: getattr(options, name) for name in kind.__struct_fields__ if name in options}

    return _record(options, folder, {options.name: Golden.of(**given(Golden), tolerance=given(Tolerance))})


def _update(options: Namespace) -> int:
    """Record goldens again, with new answers from the provider."""
    folder = Folder(options.dir)
    return _record(options, folder, {name: folder.read(name) for name in _chosen(options, folder)})


def _record(options: Namespace, folder: Folder, goldens: dict[str, Golden]) -> int:
    rows, recorded = [], {}
    with _stoppable(), Suite(folder) as suite, progress("Recording", len(goldens)) as bar:
        for done, (name, golden) in enumerate(goldens.items()):
            bar.move(done, len(goldens))
            try:
                recorded[name] = suite.record(name, golden)
            except NotRecorded as error:
                print(f"messor: {error}", file=sys.stderr)
                continue
            before = judge.cost(golden.recorded) if golden.recorded else ""
            rows.append([name, *_cells(recorded[name]), before])
    if rows:
        show(options, to_builtins(recorded), table(["recorded", *_HEADINGS, ">cost before"], rows))
    return 0 if len(recorded) == len(goldens) else EXIT_BAD_INPUT


def _run(options: Namespace) -> int:
    """Check goldens against what was recorded."""
    folder = Folder(options.dir)
    names = _chosen(options, folder)
    with _stoppable(), Suite(folder, live=options.live) as suite, progress("Checking", len(names)) as advance:
        results = suite.check(
            names, jobs=options.jobs, judges_latency=not options.skip_latency, advance=advance
        )
    failed = [result for result in results if result.failures]
    rows = [
        [result.name, "FAILED" if result.failures else "ok", *_cells(result.measures)] for result in results
    ]
    parts = [
        "\n".join([printable(result.name), textwrap.indent("\n".join(result.failures), "  ")])
        for result in failed
    ]
    parts.append(table(["golden", "result", *_HEADINGS], rows))
    parts.append(f"{len(results) - len(failed):,} of {counted(len(results), 'golden')} passed.")
    show(options, {"passed": not failed, "goldens": to_builtins(results)}, "\n\n".join(parts))
    if options.junit:
        write_junit(options.junit, results)
    return EXIT_NO if failed else 0


def _list(options: Namespace) -> None:
    """Show each golden's command, and what it took when it was recorded."""
    folder = Folder(options.dir)
    goldens = {name: folder.read(name) for name in folder.names()}
    rows = [
        [name, "recorded" if golden.replay else "live", *_cells(golden.recorded), shlex.join(golden.command)]
        for name, golden in goldens.items()
    ]
    text = table(["golden", "answers", *_HEADINGS, "command"], rows)
    show(
        options, to_builtins(goldens), text if rows else printable(f"There are no goldens in {folder.path}.")
    )


def _chosen(options: Namespace, folder: Folder) -> list[str]:
    known = folder.names()
    if not known:
        raise InputError(f"there are no goldens in {folder.path}: `messor golden add` records one")
    if unknown := sorted(set(options.names) - set(known)):
        raise InputError(f"there is no golden named {unknown[0]} in {folder.path}")
    return list(dict.fromkeys(options.names)) or known


def _cells(measures: Measures | None) -> list[object]:
    if measures is None:
        return [""] * len(_HEADINGS)
    seconds = "" if measures.seconds is None else f"{measures.seconds:.3f}"
    return [measures.calls, measures.tokens, judge.cost(measures), seconds]


@contextmanager
def _stoppable() -> Iterator[None]:
    """A CI job is cancelled with SIGTERM, which must end the goldens' processes as Ctrl-C does."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
