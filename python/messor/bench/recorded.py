"""Scores the router's quality and cost on a table of recorded outcomes."""

from collections.abc import Callable
from statistics import fmean

from messor.bench import trials
from messor.bench.chart import Chart, Point
from messor.bench.result import Result, Section
from messor.bench.scratch import blank_routers
from messor.bench.shares import Shares, cost_of_mix, random_mix, shares
from messor.bench.table import Table
from messor.errors import InputError

_DIAL = (0.85, 0.9, 0.95, 0.97, 0.98, 0.99, 1.0)
_COLD_STREAMS = 5
_FEW_ROWS = 200


def measure(table: Table, quality: float, advance: Callable[[], None] = lambda: None) -> Result:
    train, test = table.split("train"), table.split("test")
    if not train or len(test) < 2:
        raise InputError(
            f"{table.name} needs a train row and two test rows, and has {len(train)} and {len(test)}"
        )
    alone = {model: [trials.served_by(table, row, model) for row in test] for model in table.models}
    ways = {"one call": trials.one_call}
    # Agreement needs answers, two models to compare and a third to escalate to.
    if len(table.models) > 2 and any(outcome.answer for row in test for outcome in row.outcomes.values()):
        ways["cascade"] = trials.cascade
    curves: dict[str, dict[float, Shares]] = {way: {} for way in ways}
    with blank_routers() as blank_router:
        router = blank_router(table.models.values(), quality)
        best = _best_model(table)
        table.teach(router, train)
        for dial in sorted({*_DIAL, quality}):
            router.quality = dial
            for way, serve in ways.items():
                curves[way][dial] = shares([serve(table, router, row) for row in test], alone[best])
            advance()
        router.quality = quality
        outage = trials.outage(router, test)
        streams = []
        for seed in range(_COLD_STREAMS):
            streams.append(trials.cold_stream(table, blank_router(table.models.values(), quality), seed))
            advance()

    best_on_all = [trials.served_by(table, row, best) for row in table.rows]
    cold = [shares(stream, best_on_all) for stream in streams]
    singles = {model: shares(served, alone[best]) for model, served in alone.items()}
    mix = random_mix([single.point for single in singles.values()])
    headline = {
        "quality_percent": curves["one call"][quality].quality.percent,
        "cost_percent": curves["one call"][quality].cost.percent,
        "cold_quality_percent": round(fmean(stream.quality.percent for stream in cold), 2),
        "cold_cost_percent": round(fmean(stream.cost.percent for stream in cold), 2),
    }
    if "cascade" in curves:
        headline["cascade_cost_percent"], headline["cascade_quality_percent"] = curves["cascade"][1].point
    sections = [
        _section("Each model alone", "model", singles),
        *(_curve(way, curve, mix) for way, curve in curves.items()),
        _section(
            f"From cold at {quality:g}, over all {len(table.rows):,} rows, seeing only its own outcomes",
            "shuffle",
            {str(seed): stream for seed, stream in enumerate(cold, 1)},
        ),
        _outage(outage),
    ]
    notes = [
        f"Learned from {len(train):,} train rows and scored on {len(test):,} test rows. No model was called.",
        f"Quality and cost are in % of {best}'s, the best model on the test rows, with 95% intervals.",
        "A random mix is the cheapest blend of two models with the same quality, chosen with hindsight.",
    ]
    notes += ["With so few test rows, the intervals are rough."] if len(test) < _FEW_ROWS else []
    chart = Chart(
        {"random mix": mix} | {way: [at.point for at in curve.values()] for way, curve in curves.items()}
    )
    details = {
        "quality": quality,
        "best_model": best,
        "curves": {
            way: [{"dial": dial} | _figures(at) for dial, at in curve.items()]
            for way, curve in curves.items()
        },
        "cold": list(map(_figures, cold)),
        "outage": outage._asdict(),
    }
    return Result(
        "data", f"Routing on the recorded outcomes of {table.name}", headline, sections, notes, details, chart
    )


def _best_model(table: Table) -> str:
    test = table.split("test")
    totals = {
        model: (sum(row.outcomes[model].score for row in test), -sum(table.cost(row, model) for row in test))
        for model in table.models
    }
    best = max(totals, key=totals.__getitem__)
    if not all(totals[best]):
        why = (
            "costs nothing, so there is nothing to save" if totals[best][0] else "scores 0 on every test row"
        )
        raise InputError(f"the best model of {table.name}, {best!r}, {why}")
    return best


def _figures(at: Shares) -> dict[str, object]:
    return {"quality": at.quality._asdict(), "cost": at.cost._asdict()}


def _section(caption: str, heading: str, lines: dict[str, Shares]) -> Section:
    rows: list[list[str | int]] = [[name, str(at.quality), str(at.cost)] for name, at in lines.items()]
    return Section(caption, [heading, ">quality", ">cost"], rows)


def _curve(way: str, curve: dict[float, Shares], mix: list[Point]) -> Section:
    section = _section(f"The router: {way}", "dial", {f"{dial:g}": at for dial, at in curve.items()})
    section.headings.append(">random mix")
    for row, at in zip(section.rows, curve.values(), strict=True):
        cost = cost_of_mix(mix, at.quality.percent)
        row.append("out of reach" if cost is None else f"{cost:.1f}")
    return section


def _outage(outage: trials.Outage) -> Section:
    delays = [
        "never" if count is None else count for count in (outage.calls_to_leave, outage.prompts_to_return)
    ]
    return Section(
        f"Simulated: {outage.model} answers wrongly for {trials.SPELL_PROMPTS} prompts, then recovers",
        [">calls to leave", ">prompts to return", ">calls before", ">during", ">after"],
        [[*delays, *outage.calls]],
    )
