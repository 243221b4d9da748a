import sys
from argparse import Namespace

from messor.cli import EXIT_NO
from messor.cli.parser import Parser, progress, show, text_or_input
from messor.code.hydration import DEFAULT_BUDGET, Hydration, hydrate
from messor.display import counted, printable

# A small answer that misses is no saving, so sizes are shown with this result of `evals/hydration.py`.
RECALL = "At the default budget, about 1 bug report in 7 misses the right file."


def define(parser: Parser) -> None:
    add = parser.runs(_hydrate).add_argument
    add("query", nargs="*", metavar="QUERY", help="a question, a name or a trace; - reads standard input")
    add("--root", default=".", metavar="FOLDER", help="the repository (default: the current folder)")
    add("--budget", type=int, default=DEFAULT_BUDGET, metavar="N", help="most tokens (default: %(default)s)")
    add("--files", action="store_true", help="print only the paths, best first")
    add("--focus", action="append", default=[], metavar="FILE", help="centre the map on a file; repeatable")
    mode = parser.add_mutually_exclusive_group().add_argument
    for name, summary in [
        ("symbol", "show NAME, Owner.name or path:line with its callers and callees"),
        ("map", "rank the signatures of the whole repository"),
    ]:
        mode(f"--{name}", dest="mode", action="store_const", const=name, default="search", help=summary)


def _hydrate(options: Namespace) -> int:
    query = text_or_input(" ".join(options.query))
    with progress("Indexing", None) as bar:
        found = hydrate(
            query, options.root, options.budget, mode=options.mode, focus=options.focus, progress=bar.move
        )
    text = "\n".join(map(printable, found.files)) if options.files else found.text.strip("\n")
    if found.files or options.json:
        show(options, {"files": found.files} if options.files else found.as_dict(), text)
    if not options.json and not (options.files and found.files):
        print(_summary(found, options.mode == "search"), file=sys.stderr)
    return 0 if found.files else EXIT_NO


def _summary(found: Hydration, is_ranked: bool) -> str:
    reasons = ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in found.skipped.items())
    index = f"{counted(found.indexed, 'file')} indexed{f'; skipped {reasons}' if reasons else ''}."
    if not found.files:
        return f"Nothing matches. {index}"
    quoted = counted(len(found.quoted_files), "quoted file")
    sizes = f"About {found.tokens:,} tokens, against {found.whole_file_tokens:,} for {quoted} whole."
    return f"{index}\n{sizes} {RECALL}" if is_ranked else f"{index}\n{sizes}"
