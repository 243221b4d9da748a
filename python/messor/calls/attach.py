"""The trail step: adds the best trail to a tool result that holds a known error."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import Struct, json, structs

from messor import _core
from messor.bounded import Recent
from messor.calls.call import Call, Priced
from messor.calls.engine import Card, Engine
from messor.calls.memory import Memory
from messor.calls.steps import Answer, Compute, Steps
from messor.errors import InputError, StoreError
from messor.routing.drafts import decoded
from messor.spend.usage import Usage
from messor.trails.found import Found
from messor.trails.steps import step_of
from messor.trails.trails import Trails

# Each conversation's last request, whichever client sent it. A draft needs the whole history, and a
# service may never be told how its runs ended, so lessons do not hold it themselves.
_HISTORIES: Recent[int, _core.Request] = Recent(256)
# A trail server that is down would otherwise cost each call its timeout.
_REST_SECONDS = 30
_FENCED = re.compile(r"```\w*\n(.*?)```", re.DOTALL)


class _Attached(Struct, array_like=True):
    exchange: int
    trail_id: str
    text: str


class Attach:
    def __init__(self, engine: Engine, trails: Trails, send: Callable[[Call], Steps[Answer]]) -> None:
        self._engine, self._trails, self._send = engine, trails, send
        self.variant = "trails"
        self._memory = Memory(engine.store, self.variant)
        self._rests_until = 0.0

    def answer(self, call: Call) -> Steps[Answer]:
        turns = self._memory.begin(call)
        if len(turns) == 1:
            return (yield from self._send(call))
        # What a conversation was sent once is sent again word for word, whatever has become of the trail since.
        # The latest results are always looked up: a rerun repeats them, and may find what the last run did not.
        earlier_keys = [] if call.options.previous_id else self._memory.earlier_keys(call, turns)
        attached = self._memory.recall(earlier_keys, list[_Attached], call.at) or []
        for exchange, output in call.request.latest_results():
            found: Found | None = yield Compute(partial(self._best, output))
            if (
                found
                and all(earlier.trail_id != found.id for earlier in attached)
                and (text := found.for_model())
            ):
                attached.append(_Attached(exchange, found.id, f"\n\n{text}"))
                call.notes.append(f"attached trail {found.id} to a tool's error")
        self._memory.keep(self._memory.own_keys(call, turns), attached, call.at)
        self._await_outcome(call, attached)
        answer = yield from self._send(self._with_trails(call, attached) if attached else call)
        self._memory.keep_for_answer(call, turns, attached, answer)
        return answer

    def _with_trails(self, call: Call, attached: list[_Attached]) -> Call:
        sent = call.with_body(
            call.request.append_to_results([(item.exchange, item.text) for item in attached])
        )
        card = self._engine.card(call.api, call.origin, call.options.model, call.at)
        sent.add_rebase(partial(_without_trails, card, call.request.prompt_bytes / sent.request.prompt_bytes))
        return sent

    def _best(self, output: str) -> Found | None:
        if time.monotonic() < self._rests_until:
            return None
        try:
            found = self._trails.search(_as_log(output), is_error=False)
        except (StoreError, InputError) as error:
            self._rests_until = time.monotonic() + _REST_SECONDS
            self._engine.store.note_fault(StoreError(error), "calls go on without trails")
            return None
        return next((trail for trail in found if trail.risk != "high"), None)

    def _await_outcome(self, call: Call, attached: list[_Attached]) -> None:
        if not call.scope.visits:
            return
        conversation = hash(("trails", call.scope.visit_ids, call.request.task_text()))
        _HISTORIES[conversation] = call.request
        call.scope.await_outcome(partial(self._draft, conversation), once=conversation)
        for item in attached:
            call.scope.await_outcome(partial(self._report, item.trail_id), once=item.trail_id)

    def _report(self, trail_id: str, score: float) -> None:
        # The trail may have been withdrawn since.
        with suppress(InputError):
            self._trails.report(trail_id, score >= 0.5)

    def _draft(self, conversation: int, score: float) -> None:
        if (request := _HISTORIES.pop(conversation, None)) is None:
            return
        steps = (
            step_of(_arguments(json.decode(call)), _as_log(output)) for call, output in request.exchanges()
        )
        self._trails.draft(step for step in steps if step)


def _as_log(output: str) -> str:
    """A result that is a JSON object has the log in its fields, with its line breaks escaped."""
    fields = decoded(output) if output.startswith("{") else None
    return (
        "\n".join(value if isinstance(value, str) else f"{name}: {value}" for name, value in fields.items())
        if isinstance(fields, dict)
        else output
    )


def _arguments(call: Any) -> dict[str, Any]:
    if isinstance(call, str) or "text" in call:
        commands = _FENCED.findall(call if isinstance(call, str) else str(call["text"]))
        return {"command": commands[-1]} if commands else {}
    inner = call.get("function") or call.get("functionCall") or call
    arguments = inner.get("arguments") or inner.get("input") or inner.get("args")
    arguments = decoded(arguments) if isinstance(arguments, str) else arguments
    return arguments if isinstance(arguments, dict) else {}


def _without_trails(card: Card, share: float, usage: Usage, cost: int | None) -> Priced:
    """A trail's tokens are a cost of Messor's. The turns that it may save are not claimed."""
    prompt_cost = card.listing.cost(
        structs.replace(usage, output=0, audio_output=0, image_output=0, searches=0)
    )
    return usage, None if cost is None or prompt_cost is None else cost - round(prompt_cost * (1 - share))
