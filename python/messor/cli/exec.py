import json
import os
import sys
from argparse import REMAINDER, Namespace

from messor import state
from messor.cli import complain
from messor.cli.budget_check import parse_tokens, parse_usd
from messor.cli.parser import Parser
from messor.errors import InputError
from messor.money import to_usd
from messor.proof.receipt import Receipt
from messor.runs.scope import OUTERMOST
from messor.spend import ledger

_EXIT_NOT_EXECUTABLE = 126
_EXIT_NOT_FOUND = 127


def define(parser: Parser) -> None:
    parser.runs(_exec)
    parser.add_argument("--budget-usd", metavar="N", help="refuse calls past this many dollars")
    parser.add_argument("--budget-tokens", metavar="N", help="refuse calls past this many tokens")
    parser.add_argument("--name", help="the run's name; runs of one name share a budget (default: a new one)")
    parser.add_argument("--quiet", action="store_true", help="print no receipt")
    parser.add_argument(
        "command", nargs=REMAINDER, metavar="-- COMMAND", help="the program and its arguments"
    )


def _exec(options: Namespace) -> int:
    from messor.service import child

    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        raise InputError("name a program to run: messor exec -- COMMAND")
    name = f"exec-{os.urandom(6).hex()}" if options.name is None else options.name
    nanos, tokens = (
        parse_usd(options.budget_usd, "--budget-usd"),
        parse_tokens(options.budget_tokens, "--budget-tokens"),
    )
    store = state.load()[0]
    scope = OUTERMOST.with_run(name, None, None).with_shared_budget(
        store.budgets.restate, None if nanos is None else to_usd(nanos), tokens
    )
    start = ledger.position(store)
    try:
        status = child.run_behind_gateway(command, scope)
    except child.CannotStart as error:
        complain(error)
        return _EXIT_NOT_FOUND if isinstance(error.__cause__, FileNotFoundError) else _EXIT_NOT_EXECUTABLE
    if not options.quiet:
        receipt = Receipt.read(store, scope.run, after=start, run=scope.run)
        text = receipt if receipt.calls or receipt.refused else "messor: no model calls reached Messor"
        print(json.dumps(receipt.to_dict()) if options.json else text, file=sys.stderr)
    return status
