"""The ledger as CSV, as a page, and call by call."""

import csv
import io
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Unpack

from msgspec import structs

from messor.display import printable, table
from messor.money import dollars, to_usd
from messor.proof.page import bar_chart, element, html_table, page
from messor.proof.receipt import HEADINGS, MAX_TABLE_ROWS, Receipt, cells, figures, has_no_price, label
from messor.spend import ledger
from messor.spend.ledger import Row, Totals
from messor.state import Store

_PAGE_SECTIONS: tuple[ledger.Dimension, ...] = ("day", "model", "run", "tool")
_MAX_BARS = 14
_LEGEND = "In each chart, the narrow bar is what was paid and the wide one is the cost without Messor."
_FORMULA_STARTS = ("=", "+", "-", "@")


def as_csv(receipt: Receipt) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([receipt.by, *figures(Totals())])
    for group in receipt.groups:
        # A spreadsheet would run a name such as `=HYPERLINK(...)`, and take a carriage return for a new row.
        name = printable(group.name)
        name = f"'{name}" if name.lstrip().startswith(_FORMULA_STARTS) else name
        writer.writerow([name, *figures(group).values()])
    return text.getvalue()


def as_page(store: Store, **only: Unpack[ledger.Filter]) -> str:
    whole, waste, *sections = ledger.totals(store, "all", "waste", *_PAGE_SECTIONS, **only)
    summary = Receipt("", whole[0] if whole else Totals(), [], waste).summary()
    parts = [element("p", line) for line in (*summary, _LEGEND)]
    for by, groups in zip(_PAGE_SECTIONS, sections, strict=True):
        if any(group.name for group in groups):
            parts += _section(by, groups)
    return page("Messor report", parts)


def _section(by: ledger.Dimension, groups: list[Totals]) -> list[str]:
    shown = (groups[::-1] if by == "day" else groups)[:MAX_TABLE_ROWS]
    title = f"By {by} ({len(shown)} of {len(groups):,})" if len(shown) < len(groups) else f"By {by}"
    return [
        element("h2", title),
        bar_chart(f"Cost by {by}", list(map(_bar, shown[:_MAX_BARS]))),
        html_table([by, *HEADINGS], map(cells, shown)),
    ]


def _bar(group: Totals) -> tuple[str, float, float, str]:
    caption = "unknown" if has_no_price(group) else f"{dollars(group.cost)} of {dollars(group.baseline)}"
    return label(group), group.cost, group.baseline, caption


def call_as_dict(row: Row) -> dict[str, object]:
    money = {"cost_usd": row.cost, "baseline_usd": row.baseline, "waste_usd": row.waste}
    return {
        "at": datetime.fromtimestamp(row.at, UTC).isoformat(),
        **{
            name: getattr(row, name) for name in ("run", "tool", "key", "api", "model", "status", "estimated")
        },
        "usage": structs.asdict(row.usage),
        **{name: None if nanos is None else to_usd(nanos) for name, nanos in money.items()},
        "latency_seconds": row.latency_us / 1e6,
        "notes": row.notes,
        "waste_cause": row.waste_cause,
    }


def calls_as_table(rows: Sequence[Row]) -> str:
    headings = [
        "time (UTC)",
        "tool",
        "model",
        "status",
        ">input",
        ">read",
        ">written",
        ">output",
        ">cost",
        ">without",
        ">ms",
        "what Messor did",
    ]
    return table(headings, map(_call_cells, rows))


def _call_cells(row: Row) -> list[object]:
    usage = row.usage
    tokens = [usage.input, usage.cache_read, usage.cache_write + usage.cache_write_long, usage.output]
    money = [
        "unknown" if nanos is None else "~" * row.estimated + dollars(nanos)
        for nanos in (row.cost, row.baseline)
    ]
    waste = f"{row.waste_cause} (about {dollars(row.waste)})" if row.waste_cause else ""
    time = f"{datetime.fromtimestamp(row.at, UTC):%m-%d %H:%M:%S}"
    return [
        time,
        row.tool,
        row.model,
        row.status,
        *tokens,
        *money,
        row.latency_us // 1000,
        "; ".join(filter(None, (row.notes, waste))),
    ]
