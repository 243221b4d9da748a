"""What every command is made of: its parser, its input, its output and its progress."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from messor.cli import EXIT_BAD_INPUT
from messor.display import printable
from messor.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from threading import Event
    from typing import Any, NoReturn

Handler = Callable[[argparse.Namespace], int | None]

MAX_INPUT_BYTES = 256 << 20
_QUICK_SECONDS, _REPAINT_SECONDS = 0.5, 0.1


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=_unsized_formatter, **options)

    def format_help(self) -> str:
        self.formatter_class = argparse.HelpFormatter
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        if wrong := re.search(r"invalid choice: '(.*)' \(choose from (.*)\)", message):
            meant = _nearest(wrong[1], re.findall(r"[\w-]+", wrong[2]))
            message = f"there is no {wrong[1]!r}. Did you mean {meant}?" if meant else message
        self.exit(EXIT_BAD_INPUT, f"{self.prog}: {printable(message)} (see `{self.prog} --help`)\n")

    def refuse(self, argument: str) -> NoReturn:
        """Ends on an argument that this command does not take."""
        meant = _nearest(argument.partition("=")[0], re.findall(r"--[\w-]+", self.format_usage()))
        self.error(f"it does not take {argument!r}" + (f". Did you mean {meant}?" if meant else ""))

    def runs(self, handler: Handler, *, json: bool = True) -> Parser:
        self.set_defaults(handler=handler, parser=self)
        if json:
            self.add_argument("--json", action="store_true", help="print the result as JSON")
        return self

    def actions(self) -> Callable[[str, Handler], Parser]:
        """Gives a function that adds a subcommand, described by its handler's docstring."""
        commands = self.add_subparsers(metavar="ACTION", required=True)
        self.set_defaults(parser=self)

        def add(name: str, handler: Handler) -> Parser:
            # The message for a missing action then says which there are.
            commands.metavar = "{" + ",".join([*commands.choices, name]) + "}"
            return commands.add_parser(name, help=handler.__doc__, description=handler.__doc__).runs(handler)

        return add


def _unsized_formatter(prog: str) -> argparse.HelpFormatter:
    """Every argument is checked with a formatter, and asking for the terminal's width imports shutil."""
    return argparse.HelpFormatter(prog, width=80)


def _nearest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word, list(known), 1, cutoff=0.7)), None)


def text_or_input(argument: str, errors: str = "replace") -> str:
    """The argument, or standard input if it is `-`."""
    if argument != "-":
        return argument
    if sys.stdin.isatty():
        print("Reading standard input. End it with Ctrl-D.", file=sys.stderr)
    if len(raw := sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)) > MAX_INPUT_BYTES:
        raise InputError(f"standard input is over {MAX_INPUT_BYTES >> 20} MiB")
    return raw.decode("utf-8-sig", errors)


def show(options: argparse.Namespace, data: object, text: object) -> None:
    """Prints `data` under `--json`, and `text` otherwise."""
    if options.json:
        import json

        print(json.dumps(data))
    else:
        print(text)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turns a failed import into a line that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'this needs {error.name}, from the {extra} extra: pip install "messor[{extra}]"'
        ) from None


class Bar:
    """How far some work is. Calling it counts one more step."""

    def __init__(self, total: int | None) -> None:
        self.done, self.total = 0, total

    def __call__(self) -> None:
        self.done += 1

    def move(self, done: int, total: int) -> None:
        self.done, self.total = done, total


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Bar]:
    """Shows a bar on a terminal once the work has taken a while, so quick work never imports `rich`."""
    bar = Bar(total)
    if not sys.stderr.isatty():
        yield bar
        return
    from threading import Event, Thread

    finished = Event()
    painter = Thread(target=_paint, args=(description, bar, finished))
    painter.start()
    try:
        yield bar
    finally:
        finished.set()
        painter.join()


def _paint(description: str, bar: Bar, finished: Event) -> None:
    if finished.wait(_QUICK_SECONDS):
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, auto_refresh=False, redirect_stdout=False) as display:
        task = display.add_task(description, total=bar.total, completed=bar.done)
        while not finished.wait(_REPAINT_SECONDS):
            display.update(task, completed=bar.done, total=bar.total, refresh=True)
