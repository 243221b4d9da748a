import sys
from argparse import ArgumentTypeError, Namespace

from messor.audit import report
from messor.audit.files import agent_folders, log_files
from messor.audit.spend import GROUPINGS, Spend
from messor.audit.tool_uses import draft_trails
from messor.cli.parser import Parser, show
from messor.display import counted, printable
from messor.errors import InputError

_TEXT_ROWS, _PAGE_ROWS = 10, 31


def define(parser: Parser) -> None:
    parser.runs(_audit)
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="logs, traces or folders; default: those of Claude Code, Codex and Gemini CLI",
    )
    parser.add_argument(
        "--by", type=str.lower, choices=GROUPINGS, action="append", help="only this table of spend"
    )
    parser.add_argument(
        "--since", type=_moment, help="a date such as 2027-01-31 (UTC), or an age such as 12h or 7d"
    )
    parser.add_argument("--until", type=_moment, help="the first moment to leave out")
    parser.add_argument(
        "--top", type=_rows, metavar="N", help=f"how many findings and rows to show; default: {_TEXT_ROWS}"
    )
    parser.add_argument(
        "--html", nargs="?", const="-", metavar="FILE", help="write a page with charts to FILE, or print it"
    )
    parser.add_argument(
        "--draft-trails", action="store_true", help="also draft a trail for each error that the logs solve"
    )


def _moment(text: str) -> float:
    from messor.cli.report import moment

    return moment(text)


def _rows(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number, 1 or more")
    return int(text)


def _audit(options: Namespace) -> None:
    if options.html and options.html.endswith((".jsonl", ".json", ".zst", ".gz")):
        raise InputError(f"--html would write over {options.html}: name the logs before --html")
    files = log_files(options.paths)
    if not files and options.paths:
        raise InputError(f"there is no log in {', '.join(options.paths)}")
    top = options.top or (_PAGE_ROWS if options.html else _TEXT_ROWS)
    audit = report.as_data(Spend(files, options.since, options.until), options.by or GROUPINGS, top)
    if options.draft_trails:
        audit["drafts"] = draft_trails(files)
        audit["notes"].append(
            f"Drafted {counted(len(audit['drafts']), 'new trail')}. See `messor trails drafts`."
        )
    if options.html == "-":
        sys.stdout.buffer.write(report.as_page(audit, top).encode(errors="replace"))
    elif options.html:
        with open(options.html, "w", encoding="utf-8", errors="replace") as page:
            page.write(report.as_page(audit, top))
        show(options, {"written": options.html}, f"Wrote {options.html}")
    elif files:
        show(options, audit, options.json or report.as_text(audit, top))
    else:
        show(options, audit, printable(f"No logs were found in {', '.join(agent_folders())}."))
