from argparse import Namespace

from msgspec import structs

from messor import state
from messor.calls.pipeline import CACHE_MODES
from messor.cli.budget import unlimited
from messor.cli.budget_check import parse_tokens, parse_usd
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
        choices=["day", "month"],
        help="when its budget starts afresh (default: never)",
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
    store, budget = state.load()[0], unlimited(f"key-{options.name}")
    budget["limit"] = {"nanos": parse_usd(options.usd), "tokens": parse_tokens(options.tokens)}
    budget["period"], budget["key"] = options.per, options.name
    has_budget = options.usd is not None or options.tokens is not None
    if options.per and not has_budget:
        raise InputError("--per needs --usd or --tokens")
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
