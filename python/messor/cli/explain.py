from argparse import Namespace

from messor import state
from messor.cli.options import count
from messor.cli.parser import Parser, show
from messor.errors import InputError
from messor.proof.receipt import Receipt
from messor.proof.report import call_as_dict, calls_as_table
from messor.spend import ledger


def define(parser: Parser) -> None:
    parser.runs(_explain).add_argument("run", help='its name, or "" for the calls made outside any run')
    parser.add_argument(
        "--last", type=count, default=1000, metavar="N", help="list only the latest N calls (default: 1000)"
    )


def _explain(options: Namespace) -> None:
    store = state.load()[0]
    rows = ledger.rows(store, options.last + 1, run=options.run)
    if not rows:
        raise InputError(f"no run named {options.run!r} has made a call; `messor report` lists the runs")
    receipt = Receipt.read(store, options.run, run=options.run)
    rows, has_earlier = rows[-options.last :], len(rows) > options.last
    data = receipt.to_dict() | {"rows": [call_as_dict(row) for row in rows], "has_earlier_rows": has_earlier}
    notes = ["Earlier calls are in the sums, and a higher --last lists them."] * has_earlier
    show(options, data, "\n".join([calls_as_table(rows), "", *notes, *receipt.summary()]))
