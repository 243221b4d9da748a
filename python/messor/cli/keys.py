from argparse import Namespace

from msgspec import structs

from messor import state
from messor.calls.pipeline import CACHE_MODES
from messor.cli.budget import change_limit, standing_by_name, unlimited
from messor.cli.parser import Parser, show
from messor.display import table
from messor.errors import InputError
from messor.service import keys
from messor.spend import budgets


def define(parser: Parser) -> None:
    add = parser.actions()
    adding = add("add", _add)
    adding.add_argument("name", help="whose it is, as reports will show it")
    adding.add_argument("--usd", help="its budget in dollars")
    adding.add_argument("--tokens", help="its budget in tokens")
    adding.add_argument(
        "--per",
        type=str.lower,
        choices=["day", "month", "total"],
        help="when its budget starts afresh (default: as for an earlier key of this name, or total)",
    )
    adding.add_argument("--models", help="the only models that it may ask for, joined by commas")
    adding.add_argument("--cache", choices=CACHE_MODES, help="its cache mode; its cache is always its own")
    adding.add_argument(
        "--admin", action="store_true", help="let it see the dashboard and metrics, and withdraw any trail"
    )
    add("list", _list)
    add("revoke", _revoke).add_argument("name", help="the key's name")


def _add(options: Namespace) -> None:
    """Issue a key for the service. It is shown once, and only its hash is kept."""
    store, name = state.load()[0], f"key-{options.name}"
    earlier = standing_by_name(store).get(name)
    budget = earlier or unlimited(name)
    if options.per and not earlier and options.usd is None and options.tokens is None:
        raise InputError("--per needs --usd or --tokens")
    if has_budget := any(option is not None for option in (options.usd, options.tokens, options.per)):
        if earlier and earlier["key"] != options.name:
            raise InputError(f"budget {name!r} is not this key's: remove it, or choose another name")
        budget["key"] = options.name
        change_limit(budget, options)
    models = None if options.models is None else [name.strip() for name in options.models.split(",")]
    if models and not all(models):
        raise InputError(f"--models takes names joined by commas, not {options.models!r}")
    secret = keys.issue(store, keys.Key(options.name, models, options.cache, options.admin))
    if has_budget:
        budgets.define(store, budget["name"], budget)
    show(options, {"name": options.name, "key": secret}, secret)


def _list(options: Namespace) -> None:
    """List the keys. `messor budget status` shows their budgets."""
    issued = sorted(keys.issued(state.load()[0]).values(), key=lambda key: key.name)
    rows = [
        [key.name, ", ".join(key.models or ["any"]), key.cache or "default", "yes" * key.admin]
        for key in issued
    ]
    text = (
        table(["name", "models", "cache", "admin"], rows) if rows else "No keys. Try `messor keys add NAME`."
    )
    show(options, [structs.asdict(key) for key in issued], text)


def _revoke(options: Namespace) -> None:
    """Make a key stop working at once. Its budget stays, for a new key of the same name."""
    keys.revoke(state.load()[0], options.name)
    show(options, {"revoked": options.name}, "Revoked.")
