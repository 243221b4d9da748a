from argparse import Namespace

from messor import state
from messor.cli import budget_check
from messor.cli.parser import Parser, show
from messor.display import table
from messor.errors import InputError
from messor.runs.scope import checked_name
from messor.spend import budgets


def define(parser: Parser) -> None:
    add = parser.actions()
    setting, checking = add("set", _set), add("check", _check)
    for action in (setting, checking, add("reset", _reset), add("remove", _remove)):
        action.add_argument("name")
    add("status", _status).add_argument("name", nargs="?")
    for action in (setting, checking):
        action.add_argument("--usd", help="an amount in dollars")
        action.add_argument("--tokens", help="an amount in tokens, input and output together")
    setting.add_argument(
        "--per",
        type=str.lower,
        choices=["day", "month", "total"],
        help="when it starts afresh, in UTC (default: total, never)",
    )
    setting.add_argument("--run", help="only this run and those inside it; end with * to match a prefix")
    setting.add_argument("--tool", help="only calls made for this tool")


def _set(options: Namespace) -> None:
    """Create a budget that every call must fit in, or change one. Options left out stay as they are."""
    store, name = state.load()[0], checked_name(options.name, "budget")
    budget = next((budget for budget in store.budgets.standing() if budget["name"] == name), None)
    budget = budget or {
        "name": name,
        "limit": {"nanos": None, "tokens": None},
        "period": None,
        "run": None,
        "tool": None,
        "key": None,
    }
    limit = budget["limit"]
    if options.usd is not None:
        limit["nanos"] = budget_check.parse_usd(options.usd)
    if options.tokens is not None:
        limit["tokens"] = budget_check.parse_tokens(options.tokens)
    if limit["nanos"] is None and limit["tokens"] is None:
        raise InputError("a budget needs --usd or --tokens")
    if options.per:
        budget["period"] = None if options.per == "total" else options.per
    budget["run"], budget["tool"] = options.run or budget["run"], options.tool or budget["tool"]
    budgets.define(store, name, budget)
    _status(options)


def _check(options: Namespace) -> int:
    """Exit with 1 if the amount does not fit, or if nothing is left."""
    return budget_check.check(options.name, options.usd, options.tokens, options.json)


def _status(options: Namespace) -> None:
    """Show every standing budget, or one budget by its name or its run's."""
    store = state.load()[0]
    standing = {f"budget:{budget['name']}": budget for budget in store.budgets.standing()}
    names = [options.name] if options.name else [budget["name"] for budget in standing.values()]
    accounts = [budgets.find(store, name) for name in names]
    rows = []
    for account in accounts:
        budget = standing.get(account["name"])
        filters = [
            f"{kind} {value}"
            for kind, value in (budget or {}).items()
            if kind in ("run", "tool", "key") and value
        ]
        amounts = [
            budgets.amount(account, **part) for part in (account["limit"], account["spent"], account["held"])
        ]
        covers = ", ".join(filters) or ("every call" if budget else "its run")
        rows.append([account["name"].partition(":")[2], account["period"] or "total", *amounts, covers])
    text = table(["name", "per", ">limit", ">spent", ">held", "covers"], rows)
    data = [budgets.as_dict(account) for account in accounts]
    show(
        options,
        data[0] if options.name else data,
        text if rows else "No budgets. Try `messor budget set daily --usd 5 --per day`.",
    )


def _reset(options: Namespace) -> None:
    """Forget what a budget, or a run's budget, has spent. The ledger keeps every row."""
    store = state.load()[0]
    store.budgets.reset(budgets.find(store, options.name)["name"])
    _status(options)


def _remove(options: Namespace) -> None:
    """Delete a standing budget."""
    store = state.load()[0]
    if all(budget["name"] != options.name for budget in store.budgets.standing()):
        raise InputError(f"there is no standing budget named {options.name!r}")
    budgets.define(store, options.name, None)
    show(options, {"removed": options.name}, f"Removed budget {options.name!r}.")
