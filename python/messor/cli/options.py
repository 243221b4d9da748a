"""Options that several commands take."""

import re
import sys
import time
from argparse import ArgumentTypeError, Namespace
from datetime import UTC, datetime

from messor.cli.parser import Parser, show
from messor.errors import InputError

_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_MAX_COUNT = 10**9


def count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MAX_COUNT:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 to {_MAX_COUNT:,}")
    return int(text)


def add_period(parser: Parser) -> None:
    since = "a date such as 2027-01-31 (UTC), or an age such as 12h or 7d"
    parser.add_argument("--since", type=_moment, metavar="TIME", help=since)
    parser.add_argument("--until", type=_moment, metavar="TIME", help="the first moment to leave out")


def check_period(options: Namespace) -> None:
    if None not in (options.since, options.until) and options.since >= options.until:
        raise InputError("--since must be earlier than --until")


def add_page(parser: Parser) -> None:
    parser.add_argument(
        "--html", nargs="?", const="-", metavar="FILE", help="write a page with charts to FILE, or print it"
    )


def write_page(options: Namespace, page: str) -> None:
    if options.html == "-":
        sys.stdout.buffer.write(page.encode(errors="replace"))
    else:
        with open(options.html, "wb") as file:
            file.write(page.encode(errors="replace"))
        show(options, {"written": options.html}, f"Wrote {options.html}")


def _moment(text: str) -> float:
    if age := re.fullmatch(r"(\d{1,6}) ?([mhdw])", text.strip().lower()):
        return time.time() - int(age[1]) * _SECONDS[age[2]]
    try:
        parsed = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ArgumentTypeError(
            f"{text!r} is neither a date such as 2027-01-31 nor an age such as 7d"
        ) from None
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
