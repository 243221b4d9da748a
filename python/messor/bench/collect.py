"""Builds a table of outcomes by asking every model of a pool. Unlike the benchmarks, this spends money."""

import importlib
import os
import runpy
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import json

from messor.bench.table import PRICES_FILE, ROWS_FILE, Outcome, Price, Row
from messor.errors import BudgetExceeded, InputError, MessorError
from messor.records import read_document, read_records
from messor.routing.drafts import Draft, final_answer
from messor.routing.models import Model
from messor.routing.router import Router
from messor.runs.scope import checked_score
from messor.sdk.run import run
from messor.sdk.wrap import wrap

Task = dict[str, Any]
Check = Callable[[Task, str], float]
Ask = Callable[[str], str]

APIS = {
    "openai": ("openai", "OpenAI"),
    "anthropic": ("anthropic", "Anthropic"),
    "gemini": ("google.genai", "Client"),
}
_POOL = "collect"


class Collected(NamedTuple):
    added: int
    left: int
    cost_usd: float


def matches_expected(task: Task, answer: str) -> float:
    expected = (
        task["expected"] if isinstance(task["expected"], str) else json.encode(task["expected"]).decode()
    )
    return _final(answer) == (_final(expected) or expected) or answer.strip() == expected.strip()


def load_check(reference: str) -> Check:
    path, _, name = reference.rpartition(":")
    try:
        check: Check | None = runpy.run_path(path).get(name) if path else None
    except Exception as error:
        raise InputError(f"the check in {path} could not be loaded: {error!r}") from error
    if not callable(check):
        raise InputError(f"--check must name a function as FILE.py:FUNCTION, and {reference!r} does not")
    return check


def read_tasks(path: str, needs_expected: bool) -> list[Task]:
    tasks = list(read_records(path, Task))
    for number, task in enumerate(tasks, 1):
        if not isinstance(task.get("prompt"), str) or not isinstance(task.get("task_type") or "", str):
            raise InputError(f'{path}, row {number}: "prompt" must be text, and so must any "task_type"')
        if not task["prompt"].strip():
            raise InputError(f'{path}, row {number}: "prompt" is empty')
        if needs_expected and task.get("expected") is None:
            raise InputError(f'{path}, row {number}: give it an "expected" answer, or pass --check')
    if not tasks:
        raise InputError(f"{path} holds no prompts")
    return list({task["prompt"]: task for task in tasks}.values())


def asker(model: Model, api: str, max_tokens: int) -> Ask:
    """A pool of one sends each call to the model's own server, with its own key."""
    module, name = APIS[api]
    try:
        sdk_client = getattr(importlib.import_module(module), name)
        client = sdk_client(api_key="unused") if model.base_url or model.api_key else sdk_client()
    except ImportError:
        raise InputError(f"--api {api} needs its SDK: pip install 'messor[{api}]'") from None
    except Exception as error:
        raise InputError(f"the {api} client could not be made: {error}") from error
    client, pool = wrap(client, router=Router([model], name=_POOL, remember=False)), f"messor/{_POOL}"

    def ask(prompt: str) -> str:
        if api == "gemini":
            config = {"max_output_tokens": max_tokens}
            return client.models.generate_content(model=pool, contents=prompt, config=config).text or ""
        request = {"model": pool, "messages": [{"role": "user", "content": prompt}]}
        if api == "anthropic":
            blocks = client.messages.create(**request, max_tokens=max_tokens).content
            return "".join(block.text for block in blocks if block.type == "text")
        reply = client.chat.completions.create(**request, max_completion_tokens=max_tokens)
        return reply.choices[0].message.content or ""

    return ask


def collect(
    tasks: list[Task],
    askers: dict[Model, Ask],
    check: Check,
    folder: Path,
    budget_usd: float,
    on_row: Callable[[Row], None],
) -> Collected:
    """Adds a row for each prompt that the table lacks, until the budget runs out."""
    prices = {model.name: Price(model.input_usd or 0, model.output_usd or 0) for model in askers}
    prices_path, rows_path = folder / PRICES_FILE, folder / ROWS_FILE
    if prices_path.exists() and read_document(str(prices_path), dict[str, Price]).keys() != prices.keys():
        raise InputError(f"{folder} holds a table of other models: choose another --out")
    done = {row.prompt for row in read_records(str(rows_path), Row)} if rows_path.exists() else set()
    waiting, added = [task for task in tasks if task["prompt"] not in done], 0
    with run(f"collect-{os.urandom(4).hex()}", budget_usd=budget_usd) as whole:
        folder.mkdir(parents=True, exist_ok=True)
        prices_path.write_bytes(json.format(json.encode(prices)))
        for task in waiting:
            try:
                outcomes = {model.name: _outcome(task, model, ask, check) for model, ask in askers.items()}
            except BudgetExceeded:
                break
            is_test = zlib.crc32(task["prompt"].encode()) >> 16 & 1
            row = Row(task["prompt"], "test" if is_test else "train", outcomes, task.get("task_type"))
            with rows_path.open("ab") as file:
                file.write(json.encode(row) + b"\n")
            added += 1
            on_row(row)
    return Collected(added, len(waiting) - added, whole.receipt().cost_usd)


def _outcome(task: Task, model: Model, ask: Ask, check: Check) -> Outcome:
    with run("ask") as call:
        try:
            answer = ask(task["prompt"])
        except MessorError:
            raise
        except Exception as error:
            # An outage is not a wrong answer, so it must not become a score.
            raise MessorError(f"{model.name} gave no answer ({error}); run this again to go on") from error
    try:
        score = checked_score(check(task, answer))
    except Exception as error:
        raise InputError(f"the check went wrong on {model.name}'s answer: {error!r}") from error
    receipt = call.receipt()
    return Outcome(score, receipt.input_tokens, receipt.output_tokens, _final(answer))


def _final(answer: str) -> str | None:
    return (final_answer(Draft(answer)) or b"").decode() or None
