"""A table of recorded outcomes: every model of a pool, on every prompt."""

import os
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct

from messor.errors import InputError
from messor.records import read_document, read_records
from messor.routing.models import Model
from messor.routing.router import Router

PRICES_FILE, ROWS_FILE = "models.json", "rows.jsonl"
# Every model answered every prompt, whatever the price list says of its context today.
_ANY_CONTEXT_TOKENS = 2**31

Tokens = Annotated[int, Meta(ge=0, le=2**31)]


class Price(Struct):
    input_usd_per_mtok: float
    output_usd_per_mtok: float


class Outcome(Struct):
    score: Annotated[float, Meta(ge=0, le=1)]
    input_tokens: Tokens
    output_tokens: Tokens
    answer: str | None = None


class Row(Struct):
    prompt: str
    split: Literal["train", "test"]
    outcomes: dict[str, Outcome]
    task_type: str | None = None

    def teach(self, router: Router, model: str, score: float | None = None) -> None:
        """Tells the router how one model did. A `score` stands in for the recorded one."""
        outcome = self.outcomes[model]
        router.observe(
            self.prompt,
            model,
            outcome.score if score is None else score,
            outcome.input_tokens,
            outcome.output_tokens,
            self.task_type,
            answer=outcome.answer,
        )


class Table(Struct):
    name: str
    models: dict[str, Model]
    rows: list[Row]

    def split(self, name: str) -> list[Row]:
        return [row for row in self.rows if row.split == name]

    def teach(self, router: Router, rows: Iterable[Row]) -> None:
        for row in rows:
            for model in self.models:
                row.teach(router, model)

    def cost(self, row: Row, model: str) -> int:
        return self.models[model].cost(row.outcomes[model].input_tokens, row.outcomes[model].output_tokens)


def read_table(folder: str) -> Table:
    models = {
        name: Model(
            name, price.input_usd_per_mtok, price.output_usd_per_mtok, context_tokens=_ANY_CONTEXT_TOKENS
        )
        for name, price in read_document(os.path.join(folder, PRICES_FILE), dict[str, Price]).items()
    }
    path = os.path.join(folder, ROWS_FILE)
    path += ".gz" if os.path.exists(f"{path}.gz") and not os.path.exists(path) else ""
    rows = list(read_records(path, Row))
    for number, row in enumerate(rows, 1):
        if missing := models.keys() - row.outcomes.keys():
            raise InputError(f"{path}, row {number}: there is no outcome for {min(missing)!r}")
    return Table(os.path.basename(os.path.abspath(folder)), models, rows)
