"""Builds the command line, and the pieces that commands share."""

from __future__ import annotations

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

from messor import _core
from messor.cli import EXIT_BAD_INPUT
from messor.display import printable
from messor.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


Handler = Callable[[argparse.Namespace], int | None]

COMMANDS = {
    "demo": "run an example agent against a simulated provider, and print its receipt",
    "report": "show spend and savings by run, model, tool or day",
    "explain": "show each call of a run, and what Messor did",
    "replay": "push recorded runs through Messor against a simulated provider",
    "audit": "show what coding agents spent and wasted, from their logs",
    "budget": "set, check and reset standing budgets",
    "cache": "inspect and empty the response cache",
    "route": "explain which model a prompt goes to, show the worker slots, or collect outcomes",
    "plan": "store, find and forget plans",
    "trails": "keep and find solved errors",
    "serve": "run the gateway, the trail API and the dashboard",
    "exec": "run a program through a temporary gateway, and print its receipt",
    "golden": "record commands, and fail when their output, cost or latency regresses",
    "keys": "issue and revoke keys for the service",
    "models": "show the models' health and outcomes, and find local ones",
    "bench": "measure what routing saves, offline",
    "hydrate": "print the code that a question, a symbol or a stack trace is about",
    "hook": "answer one event of a coding agent, read from standard input",
    "mcp": "serve code, trails, plans and spend to an agent over MCP",
    "install": "add Messor to Claude Code, Codex or Gemini CLI",
    "doctor": "check the set-up, and say how to fix it",
    "completion": "print a script for shell completion",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(EXIT_BAD_INPUT, f"{self.prog}: {printable(message)} (see `{self.prog} --help`)\n")

    def runs(self, handler: Handler, *, json: bool = True) -> Parser:
        self.set_defaults(handler=handler)
        if json:
            self.add_argument("--json", action="store_true", help="print the result as JSON")
        return self

    def actions(self) -> Callable[[str, Handler], Parser]:
        """Gives a function that adds a subcommand, described by its handler's docstring."""
        commands = self.add_subparsers(metavar="ACTION", required=True)

        def add(name: str, handler: Handler) -> Parser:
            return commands.add_parser(name, help=handler.__doc__, description=handler.__doc__).runs(handler)

        return add


def build(only: str | None = None) -> Parser:
    parser = Parser(
        prog="messor", description="Lowers what an LLM agent costs per solved task, and proves it."
    )
    parser.add_argument("--version", action="version", version=f"messor {_core.VERSION}")
    commands = parser.add_subparsers(metavar="COMMAND")
    # The other commands are only needed for listing, and each adds to the start-up time.
    for name, summary in {only: COMMANDS[only]}.items() if only in COMMANDS else COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if only in (None, name):
            import_module(f"messor.cli.{name}").define(command)
    return parser


def run(arguments: list[str]) -> int:
    parser = build(only=arguments[0] if arguments else "")
    options = parser.parse_args(arguments)
    if "handler" not in options:
        parser.print_help()
        return 0
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(printable(str(message)), file=sys.stderr)
        return options.handler(options) or 0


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


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[], None]]:
    """Shows a bar on a terminal, and gives the function that advances it."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda: bar.advance(task)
