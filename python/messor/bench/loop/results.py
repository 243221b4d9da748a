"""Sums the runs of each arm."""

from collections import Counter
from typing import Any, NamedTuple

from msgspec import Struct, to_builtins

from messor.bench.result import Result, Section, percent
from messor.display import counted
from messor.money import NANOS_PER_USD, dollars

_COST_HEADINGS = [
    "arm",
    ">solved",
    ">cost",
    ">of all tools",
    ">without caching",
    ">input",
    ">cached",
    ">output",
]
_WORK_HEADINGS = ["arm", ">planner requests", ">tool calls", ">fallbacks", ">routing", ">wall"]
_SIMULATED = (
    "Simulated: the planner is a script that never errs, and the bill follows the published cache rules. "
    "Give --base-url and --model to measure a real one."
)


class Setup(NamedTuple):
    model: str
    scripted: bool
    tools: int
    runs: int
    seed: int


class Outcome(Struct, frozen=True):
    """One run of a scenario. Dollars are None if the model has no price."""

    arm: str
    scenario: str
    failure: str | None
    planner_requests: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    usd: float | None
    uncached_usd: float | None
    tool_calls: int
    fallbacks: int
    routing_seconds: float
    wall_seconds: float


_MEASURES = Outcome.__struct_fields__[3:]


def summarise(setup: Setup, arms: list[str], outcomes: list[Outcome]) -> Result:
    """The other arms are compared with the first."""
    totals = {arm: _totals([outcome for outcome in outcomes if outcome.arm == arm]) for arm in arms}
    costs = [[arm, *_cost_cells(sums, totals[arms[0]]["usd"])] for arm, sums in totals.items()]
    work = [[arm, *_work_cells(sums)] for arm, sums in totals.items()]
    failures = Counter(f"{run.arm}, {run.scenario}: {run.failure}" for run in outcomes if run.failure)
    notes = [f"Failed {counted(count, 'time')}: {what}" for what, count in sorted(failures.items())]
    headline = {f"{arm}, solved %": percent(sums["solved"], sums["tasks"]) for arm, sums in totals.items()}
    headline |= {f"{arm}, $": sums["usd"] for arm, sums in totals.items() if sums["usd"] is not None}
    planner = f"a scripted planner billed as {setup.model}" if setup.scripted else setup.model
    return Result(
        "loop",
        f"Whole loop: {setup.tools} tools, {counted(setup.runs, 'run')} of each scenario, {planner}",
        headline,
        [Section("Dollars and tokens", _COST_HEADINGS, costs), Section("Work", _WORK_HEADINGS, work)],
        [*notes, _SIMULATED] if setup.scripted else notes,
        setup._asdict() | {"arms": totals, "outcomes": to_builtins(outcomes)},
    )


def _totals(outcomes: list[Outcome]) -> dict[str, Any]:
    """Failed runs count too: they were paid for."""
    columns = {name: [getattr(outcome, name) for outcome in outcomes] for name in _MEASURES}
    sums = {name: None if None in values else round(sum(values), 9) for name, values in columns.items()}
    return {"tasks": len(outcomes), "solved": sum(not outcome.failure for outcome in outcomes)} | sums


def _cost_cells(sums: dict[str, Any], baseline: float | None) -> list[str | int]:
    return [
        f"{sums['solved']}/{sums['tasks']}",
        _money(sums["usd"]),
        f"{sums['usd'] / baseline:.0%}" if baseline and sums["usd"] is not None else "-",
        _money(sums["uncached_usd"]),
        *(sums[f"{kind}_tokens"] for kind in ("input", "cached", "output")),
    ]


def _work_cells(sums: dict[str, Any]) -> list[str | int]:
    routing = f"{sums['routing_seconds'] * 1000:.1f} ms" if sums["routing_seconds"] else "-"
    return [
        sums["planner_requests"],
        sums["tool_calls"],
        sums["fallbacks"],
        routing,
        f"{sums['wall_seconds']:.2f} s",
    ]


def _money(usd: float | None) -> str:
    return "unpriced" if usd is None else dollars(round(usd * NANOS_PER_USD))
