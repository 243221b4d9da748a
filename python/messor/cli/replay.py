import os
from argparse import ArgumentTypeError, Namespace

from messor.cli.parser import Parser, progress, show
from messor.display import counted, printable
from messor.replay.replay import DEFAULT_MODEL, replay
from messor.replay.traces import Trace, read_traces

_MAX_GAP_SECONDS = 86_400


def define(parser: Parser) -> None:
    parser.runs(_replay).add_argument(
        "trace", help="a .jsonl or .jsonl.gz file with one run a line, in OpenAI's chat format"
    )
    parser.add_argument(
        "--tools",
        metavar="FILE",
        help="a JSON array of tools, for runs that list none (default: NAME-tools.json beside the trace)",
    )
    add_simulation_options(parser)


def add_simulation_options(parser: Parser) -> None:
    parser.add_argument(
        "--model",
        default=DEFAULT_MODEL,
        help=f"whose prices and cache rules apply (default: {DEFAULT_MODEL})",
    )
    parser.add_argument(
        "--gap", type=_seconds, default=5.0, help="simulated seconds between calls (default: 5)"
    )
    parser.add_argument(
        "--run-gap", type=_seconds, default=5.0, help="simulated seconds between runs (default: 5)"
    )
    parser.add_argument(
        "--keep", metavar="DIR", help="keep the simulated ledger, for `MESSOR_HOME=DIR messor report`"
    )


def simulate(options: Namespace, traces: list[Trace], name: str) -> None:
    keep = options.keep and os.path.abspath(options.keep)
    with progress("Replaying", sum(trace.calls for trace in traces)) as advance:
        result = replay(
            traces,
            name,
            model=options.model,
            gap=options.gap,
            run_gap=options.run_gap,
            keep=keep,
            advance=advance,
        )
    show(options, result.to_dict(), result)


def _replay(options: Namespace) -> None:
    traces = read_traces(options.trace, options.tools)
    name = printable(os.path.basename(options.trace))
    simulate(options, traces, f"Simulated replay of {name}: {counted(len(traces), 'run')}")


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or float(text) > _MAX_GAP_SECONDS:
        raise ArgumentTypeError(f"{text!r} is not a number of seconds from 0 to {_MAX_GAP_SECONDS}")
    return float(text)
