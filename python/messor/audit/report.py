"""An audit as data, as text and as a page."""

from collections.abc import Iterable, Sequence
from typing import Any

from messor.audit import waste
from messor.audit.spend import Spend
from messor.display import counted, printable, table
from messor.money import NANOS_PER_USD, dollars, to_usd

Json = dict[str, Any]

_TOKENS = ("input_tokens", "cache_write_tokens", "cache_read_tokens", "output_tokens")
_SPEND_HEADINGS = (">calls", ">input", ">cache write", ">cache read", ">output", ">cost")
_WASTE_HEADINGS = ("waste", ">cases", ">estimate", ">share", "what to do")
_NO_WASTE = "No waste was found."


def as_data(spend: Spend, groupings: Iterable[str], top: int) -> Json:
    findings, reading = waste.ranked(spend), spend.reading
    return {
        "total": spend.total.to_dict(),
        "by": {
            grouping: [{"name": name} | tally.to_dict() for name, tally in spend.by(grouping).items()]
            for grouping in groupings
        },
        "waste_usd": to_usd(sum(finding.cost for finding in findings)),
        "waste": waste.by_kind(findings),
        "findings": [waste.described(finding, spend) for finding in findings[:top]],
        "unpriced_models": spend.unpriced_models,
        **reading,
        "unreadable": [{"file": spend.files[file], "cause": cause} for file, cause in reading["unreadable"]],
        "notes": _notes(spend),
    }


def as_text(audit: Json, top: int) -> str:
    parts = [_headline(audit)]
    parts += [
        table((by, *_SPEND_HEADINGS), _spend_rows(by, groups, top)) for by, groups in audit["by"].items()
    ]
    parts.append(table(_WASTE_HEADINGS, _waste_rows(audit)) if audit["waste"] else _NO_WASTE)
    for rank, finding in enumerate(audit["findings"], 1):
        lines = (f"{rank}. {_summary(finding)}", _evidence(finding), _place(finding))
        parts.append("\n   ".join(map(printable, lines)))
    return "\n\n".join([*parts, "\n".join(map(printable, audit["notes"]))])


def as_page(audit: Json, top: int) -> str:
    from messor.proof.page import bar_chart, element, html_table, page

    def chart(title: str, groups: Sequence[Json], label: str) -> list[str]:
        bars = [(group[label], group["cost_usd"] or 0, 0, _cost(group)) for group in groups]
        return [element("h2", title), bar_chart(title, bars)]

    parts = [element("p", text) for text in (_headline(audit), *audit["notes"])]
    if audit["waste"]:
        parts += [
            *chart("Estimated waste", audit["waste"], "title"),
            html_table(_WASTE_HEADINGS, _waste_rows(audit)),
        ]
        rows = [(_summary(finding), _evidence(finding), _place(finding)) for finding in audit["findings"]]
        parts.append(html_table(("finding", "evidence", "where"), rows))
    else:
        parts.append(element("p", _NO_WASTE))
    for by, groups in audit["by"].items():
        parts += chart(f"Spend by {by}", _shown(by, groups, top), "name")
        parts.append(html_table((by, *_SPEND_HEADINGS), _spend_rows(by, groups, top)))
    return page("Messor audit", parts)


def _headline(audit: Json) -> str:
    return (
        f"{counted(audit['total']['calls'], 'call')} in {counted(audit['files'], 'log')}:"
        f" {_cost(audit['total'])} at API prices, of which about {_dollars(audit['waste_usd'])} is waste."
    )


def _shown(by: str, groups: Sequence[Json], top: int) -> Sequence[Json]:
    return groups[-top:] if by == "day" else groups[:top]


def _spend_rows(by: str, groups: Sequence[Json], top: int) -> list[Sequence[object]]:
    rows: list[Sequence[object]] = [
        (group["name"], group["calls"], *(group[name] for name in _TOKENS), _cost(group))
        for group in _shown(by, groups, top)
    ]
    if len(groups) > top:
        rows.insert(
            0 if by == "day" else top, (f"({len(groups) - top:,} more)", *[""] * len(_SPEND_HEADINGS))
        )
    return rows


def _waste_rows(audit: Json) -> list[Sequence[object]]:
    spent = audit["total"]["cost_usd"]
    return [
        (kind["title"], kind["cases"], _cost(kind), f"{kind['cost_usd'] / spent:.1%}", kind["advice"])
        for kind in audit["waste"]
    ]


def _summary(finding: Json) -> str:
    return f"About {_cost(finding)}. {finding['title']}, {counted(finding['cases'], 'case')}, in {finding['conversation']}"


def _evidence(finding: Json) -> str:
    return f"{'Largest' if finding['cases'] > 1 else 'Evidence'}: {finding['evidence']}."


def _place(finding: Json) -> str:
    return f"{finding['file']} at {finding['at']}" if finding["at"] else str(finding["file"])


def _cost(group: Json) -> str:
    if group["cost_usd"] is None:
        return "unpriced"
    return _dollars(group["cost_usd"]) + (" + unpriced" if group.get("unpriced_calls") else "")


def _dollars(usd: float) -> str:
    """Cents are enough, unless they would hide the amount."""
    return dollars(round((round(usd, 2) if usd >= 0.01 else usd) * NANOS_PER_USD))


def _notes(spend: Spend) -> list[str]:
    reading = spend.reading
    notes = [
        "Dollars are API-equivalent, at today's list prices: a subscription is not billed by the token. Waste is an estimate."
    ]
    if spend.unpriced_models:
        notes.append(
            f"No price is known for {', '.join(spend.unpriced_models)} ({counted(spend.total.unpriced_calls, 'call')})."
            ' Set input_usd and output_usd under [models."NAME"] in messor.toml.'
        )
    if calls := spend.summary["partial_output_calls"]:
        notes.append(
            f"Output is a lower bound: for {counted(calls, 'call')} the log seems to hold only the count at the stream's start."
        )
    if calls := spend.summary["estimated_calls"]:
        notes.append(
            f"No usage was recorded for {counted(calls, 'call')}, so tokens are estimated from the text, with none cached."
        )
    if reading["torn_lines"] or reading["unknown_lines"]:
        notes.append(
            f"Skipped {counted(reading['torn_lines'], 'torn line')} and {counted(reading['unknown_lines'], 'unknown line')}."
        )
    return notes + [
        f"{spend.files[file]} was not read to its end: {cause}" for file, cause in reading["unreadable"]
    ]
