from argparse import Namespace

from messor.cli.options import count
from messor.cli.parser import Parser, show, text_or_input
from messor.display import printable, table
from messor.errors import InputError
from messor.routing.router import Router


def define(parser: Parser) -> None:
    parser.runs(_route).add_argument(
        "prompt",
        help="the prompt, or - to read it; `slots`, to show how worker slots are divided; or `collect`",
    )
    parser.add_argument("--task-type", help="the kind of task, as given to messor.run or router.observe")
    add_pool_options(parser)
    add = parser.add_argument_group(
        "collect",
        "Ask every model every prompt, to build a table for `messor bench --data`. This spends money.",
    ).add_argument
    add(
        "file",
        nargs="?",
        metavar="FILE",
        help='one JSON object a line: "prompt", and maybe "task_type" and "expected"',
    )
    add("--out", metavar="DIR", help="the table's folder; prompts that it already holds are skipped")
    add("--budget-usd", type=float, metavar="USD", help="the most to spend")
    add(
        "--check",
        metavar="FILE.py:FUNCTION",
        help='scores (row, answer) from 0 to 1 (default: match "expected")',
    )
    add(
        "--api",
        choices=("openai", "anthropic", "gemini"),
        default="openai",
        help="the API that the models speak",
    )
    add("--max-tokens", type=count, default=1024, help="the longest answer (default: 1024)")
    add("--teach", action="store_true", help="also teach the pool's router these outcomes")


def add_pool_options(parser: Parser, default: str = "auto") -> None:
    parser.add_argument("--pool", help=f"a pool of messor.toml, or a Router's name (default: {default})")
    parser.add_argument("--models", help="model names, joined by commas, in place of the pool's")
    parser.add_argument("--quality", type=float, help="the share of the best model's quality to keep")


def router_for(options: Namespace) -> Router:
    pool = options.pool or "auto"
    if options.models:
        router = Router(
            [name.strip() for name in options.models.split(",") if name.strip()], name=pool, remember=False
        )
    else:
        router = Router.named(pool, remembered=True)
    if options.quality is not None:
        router.quality = options.quality
    return router


def _route(options: Namespace) -> None:
    router = router_for(options)
    if options.prompt == "collect":
        from messor.cli import route_collect

        return route_collect.run(options, router)
    if options.file is not None:
        raise InputError(f"{options.file!r} is one argument too many: put the prompt in quotes")
    if options.prompt == "slots":
        return _slots(options, router)
    choice = router.choose(text_or_input(options.prompt), options.task_type)
    rows = [
        [
            "→" * (forecast.model == choice.model),
            forecast.model,
            f"{forecast.chance:.0%}",
            forecast.cost_text,
        ]
        for forecast in choice.forecasts
    ]
    data = {
        "model": choice.model,
        "reason": choice.reason,
        "forecasts": [forecast._asdict() for forecast in choice.forecasts],
    }
    return show(
        options, data, f"{printable(choice.reason)}\n\n{table(['', 'model', '>chance', '>cost'], rows)}"
    )


def _slots(options: Namespace, router: Router) -> None:
    slots, weights = router.slots(options.task_type), router.pheromones(options.task_type)
    rows = [
        [
            tier,
            share,
            f"{weights[tier]:.0%}",
            ", ".join(model.name for model in router.models if model.tier == tier),
        ]
        for tier, share in slots.items()
    ]
    show(
        options,
        {"slots": slots, "pheromones": weights},
        table(["tier", ">slots", ">pheromone", "models"], rows),
    )
