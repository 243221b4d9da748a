"""Lists the commands, and runs the one that is asked for."""

import sys
import warnings
from importlib import import_module

from messor import _core
from messor.cli.parser import Parser
from messor.display import printable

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


def build(only: str | None = None) -> Parser:
    parser = Parser(
        prog="messor", description="Lowers what an LLM agent costs per solved task, and proves it."
    )
    parser.epilog = "Start with `messor demo`. `messor COMMAND --help` describes a command."
    parser.add_argument("--version", action="version", version=f"messor {_core.VERSION}")
    parser.set_defaults(parser=parser)
    commands = parser.add_subparsers(metavar="COMMAND")
    # The other commands are only needed for listing, and each adds to the start-up time.
    for name, summary in {only: COMMANDS[only]}.items() if only in COMMANDS else COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if only in (None, name):
            import_module(f"messor.cli.{name}").define(command)
    return parser


def run(arguments: list[str]) -> int:
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    options, unknown = build(only=arguments[0] if arguments else "").parse_known_args(arguments)
    if unknown:
        options.parser.refuse(unknown[0])
    if "handler" not in options:
        options.parser.print_help()
        return 0
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(printable(str(message)), file=sys.stderr)
        return options.handler(options) or 0
