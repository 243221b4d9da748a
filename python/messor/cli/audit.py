from argparse import Namespace

from messor.audit import report
from messor.audit.files import agent_folders, log_files
from messor.audit.spend import GROUPINGS, Spend
from messor.audit.tool_uses import draft_trails
from messor.cli.options import add_page, add_period, check_period, count, write_page
from messor.cli.parser import Parser, progress, show
from messor.display import counted, printable
from messor.errors import InputError

_TEXT_ROWS, _PAGE_ROWS = 10, 31


def define(parser: Parser) -> None:
    add = parser.runs(_audit).add_argument
    add("paths", nargs="*", metavar="PATH", help="logs, traces or folders (default: the agents' own)")
    add("--by", type=str.lower, choices=GROUPINGS, action="append", help="only this table of spend")
    add_period(parser)
    add("--top", type=count, metavar="N", help=f"how many findings and rows to show (default: {_TEXT_ROWS})")
    add_page(parser)
    add("--draft-trails", action="store_true", help="also draft a trail for each error that the logs solve")


def _audit(options: Namespace) -> None:
    check_period(options)
    if options.html and options.html.lower().endswith((".jsonl", ".json", ".zst", ".gz")):
        raise InputError(f"--html would write over {options.html}: name the logs before --html")
    files = log_files(options.paths)
    if not files and options.paths:
        raise InputError(f"there is no log in {', '.join(options.paths)}")
    top = options.top or (_PAGE_ROWS if options.html else _TEXT_ROWS)
    with progress(f"Reading {counted(len(files), 'log')}", None):
        spend = Spend(files, options.since, options.until)
        audit = report.as_data(spend, options.by or GROUPINGS, top)
    if options.paths and spend.is_unreadable:
        raise InputError(
            f"no call was found in {', '.join(options.paths)}: a log holds one JSON object a line"
        )
    if options.draft_trails:
        with progress("Drafting trails", len(files)) as advance:
            audit["drafts"] = drafts = draft_trails(files, advance)
        audit["notes"].append(f"Drafted {counted(len(drafts), 'new trail')}. See `messor trails drafts`.")
    if options.html:
        write_page(options, report.as_page(audit, top))
    elif files:
        show(options, audit, options.json or report.as_text(audit, top))
    else:
        show(options, audit, printable(f"No logs were found in {', '.join(agent_folders())}."))
