from argparse import Namespace

from messor.cli.parser import Parser
from messor.cli.replay import add_simulation_options, simulate
from messor.replay.demo import TICKETS, tickets


def define(parser: Parser) -> None:
    add_simulation_options(parser.runs(_demo))


def _demo(options: Namespace) -> None:
    simulate(options, tickets(), f"Simulated help-desk agent: {TICKETS} tickets")
