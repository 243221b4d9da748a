from argparse import Namespace

from messor.cli import EXIT_NO
from messor.cli.bench import add_report_options, publish
from messor.cli.options import count
from messor.cli.parser import Parser, progress
from messor.errors import InputError

_LONGEST_TIMEOUT = 86_400


def define(parser: Parser) -> None:
    add = parser.runs(_trails).add_argument
    add("breakages", nargs="*", metavar="BREAKAGE", help="default: all twelve")
    add("--agent", metavar="CMD", help="a headless agent's shell command (default: try the reference fixes)")
    add("--runs", type=count, default=3, help="how many followers go with trails, and without (default: 3)")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="for one agent's run (default: 600)")
    add_report_options(parser)


def _trails(options: Namespace) -> int:
    from messor.bench.trails.agent import Agent
    from messor.bench.trails.breakage import load
    from messor.bench.trails.runner import bench

    if not 0 < options.timeout <= _LONGEST_TIMEOUT:
        raise InputError(f"--timeout must be above 0 and at most {_LONGEST_TIMEOUT}")
    if options.agent is not None and not options.agent.strip():
        raise InputError("--agent needs a command")
    breakages = load(options.breakages)
    agent = Agent(options.agent, options.timeout) if options.agent else None
    with progress("Running", len(breakages)) as advance:
        result = bench(breakages, agent, options.runs, advance)
    publish(options, result)
    return 0 if 0 < result.headline["verified"] == result.headline["provoked"] else EXIT_NO
