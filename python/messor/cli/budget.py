import time
from argparse import Namespace

from messor import state
from messor.cli import budget_check
from messor.cli.parser import Parser, show
from messor.display import table
from messor.errors import InputError, warn
from messor.runs.names import checked_name
from messor.spend import budgets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from messor._core import Limit, Standing

_FILTERS = ("run", "tool", "key")


def define(parser: Parser) -> None:
    add = parser.actions()
    setting, checking = add("set", _set), add("check", _check)
    for action in (setting, add("remove", _remove)):
        action.add_argument("name", help="the budget's name")
    for action in (checking, add("reset", _reset)):
        action.add_argument("name", help="the name of a budget, or of a run that has one")
    add("status", _status).add_argument("name", nargs="?", help="a budget or a run (default: every budget)")
    for action in (setting, checking):
        action.add_argument("--usd", help="an amount in dollars")
        action.add_argument("--tokens", help="an amount in tokens, input and output together")
    setting.add_argument(
        "--per",
        type=str.lower,
        choices=["day", "month", "total"],
        help="when it starts afresh, in UTC (default: total, never)",
    )
    setting.add_argument(
        "--run",
        help="only runs of this name and those inside them; a final * matches any ending; '' is any run",
    )
    setting.add_argument("--tool", help="only calls made inside this tool; '' is any call")


def _set(options: Namespace) -> None:
    """Create a budget that every call must fit in, or change one. Options left out stay as they are."""
    store, name = state.load()[0], checked_name(options.name, "budget")
    budget = standing_by_name(store).get(name) or unlimited(name)
    change_limit(budget, options)
    if options.run is not None:
        budget["run"] = _filter(options.run, "--run")
    if options.tool is not None:
        budget["tool"] = _filter(options.tool, "--tool")
    is_like_a_run = name not in standing_by_name(store) and store.budgets.account(f"run:{name}", time.time())
    if is_like_a_run and not budget["run"]:
        warn(f"this budget covers every run, not only {name!r}, whose own limit is set in its code")
    budgets.define(store, name, budget)
    _status(options)


def _filter(text: str, option: str) -> str | None:
    if "*" in text[:-1]:
        raise InputError(f"{option} takes * only at its end, so {text!r} would cover no call")
    if text and not text.strip("/"):
        raise InputError(f"{option} takes a name, not {text!r}")
    return text or None


def change_limit(budget: "Standing", options: Namespace) -> None:
    """By `--usd`, `--tokens` and `--per`. Those left out stay as they are."""
    limit = budget["limit"]
    if options.usd is not None:
        limit["nanos"] = budget_check.parse_usd(options.usd)
    if options.tokens is not None:
        limit["tokens"] = budget_check.parse_tokens(options.tokens)
    if limit["nanos"] is None and limit["tokens"] is None:
        raise InputError("a budget needs --usd or --tokens")
    if options.per:
        budget["period"] = None if options.per == "total" else options.per


def unlimited(name: str) -> "Standing":
    """A budget that covers every call, and has no limit yet."""
    limit: Limit = {"nanos": None, "tokens": None}
    return {"name": name, "limit": limit, "period": None, "run": None, "tool": None, "key": None}


def standing_by_name(store: state.Store) -> "dict[str, Standing]":
    return {budget["name"]: budget for budget in store.budgets.standing()}


def _check(options: Namespace) -> int:
    """Exit with 1 if the amount does not fit, or if nothing is left."""
    return budget_check.check(options.name, options.usd, options.tokens, options.json)


def _status(options: Namespace) -> None:
    """Show every standing budget, or one budget by its name or its run's."""
    store = state.load()[0]
    standing, rows, data = standing_by_name(store), [], []
    for name in [options.name] if options.name else standing:
        account, budget = budgets.find(store, name), standing.get(name)
        filters = {kind: value for kind, value in (budget or {}).items() if kind in _FILTERS and value}
        covers = ", ".join(f"{kind} {value}" for kind, value in filters.items())
        amounts = [
            budgets.amount(account, **part) for part in (account["limit"], account["spent"], account["held"])
        ]
        everything = "every call" if budget else "its run"
        rows.append([name, account["period"] or "total", *amounts, covers or everything])
        data.append(budgets.as_dict(account) | filters)
    text = table(["name", "per", ">limit", ">spent", ">held", "covers"], rows)
    nothing = "No budgets. Try `messor budget set daily --usd 5 --per day`."
    show(options, data[0] if options.name else data, text if rows else nothing)


def _reset(options: Namespace) -> None:
    """Forget what a budget, or a run's budget, has spent. The ledger keeps every row."""
    store = state.load()[0]
    store.budgets.reset(budgets.find(store, options.name)["name"])
    _status(options)


def _remove(options: Namespace) -> None:
    """Delete a standing budget, or that of a run."""
    store = state.load()[0]
    if options.name in standing_by_name(store):
        budgets.define(store, options.name, None)
    else:
        store.budgets.remove(budgets.find(store, options.name)["name"])
    show(options, {"removed": options.name}, f"Removed budget {options.name!r}.")
