from argparse import Namespace
from pathlib import Path

from messor.bench import collect
from messor.bench.table import Row
from messor.cli.parser import progress, show
from messor.display import counted, printable
from messor.errors import InputError
from messor.money import dollars, to_nanos
from messor.routing.router import Router


def run(options: Namespace, router: Router) -> None:
    if None in (options.file, options.out, options.budget_usd):
        raise InputError("collect needs a FILE of prompts, --out DIR and --budget-usd")
    to_nanos(options.budget_usd, "--budget-usd")
    tasks = collect.read_tasks(options.file, needs_expected=not options.check)
    check = collect.load_check(options.check) if options.check else collect.matches_expected
    askers = {model: collect.asker(model, options.api, options.max_tokens) for model in router.models}
    with progress("Collecting", len(tasks)) as advance:

        def on_row(row: Row) -> None:
            for model in row.outcomes if options.teach else ():
                row.teach(router, model)
            advance()

        result = collect.collect(tasks, askers, check, Path(options.out), options.budget_usd, on_row)
    text = f"Added {counted(result.added, 'row')} to {printable(options.out)} for {dollars(to_nanos(result.cost_usd, 'cost'))}."
    text += (
        f" The budget ran out with {counted(result.left, 'prompt')} left: run this again to go on."
        * bool(result.left)
    )
    show(options, result._asdict(), f"{text}\nScore the table with `messor bench --data DIR`.")
