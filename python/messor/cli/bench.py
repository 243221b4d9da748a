from argparse import Namespace
from functools import partial
from importlib import import_module
from pathlib import Path

from msgspec import to_builtins

from messor import state
from messor.bench import history, mix, recorded, saved
from messor.bench.result import Result
from messor.bench.scratch import MakeRouter, blank_routers
from messor.bench.table import read_table
from messor.cli.parser import Parser, progress, show
from messor.cli.route import add_pool_options, router_for
from messor.errors import InputError
from messor.routing.router import DEFAULT_QUALITY, Router

BENCHMARKS: dict[str, str] = {
    "loop": "compare ways of offering tools over whole coding tasks",
    "trails": "provoke twelve real breakages, and let an agent solve them with and without trails",
}
"""`messor bench NAME` and its summary. `cli/bench_NAME.py` defines it, and hands its `Result` to `publish`."""


def define(parser: Parser) -> None:
    source = parser.runs(_routing).add_mutually_exclusive_group()
    source.add_argument(
        "--data", metavar="DIR", help="score quality and cost on a table of recorded outcomes"
    )
    source.add_argument(
        "--history", action="store_true", help="price the ledger's calls on the standard tier"
    )
    add_pool_options(parser, default="four tiers at fixed prices")
    add_report_options(parser)
    others = parser.add_subparsers(metavar="BENCHMARK", help="another benchmark than routing's")
    for name, summary in BENCHMARKS.items():
        import_module(f"messor.cli.bench_{name}").define(
            others.add_parser(name, help=summary, description=summary)
        )


def add_report_options(parser: Parser) -> None:
    parser.add_argument(
        "--save", choices=("md", "html"), help="also write a timestamped report in this folder"
    )
    parser.add_argument(
        "--compare",
        nargs="?",
        const="",
        metavar="FILE",
        help="show the change from a run's JSON (default: the latest run of this benchmark)",
    )


def publish(options: Namespace, result: Result) -> None:
    """Keeps a run in the state folder, and prints it as the options of `add_report_options` ask."""
    home = state.load()[0].home
    if options.compare is not None:
        saved.compare(home, result, options.compare)
    saved.save(home, result)
    if options.save:
        report = Path(f"messor-bench-{saved.file_name(result, options.save)}")
        report.write_text(
            result.as_markdown() if options.save == "md" else result.as_page(), encoding="utf-8"
        )
        result.notes.append(f"Wrote {report}")
    show(options, to_builtins(result), result)


def _routing(options: Namespace) -> None:
    quality = DEFAULT_QUALITY if options.quality is None else options.quality
    has_pool = options.pool or options.models
    if options.data is not None:
        if has_pool:
            raise InputError("--data brings its own models: leave out --pool and --models")
        with progress("Scoring", None) as advance:
            result = recorded.measure(read_table(options.data), quality, advance)
    elif has_pool:
        own = router_for(options)
        result = _on_pool(options, own, partial(Router, name=own.name, remember=False))
    else:
        with blank_routers() as blank_router:
            result = _on_pool(options, blank_router(mix.REFERENCE_POOL, quality), blank_router)
    publish(options, result)


def _on_pool(options: Namespace, router: Router, router_like: MakeRouter) -> Result:
    if options.history:
        return history.measure(mix.standard_model(router.models))
    return mix.measure(router, router_like)
