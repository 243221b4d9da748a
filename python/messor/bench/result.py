"""What a benchmark found, as text, Markdown or a page."""

import re
import time
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from messor.bench.chart import Chart
from messor.display import printable, table
from messor.money import dollars
from messor.proof.page import element, html_table, page


class Section(Struct):
    caption: str
    headings: list[str]
    """One that starts with `>` is aligned to the right."""
    rows: list[list[str | int]]


class Result(Struct):
    """One run of a benchmark. This is also the format of its JSON."""

    kind: str
    title: str
    """Runs of one kind and title can be compared."""
    headline: dict[str, float]
    """A few figures, each named with its unit."""
    sections: list[Section] = []
    notes: list[str] = []
    details: dict[str, Any] = {}
    chart: Chart | None = None
    at: Annotated[float, Meta(ge=0, le=1e10)] = field(default_factory=time.time)

    @property
    def when(self) -> str:
        return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(self.at))

    def __str__(self) -> str:
        parts = [f"{printable(part.caption)}\n{table(part.headings, part.rows)}" for part in self.sections]
        parts += [self.chart.as_text()] if self.chart else []
        return "\n\n".join([printable(self.title), *parts, "\n".join(map(printable, self.notes))]).rstrip()

    def as_markdown(self) -> str:
        parts = [f"## {_literal(part.caption)}\n\n{_markdown_table(part)}" for part in self.sections]
        parts += [f"```\n{self.chart.as_text()}\n```"] if self.chart else []
        return (
            "\n\n".join([f"# {_literal(self.title)}", self.when, *parts, *map(_literal, self.notes)]) + "\n"
        )

    def as_page(self) -> str:
        parts = [element("h2", part.caption) + html_table(part.headings, part.rows) for part in self.sections]
        parts += [self.chart.as_svg()] if self.chart else []
        return page(
            self.title, [element("p", self.when), *parts, *(element("p", note) for note in self.notes)]
        )


def cost_against(cost: int, baseline: int) -> str:
    """Calls a loss a loss, as in "$1.00 (25.0%) more"."""
    gap = abs(baseline - cost)
    return f"{dollars(gap)} ({percent(gap, baseline)}%) {'more' if cost > baseline else 'less'}"


def percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 1) if whole else 0.0


def _markdown_table(section: Section) -> str:
    headings = [heading.removeprefix(">") for heading in section.headings]
    rule = ["--:" if heading.startswith(">") else "---" for heading in section.headings]
    lines: list[Sequence[str | int]] = [headings, rule, *section.rows]
    return "\n".join(f"| {' | '.join(map(_literal, line))} |" for line in lines)


def _literal(cell: str | int) -> str:
    return f"{cell:,}" if isinstance(cell, int) else re.sub(r"[\\`*_\[\]<>|&$]", r"\\\g<0>", printable(cell))
