"""Says how a run differs from its golden. Each reason is safe to print."""

import difflib
from collections.abc import Iterator, Mapping

from msgspec import Struct

from messor.display import counted, printable
from messor.golden.files import Golden, Measures
from messor.golden.masks import says_nothing
from messor.money import NANOS_PER_USD, dollars

_MAX_DIFF_LINES = 200
_MAX_COMPARED_LINES = 2000
_MAX_LINE_CHARS = 1000
_STDERR_LINES = 10
# Starting a process varies by about this much, however short it is.
_LEAST_SLOWDOWN_SECONDS = 0.01


class Observed(Struct):
    """One run of a golden's command."""

    status: int
    output: dict[str, str]
    """Masked, by stream. Empty if the run broke a limit."""
    measures: Measures
    faults: list[str]


def placeholder(golden: Golden, expected: Mapping[str, str]) -> Iterator[str]:
    if golden.status == 0 and all(map(says_nothing, expected.values())):
        yield "it is a placeholder: its output is empty, wholly masked or a mere TODO, so it checks nothing"


def behaviour(golden: Golden, expected: Mapping[str, str], seen: Observed) -> Iterator[str]:
    yield from map(printable, seen.faults)
    if seen.output and seen.status != golden.status:
        last = seen.output["stderr"].splitlines()[-_STDERR_LINES:]
        yield "\n  ".join([f"it exited with {seen.status}, not {golden.status}", *map(_shown, last)])
    for stream, text in expected.items():
        if seen.output.get(stream, text) != text:
            yield _diff(stream, text, seen.output[stream])


def rerun(golden: Golden, expected: Mapping[str, str], seen: Observed) -> Iterator[str]:
    """All that a single run can fail on."""
    yield from behaviour(golden, expected, seen)
    if golden.recorded and not seen.faults:
        yield from _spend(golden, golden.recorded, seen.measures)


def _spend(golden: Golden, then: Measures, now: Measures) -> Iterator[str]:
    tolerance = golden.tolerance
    if then.calls and not now.calls:
        yield f"no model call was metered, against {counted(then.calls, 'call')} when it was recorded"
    if now.tokens > then.tokens * (1 + tolerance.tokens):
        yield f"tokens rose from {then.tokens:,} to {now.tokens:,}, past the tolerance of {tolerance.tokens:.0%}"
    if then.cost_usd is None:
        return
    if now.cost_usd is None:
        yield "its cost is unknown now, since a model has no price: set one in messor.toml"
    elif now.cost_usd > then.cost_usd * (1 + tolerance.cost):
        yield f"cost rose from {cost(then)} to {cost(now)}, past the tolerance of {tolerance.cost:.0%}"


def is_slower(golden: Golden, then: Measures, now: Measures) -> bool:
    if then.seconds is None or now.seconds is None:
        return False
    return now.seconds - then.seconds > max(then.seconds * golden.tolerance.latency, _LEAST_SLOWDOWN_SECONDS)


def cost(measures: Measures) -> str:
    return "unknown" if measures.cost_usd is None else dollars(round(measures.cost_usd * NANOS_PER_USD))


def _diff(stream: str, expected: str, actual: str) -> str:
    old, new = expected.split("\n"), actual.split("\n")
    # difflib is quadratic, so a long output is compared from just before its first difference.
    first = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), None)
    first = min(len(old), len(new)) if first is None else first
    start = max(first - 3, 0) if max(len(old), len(new)) > _MAX_COMPARED_LINES else 0
    window = slice(start, start + _MAX_COMPARED_LINES)
    where = f" from line {start + 1}" if start else ""
    lines = list(difflib.unified_diff(old[window], new[window], f"{stream}.txt{where}", "now", lineterm=""))
    rest = [f"... and {len(lines) - _MAX_DIFF_LINES:,} more lines"] if len(lines) > _MAX_DIFF_LINES else []
    # A diff does not show this, and editors that trim a file cause it.
    how = " only in white space" if expected.split() == actual.split() else ""
    return "\n".join([f"{stream} differs{how}", *map(_shown, lines[:_MAX_DIFF_LINES]), *rest])


def _shown(line: str) -> str:
    return printable(line[:_MAX_LINE_CHARS]) + ("..." if len(line) > _MAX_LINE_CHARS else "")
