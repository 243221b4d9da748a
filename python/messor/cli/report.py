import re
import sys
import time
from argparse import ArgumentTypeError, Namespace
from datetime import UTC, datetime
from pathlib import Path

from messor import state
from messor.cli.parser import Parser, show
from messor.proof import report
from messor.proof.receipt import Receipt
from messor.spend.ledger import Filter

_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def define(parser: Parser) -> None:
    parser.runs(_report)
    parser.add_argument(
        "--by",
        type=str.lower,
        choices=["run", "model", "tool", "day", "key"],
        default="run",
        help="default: run",
    )
    parser.add_argument("--run", help="only this run and those inside it")
    parser.add_argument(
        "--since", type=moment, help="a date such as 2027-01-31 (UTC), or an age such as 12h or 7d"
    )
    parser.add_argument("--until", type=moment, help="the first moment to leave out")
    parser.add_argument("--csv", action="store_true", help="print the result as CSV")
    parser.add_argument(
        "--html", nargs="?", const="-", metavar="FILE", help="write a page with charts to FILE, or print it"
    )


def moment(text: str) -> float:
    if age := re.fullmatch(r"(\d{1,6}) ?([mhdw])", text.strip().lower()):
        return time.time() - int(age[1]) * _SECONDS[age[2]]
    try:
        parsed = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ArgumentTypeError(
            f"{text!r} is neither a date such as 2027-01-31 nor an age such as 7d"
        ) from None
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()


def _report(options: Namespace) -> None:
    store, only = state.load()[0], Filter(run=options.run, since=options.since, until=options.until)
    if options.html == "-":
        sys.stdout.buffer.write(report.as_page(store, **only).encode())
    elif options.html:
        Path(options.html).write_text(report.as_page(store, **only), encoding="utf-8")
        show(options, {"written": options.html}, f"Wrote {options.html}")
    else:
        receipt = Receipt.read(store, f"Spend by {options.by}", options.by, **only)
        if options.csv:
            print(report.as_csv(receipt), end="")
        else:
            empty = "No calls are recorded. Wrap a client with messor.wrap(), or try `messor demo`."
            show(options, options.json and receipt.to_dict(), receipt if receipt.groups else empty)
