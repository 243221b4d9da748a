import os
from argparse import Namespace
from pathlib import Path

from msgspec import json

from messor.cli.bench import add_report_options, publish
from messor.cli.options import count
from messor.cli.parser import Parser, progress
from messor.errors import InputError

SCRIPTED_MODEL = "gpt-5"


def define(parser: Parser) -> None:
    add = parser.runs(_loop).add_argument
    add("--base-url", metavar="URL", help="an OpenAI-compatible planner (default: a scripted one, for free)")
    add("--model", help=f"the planner, or whose prices the scripted one pays (default: {SCRIPTED_MODEL})")
    add("--api-key-env", metavar="NAME", help="the key's variable (default: OPENAI_API_KEY, for OpenAI only)")
    add("--tools", type=int, default=100, help="the size of the registry, from 10 to 100 (default: 100)")
    add("--runs", type=count, default=3, help="how many times each scenario runs (default: 3)")
    add("--seed", type=int, default=0, help="sets the order of scenarios and arms (default: 0)")
    add("--json-out", metavar="FILE", type=Path, help="also write every run as JSON")
    add("--markdown-out", metavar="FILE", type=Path, help="also write the tables as Markdown")
    add_report_options(parser)


def _loop(options: Namespace) -> None:
    from messor.bench.loop.planners import Planner
    from messor.bench.loop.runner import ARMS, bench
    from messor.bench.loop.scenarios import SCENARIOS

    if options.base_url is not None and not options.model:
        raise InputError("--base-url needs --model")
    # A paid run must not end in a file that cannot be written.
    for path in filter(None, (options.json_out, options.markdown_out)):
        if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise InputError(f"{path} cannot be written")
    planner = Planner(options.model or SCRIPTED_MODEL, options.base_url, _api_key(options))
    with progress("Running", options.runs * len(SCENARIOS) * len(ARMS)) as advance:
        result = bench(planner, tools=options.tools, runs=options.runs, seed=options.seed, advance=advance)
    if options.json_out:
        options.json_out.write_bytes(json.encode(result))
    if options.markdown_out:
        options.markdown_out.write_text(result.as_markdown(), encoding="utf-8")
    publish(options, result)


def _api_key(options: Namespace) -> str | None:
    """OpenAI's key goes to no other host unless it is named."""
    is_openai = (options.base_url or "").startswith("https://api.openai.com/")
    variable = options.api_key_env or ("OPENAI_API_KEY" if is_openai else None)
    if variable and not os.environ.get(variable):
        raise InputError(f"{variable} is not set: it must hold the planner's key")
    return os.environ[variable] if variable else None
