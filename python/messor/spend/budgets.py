"""Standing budgets, and how any budget is put into words."""

from __future__ import annotations

import os
import time

from messor.errors import InputError
from messor.money import dollars, to_usd

TYPE_CHECKING = False
if TYPE_CHECKING:
    from messor._core import Account, Standing
    from messor.state import Store

_IN_FORCE = "budgets-in-force"


def define(store: Store, name: str, budget: Standing | None) -> None:
    """Sets a standing budget, or removes it."""
    store.budgets.define(name, budget, time.time())
    _mark(store, bool(store.budgets.standing()))


def note_standing(store: Store) -> None:
    """Call this after a reservation. Another machine may have set or removed a standing budget."""
    if store.lasting.server and (exists := store.budgets.saw_standing()) != store.marked_standing:
        try:  # noqa: SIM105 (contextlib is slow to import)
            _mark(store, exists)
        except OSError:
            pass  # This process still knows, even if its state folder cannot be written.


def any_standing(store: Store) -> bool:
    """Whether a standing budget exists. This has to be known even when the store cannot be read."""
    return store.budgets.saw_standing() or os.path.exists(_marker(store))


def _mark(store: Store, exists: bool) -> None:
    store.marked_standing = exists
    if exists:
        os.makedirs(store.lasting.home, 0o700, exist_ok=True)
        os.makedirs(_marker(store), 0o700, exist_ok=True)
    elif os.path.exists(_marker(store)):
        os.rmdir(_marker(store))


def _marker(store: Store) -> str:
    home, server = store.lasting.home, store.lasting.server
    return os.path.join(home, f"{_IN_FORCE}-{server.id()}" if server else _IN_FORCE)


def find(store: Store, name: str) -> Account:
    """The account of a standing budget or, failing that, of a run's or a tool's."""
    for kind in ("budget", "run", "tool"):
        if account := store.budgets.account(f"{kind}:{name}", time.time()):
            return account
    raise InputError(f"there is no budget named {name!r}; `messor budget status` lists them")


def fits(account: Account, nanos: int, tokens: int) -> bool:
    """Whether an amount fits beside what is spent and held. Nothing fits in a budget that is used up."""
    limit, spent, held = account["limit"], account["spent"], account["held"]
    return (limit["nanos"] is None or spent["nanos"] + held["nanos"] + max(nanos, 1) <= limit["nanos"]) and (
        limit["tokens"] is None or spent["tokens"] + held["tokens"] + max(tokens, 1) <= limit["tokens"]
    )


def amount(account: Account, nanos: int | None, tokens: int | None) -> str:
    """An amount in the units that the account limits."""
    limit = account["limit"]
    in_dollars = [] if limit["nanos"] is None else [dollars(nanos or 0)]
    return " and ".join(in_dollars + ([] if limit["tokens"] is None else [f"{tokens or 0:,} tokens"]))


def title(account: Account) -> str:
    kind, _, name = account["name"].partition(":")
    return f"budget {name!r}" if kind == "budget" else f"the budget of {kind} {name!r}"


def describe(account: Account) -> str:
    period = {"day": " today", "month": " this month", None: ""}[account["period"]]
    held = f", with {amount(account, **account['held'])} held" if any(account["held"].values()) else ""
    spent, limit = amount(account, **account["spent"]), amount(account, **account["limit"])
    return f"{title(account)} has spent {spent} of {limit}{period}{held}"


def how_to_raise(account: Account) -> str:
    kind, _, name = account["name"].partition(":")
    unit = "tokens" if account["limit"]["nanos"] is None else "usd"
    if kind == "budget":
        return f"Raise it with `messor budget set {name!r} --{unit} N`"
    if not any(account["spent"].values()):
        return f"Raise budget_{unit}"
    return f"Raise budget_{unit}, or start it afresh with `messor budget reset {name!r}`"


def as_dict(account: Account) -> dict[str, object]:
    kind, _, name = account["name"].partition(":")
    figures: dict[str, object] = {"name": name, "kind": kind, "period": account["period"]}
    for part, amounts in (
        ("limit", account["limit"]),
        ("spent", account["spent"]),
        ("held", account["held"]),
    ):
        figures[f"{part}_usd"] = None if amounts["nanos"] is None else to_usd(amounts["nanos"])
        figures[f"{part}_tokens"] = amounts["tokens"]
    return figures
