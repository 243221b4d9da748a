"""What a set of calls cost, against what they would have cost without Messor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Unpack

from messor.display import counted, printable, table
from messor.money import dollars, to_usd
from messor.spend import ledger
from messor.spend.ledger import Totals
from messor.state import Store

MAX_TABLE_ROWS = 40
_MAX_WASTE_LINES = 5


@dataclass(frozen=True, repr=False)
class Receipt:
    """Prints as a table. Calls to a model with no price are counted in `unpriced` and in no sum."""

    name: str
    total: Totals
    groups: list[Totals]
    waste: list[Totals]
    by: ledger.Dimension = "model"

    @classmethod
    def read(
        cls, store: Store, name: str, by: ledger.Dimension = "model", **only: Unpack[ledger.Filter]
    ) -> Receipt:
        whole, groups, waste = ledger.totals(store, "all", by, "waste", **only)
        return cls(name, whole[0] if whole else Totals(), groups, waste, by)

    @property
    def calls(self) -> int:
        """Cache hits and failed calls count; refused ones do not."""
        return self.total.calls

    @property
    def cache_hits(self) -> int:
        return self.total.cache_hits

    @property
    def refused(self) -> int:
        return self.total.refused

    @property
    def unpriced(self) -> int:
        return self.total.unpriced

    @property
    def estimated(self) -> int:
        return self.total.estimated

    @property
    def input_tokens(self) -> int:
        """As billed, cache reads and writes included."""
        return self.total.usage.prompt

    @property
    def output_tokens(self) -> int:
        return self.total.usage.output

    @property
    def cost_usd(self) -> float:
        return to_usd(self.total.cost)

    @property
    def baseline_usd(self) -> float:
        return to_usd(self.total.baseline)

    @property
    def saved_usd(self) -> float:
        """Negative if Messor made the calls dearer."""
        return to_usd(self.total.baseline - self.total.cost)

    def to_dict(self) -> dict[str, object]:
        waste = [
            {"cause": item.name, "calls": item.calls, "cost_usd": to_usd(item.waste)} for item in self.waste
        ]
        groups = [{self.by: group.name} | figures(group) for group in self.groups]
        return {"name": self.name, **figures(self.total), "by": self.by, "groups": groups, "waste": waste}

    def summary(self) -> list[str]:
        total = self.total
        is_priced = not has_no_price(total)
        lines = [_spending(total) if is_priced else "The cost is unknown."]
        if total.judged:
            solved = f"Solved {total.solved:,} of {counted(total.judged, 'run')} with an outcome"
            if total.solved and is_priced:
                solved += f", at {dollars(total.cost // total.solved)} for each one solved"
            lines.append(f"{solved}.")
        remarks = {
            "unpriced, and in no sum: set a price in messor.toml": total.unpriced,
            "estimated": total.estimated,
            "failed": total.failed,
            "refused": total.refused,
        }
        lines += [f"{counted(count, 'call')} {remark}." for remark, count in remarks.items() if count]
        for item in self.waste[:_MAX_WASTE_LINES]:
            lines.append(
                f"Waste: {item.name}; this cost about {dollars(item.waste)} over {counted(item.calls, 'call')}."
            )
        return lines

    def __str__(self) -> str:
        if not (self.calls or self.refused or self.total.cost or self.total.judged):
            return f"{printable(self.name)}\nNo call was metered: use the client that messor.wrap returns."
        shown = self.groups[-MAX_TABLE_ROWS:] if self.by == "day" else self.groups[:MAX_TABLE_ROWS]
        rows = [cells(group) for group in shown]
        if len(self.groups) != 1:
            rows.append(cells(self.total, f"all {len(self.groups):,}"))
        return "\n".join([printable(self.name), table([self.by, *HEADINGS], rows), *self.summary()])

    __repr__ = __str__


def _spending(total: Totals) -> str:
    saved = total.baseline - total.cost
    share = f" ({abs(saved) / total.baseline:.1%})" if total.baseline else ""
    change = f"{'Lost' if saved < 0 else 'Saved'} {dollars(abs(saved))}{share}"
    return f"Spent {dollars(total.cost)}. {change} against {dollars(total.baseline)} without Messor."


HEADINGS = [">calls", ">hits", ">input", ">cached", ">output", ">cost", ">without Messor", ">saved"]


def label(group: Totals) -> str:
    return group.name or "(none)"


def has_no_price(totals: Totals) -> bool:
    """Sums of 0 would then pass unpriced calls off as free."""
    return bool(totals.unpriced) and not totals.baseline


def cells(totals: Totals, name: str | None = None) -> list[object]:
    usage = totals.usage
    money = [dollars(nanos) for nanos in (totals.cost, totals.baseline, totals.baseline - totals.cost)]
    if has_no_price(totals):
        money = ["unknown"] * 3
    cached = f"{usage.cache_read / usage.prompt:.0%}" if usage.prompt else ""
    return [
        name or label(totals),
        totals.calls,
        totals.cache_hits,
        usage.prompt,
        cached,
        usage.output,
        *money,
    ]


def figures(totals: Totals) -> dict[str, object]:
    usage, is_unknown = totals.usage, has_no_price(totals)
    return {
        "calls": totals.calls,
        "cache_hits": totals.cache_hits,
        "failed": totals.failed,
        "refused": totals.refused,
        "unpriced": totals.unpriced,
        "estimated": totals.estimated,
        "input_tokens": usage.prompt,
        "cache_read_tokens": usage.cache_read,
        "cache_write_tokens": usage.cache_write + usage.cache_write_long,
        "output_tokens": usage.output,
        "reasoning_tokens": usage.reasoning,
        "cost_usd": None if is_unknown else to_usd(totals.cost),
        "baseline_usd": None if is_unknown else to_usd(totals.baseline),
        "saved_usd": None if is_unknown else to_usd(totals.baseline - totals.cost),
        "waste_usd": to_usd(totals.waste),
        "latency_seconds": totals.latency_us / 1e6,
        "runs_judged": totals.judged,
        "runs_solved": totals.solved,
    }
