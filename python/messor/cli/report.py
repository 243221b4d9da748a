from argparse import Namespace

from messor import state
from messor.cli.options import add_page, add_period, check_period, write_page
from messor.cli.parser import Parser, show
from messor.errors import InputError
from messor.proof import report
from messor.proof.receipt import Receipt
from messor.spend.ledger import Filter

_GROUPINGS = ("run", "model", "tool", "day", "key")


def define(parser: Parser) -> None:
    add = parser.runs(_report).add_argument
    add("--by", type=str.lower, choices=_GROUPINGS, default="run", help="what a row is (default: run)")
    add("--run", help="only this run and those inside it")
    add_period(parser)
    add("--csv", action="store_true", help="print the result as CSV")
    add_page(parser)


def _report(options: Namespace) -> None:
    check_period(options)
    if options.csv and (options.json or options.html):
        raise InputError("--csv goes with neither --json nor --html")
    store, only = state.load()[0], Filter(run=options.run, since=options.since, until=options.until)
    if options.html:
        return write_page(options, report.as_page(store, **only))
    receipt = Receipt.read(store, f"Spend by {options.by}", options.by, **only)
    if options.csv:
        print(report.as_csv(receipt), end="")
    elif options.json or receipt.groups:
        show(options, options.json and receipt.to_dict(), receipt)
    elif any(value is not None for value in only.values()):
        print("No call matches. Try it without --run, --since and --until.")
    else:
        print("No calls are recorded. Wrap a client with messor.wrap(), or try `messor demo`.")
