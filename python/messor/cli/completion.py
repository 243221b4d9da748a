from argparse import Namespace

from messor.cli.parser import Parser, build


def define(parser: Parser) -> None:
    parser.runs(_print, json=False).add_argument("shell", choices=["bash", "zsh", "tcsh"])
    parser.epilog = 'For example, in ~/.bashrc: eval "$(messor completion bash)"'


def _print(options: Namespace) -> None:
    import shtab

    print(shtab.complete(build(), options.shell))
