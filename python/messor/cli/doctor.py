from argparse import Namespace

from messor.agents.doctor import examine
from messor.cli import EXIT_NO
from messor.cli.parser import Parser, show
from messor.display import printable


def define(parser: Parser) -> None:
    parser.runs(_doctor)


def _doctor(options: Namespace) -> int:
    findings = list(examine())
    lines = [
        printable(f"{level:8} {subject:7} {text} {fix}".rstrip()) for level, subject, text, fix in findings
    ]
    show(options, [finding._asdict() for finding in findings], "\n".join(lines))
    return EXIT_NO if any(finding.level == "problem" for finding in findings) else 0
