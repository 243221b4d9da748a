from argparse import Namespace
from datetime import UTC, datetime
from typing import Any

from msgspec import json

from messor.cli.options import count
from messor.cli.parser import Parser, show
from messor.cli.route import add_pool_options, router_for
from messor.display import table
from messor.routing import local

_STAR_ABOVE, _DOWN_BELOW, _FEW_SAMPLES = 0.8, 0.6, 50


def define(parser: Parser) -> None:
    add = parser.actions()
    add_pool_options(add("list", _list))
    log = add("log", _log)
    add_pool_options(log)
    log.add_argument("--count", type=count, default=20, help="how many to show (default: 20)")
    add("discover", _discover).add_argument(
        "--url", action="append", help="where to look, in place of the usual ports; may be repeated"
    )


def _list(options: Namespace) -> None:
    """Show each model's health by task type, and its availability."""
    router = router_for(options)
    health, rows = router.health(), []
    for model in router.models:
        own = health[model.name]
        reach = own["availability"]
        calls = ["", ""]
        if reach["calls"]:
            calls = [f"{1 - reach['failure_rate']:.0%}", f"{reach['latency'] or 0:.2f} s"]
        rows.append([model.name, model.tier, "(all)", *_cells(own["overall"]), *calls])
        standings = own["tasks"] | {f"({kind})": standing for kind, standing in own["kinds"].items()}
        rows += [["", "", name, *_cells(standings[name]), "", ""] for name in sorted(standings) if name]
    show(
        options,
        health,
        table(["model", "tier", "task type", ">success", ">samples", "", ">answers", ">latency"], rows),
    )


def _cells(standing: dict[str, Any]) -> list[object]:
    average, samples = standing["average"], standing["samples"]
    marks = {
        "★": samples and average > _STAR_ABOVE,
        "↓": samples and average < _DOWN_BELOW,
        "passed over": standing["passed_over"],
        "few samples": samples < _FEW_SAMPLES,
    }
    return [
        f"{average:.3f}" if samples else "",
        samples,
        " ".join(mark for mark, holds in marks.items() if holds),
    ]


def _log(options: Namespace) -> None:
    """Show the latest outcomes and calls that the router learned from."""
    events = router_for(options).log(options.count)
    rows = [
        [
            f"{datetime.fromtimestamp(event['at'], UTC):%m-%d %H:%M:%S}",
            event["model"],
            event.get("task", ""),
            _what(event),
        ]
        for event in events
    ]
    show(options, events, table(["time (UTC)", "model", "task type", "what"], rows))


def _what(event: dict[str, Any]) -> str:
    if "score" in event:
        return f"scored {event['score']:.2f}"
    return "gave no answer" if event["latency"] is None else f"answered in {event['latency']:.2f} s"


def _discover(options: Namespace) -> None:
    """Look for Ollama, llama.cpp, LM Studio and vLLM servers, and print their models as settings."""
    found = local.discover(options.url or local.USUAL_URLS)
    lines = ["# For the messor.toml in your state folder"]
    for model in found:
        lines += [
            f"[models.{json.encode(model.name).decode()}]",
            *(f"{name} = {json.encode(value).decode()}" for name, value in model.settings().items()),
        ]
    show(
        options,
        [{"name": model.name, **model.settings()} for model in found],
        "\n".join(lines) if found else "No local model server answered.",
    )
