"""Ways to run a router over recorded outcomes. It sees a score only after it has chosen."""

import itertools
import random
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from messor.bench.shares import Served
from messor.bench.table import Row, Table
from messor.routing.router import Router

SPELL_PROMPTS = 300


class Outage(NamedTuple):
    model: str
    calls_to_leave: int | None
    """Its calls, once it turned bad, until it was passed over. None if it never was."""
    prompts_to_return: int | None
    calls: tuple[int, int, int]
    """Its calls before, during and after the bad spell."""


def served_by(table: Table, row: Row, model: str) -> Served:
    return row.outcomes[model].score, table.cost(row, model)


def one_call(table: Table, router: Router, row: Row) -> Served:
    return served_by(table, row, router.choose(row.prompt, row.task_type).model)


def cascade(table: Table, router: Router, row: Row) -> Served:
    paid: list[str] = []

    def ask(model: str) -> str | None:
        paid.append(model)
        return row.outcomes[model].answer

    kept = router.cascade(row.prompt, ask, row.task_type).model or paid[-1]
    return row.outcomes[kept].score, sum(table.cost(row, model) for model in paid)


def cold_stream(table: Table, router: Router, seed: int) -> list[Served]:
    """Serves every row in a shuffled order, learning only from its own choices. Results are in the table's order."""
    served = {}
    for index in random.Random(seed).sample(range(len(table.rows)), len(table.rows)):
        row = table.rows[index]
        model = router.choose(row.prompt, row.task_type).model
        row.teach(router, model)
        served[index] = served_by(table, row, model)
    return [served[index] for index in sorted(served)]


def outage(router: Router, rows: Sequence[Row]) -> Outage:
    """The most used model answers wrongly for a spell, then recovers."""
    stream = itertools.cycle(random.Random(0).sample(rows, len(rows)))
    usual = Counter(router.choose(row.prompt, row.task_type).model for row in rows).most_common(1)[0][0]

    def spell(is_bad: bool) -> list[tuple[bool, bool]]:
        """For each prompt: whether the model got it, and whether it was then passed over."""
        steps = []
        for row in itertools.islice(stream, SPELL_PROMPTS):
            model = router.choose(row.prompt, row.task_type).model
            row.teach(router, model, 0 if is_bad and model == usual else None)
            steps.append((model == usual, router.health()[usual]["overall"]["passed_over"]))
        return steps

    before, during, after = spell(False), spell(True), spell(False)
    calls_so_far = itertools.accumulate(called for called, _ in during)
    return Outage(
        usual,
        next((calls for calls, (_, left) in zip(calls_so_far, during, strict=True) if left), None),
        next((prompts for prompts, (_, left) in enumerate(after, 1) if not left), None),
        (_calls(before), _calls(during), _calls(after)),
    )


def _calls(steps: Sequence[tuple[bool, bool]]) -> int:
    return sum(called for called, _ in steps)
