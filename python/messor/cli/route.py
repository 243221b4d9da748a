import sys
from argparse import Namespace

from messor.cli.parser import Parser, show
from messor.display import printable, table
from messor.money import dollars
from messor.routing.router import Router


def define(parser: Parser) -> None:
    parser.runs(_route).add_argument(
        "prompt", help="the prompt, or - to read it; or `slots`, to show how worker slots are divided"
    )
    parser.add_argument("--task-type", help="the kind of task, as given to messor.run or router.observe")
    add_pool_options(parser)


def add_pool_options(parser: Parser) -> None:
    parser.add_argument(
        "--pool", default="auto", help="a pool of messor.toml, or a Router's name (default: auto)"
    )
    parser.add_argument("--models", help="model names, joined by commas, in place of the pool's")
    parser.add_argument("--quality", type=float, help="the share of the best model's quality to keep")


def router_for(options: Namespace) -> Router:
    if options.models:
        router = Router(
            [name.strip() for name in options.models.split(",") if name.strip()], name=options.pool
        )
    else:
        router = Router.named(options.pool, remembered=True)
    if options.quality is not None:
        router.quality = options.quality
    return router


def _route(options: Namespace) -> None:
    router = router_for(options)
    if options.prompt == "slots":
        return _slots(options, router)
    choice = router.choose(sys.stdin.read() if options.prompt == "-" else options.prompt, options.task_type)
    rows = [
        [
            "→" * (forecast.model == choice.model),
            forecast.model,
            f"{forecast.chance:.0%}",
            dollars(round(forecast.cost_usd * 1e9)),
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
            count,
            f"{weights[tier]:.0%}",
            ", ".join(model.name for model in router.models if model.tier == tier),
        ]
        for tier, count in slots.items()
    ]
    show(
        options,
        {"slots": slots, "pheromones": weights},
        table(["tier", ">slots", ">pheromone", "models"], rows),
    )
