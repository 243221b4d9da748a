"""`messor budget check`, with no import that it can do without."""

from __future__ import annotations

from messor import state
from messor.cli import EXIT_NO, complain
from messor.errors import InputError
from messor.money import to_nanos, to_tokens
from messor.spend import budgets


def check_plainly(arguments: list[str]) -> int | None:
    """Handles `NAME [--usd N] [--tokens N]`. None leaves any other form to the full parser."""
    flags = dict(zip(arguments[1::2], arguments[2::2], strict=False))
    if (
        len(arguments) != 1 + 2 * len(flags)
        or arguments[0].startswith("-")
        or flags.keys() - {"--usd", "--tokens"}
    ):
        return None
    return check(arguments[0], flags.get("--usd"), flags.get("--tokens"), as_json=False)


def check(name: str, usd: str | None, tokens: str | None, as_json: bool) -> int:
    nanos, count = parse_usd(usd) or 0, parse_tokens(tokens) or 0
    account = budgets.find(state.load()[0], name)
    fits = budgets.fits(account, nanos, count)
    if as_json:
        import json

        print(json.dumps({"fits": fits} | budgets.as_dict(account)))
    elif not fits:
        what = (
            f"{budgets.amount(account, nanos, count)} does not fit" if nanos or count else "nothing is left"
        )
        complain(f"{budgets.describe(account)}; {what}. {budgets.how_to_raise(account)}.")
    return 0 if fits else EXIT_NO


def parse_usd(text: str | None, flag: str = "--usd") -> int | None:
    """In nanos."""
    return None if text is None else to_nanos(_number(text.strip().removeprefix("$"), flag), flag)


def parse_tokens(text: str | None, flag: str = "--tokens") -> int | None:
    return None if text is None else to_tokens(_number(text, flag), flag)


def _number(text: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(
            f"{flag} takes a number such as 1500 or 2.50, with no commas, not {text!r}"
        ) from None
