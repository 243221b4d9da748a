from argparse import Namespace

from messor.cli.commands import build
from messor.cli.parser import Parser

_SHELLS = ("bash", "zsh", "tcsh")


def define(parser: Parser) -> None:
    parser.runs(_print, json=False).add_argument("shell", choices=_SHELLS, help="whose script to print")
    parser.epilog = 'For example, in ~/.bashrc: eval "$(messor completion bash)"'


def _print(options: Namespace) -> None:
    import shtab

    print(shtab.complete(build(), options.shell))
