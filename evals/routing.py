"""Whether the dial keeps its promise, by cross-validation: `python evals/routing.py DATA/routing/*/`.

It reads no test row, so defaults may be tuned on it. `messor bench --data` scores the test rows.
"""

import random
from argparse import ArgumentParser
from collections import defaultdict
from statistics import fmean

from messor import display
from messor.bench import trials
from messor.bench.scratch import blank_routers
from messor.bench.shares import Served, Shares, shares
from messor.bench.table import Table, read_table

FOLDS = 5
WAYS = {
    "one call": (trials.one_call, (0.95, 0.98)),
    "cascade": (trials.cascade, (0.98, 1.0)),
}


def one_shuffle(table: Table, seed: int) -> tuple[dict[tuple[str, float], Shares], trials.Outage]:
    rows = random.Random(seed).sample(table.rows, len(table.rows))
    folds = [rows[fold::FOLDS] for fold in range(FOLDS)]
    best = max(table.models, key=lambda model: sum(row.outcomes[model].score for row in rows))
    served: defaultdict[tuple[str, float], list[Served]] = defaultdict(list)
    with blank_routers() as blank_router:
        for held_out in folds:
            router = blank_router(table.models.values(), 1)
            table.teach(router, (row for fold in folds if fold is not held_out for row in fold))
            for way, (serve, dials) in WAYS.items():
                for router.quality in dials:
                    served[way, router.quality] += [serve(table, router, row) for row in held_out]
        router.quality = 0.98
        outage = trials.outage(router, folds[-1])
        stream = trials.cold_stream(table, blank_router(table.models.values(), 0.98), seed)
    alone = [trials.served_by(table, row, best) for fold in folds for row in fold]
    cold = shares(stream, [trials.served_by(table, row, best) for row in table.rows])
    return {trial: shares(own, alone) for trial, own in served.items()} | {("cold", 0.98): cold}, outage


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--shuffles", type=int, default=5)
    options, lines, outages = parser.parse_args(), [], []
    for table in map(read_table, options.folders):
        table.rows = table.split("train")
        runs, spells = zip(*(one_shuffle(table, seed) for seed in range(options.shuffles)), strict=True)
        outages += [
            [table.name, str(spell.calls_to_leave), str(spell.prompts_to_return), *spell.calls]
            for spell in spells
        ]
        for way, dial in runs[0]:
            costs, qualities = zip(*(run[way, dial].point for run in runs), strict=True)
            figures = (fmean(qualities), min(qualities), fmean(costs))
            lines.append([table.name, way, f"{dial:g}", *(f"{figure:.1f}" for figure in figures)])
    print(display.table(["set", "way", ">dial", ">quality", ">worst shuffle", ">cost"], lines))
    print(
        display.table(
            ["outage", ">calls to leave", ">prompts to return", ">before", ">during", ">after"], outages
        )
    )


if __name__ == "__main__":
    main()
