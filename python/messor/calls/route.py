"""The route step: sends a call for `messor/POOL` to the pool's models."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from messor.calls.call import Call
from messor.calls.engine import Engine
from messor.calls.memory import Memory
from messor.calls.meter import Metered
from messor.calls.steps import Answer, Steps
from messor.calls.trip import Trip
from messor.calls.waiting import pauses
from messor.errors import BudgetExceeded
from messor.routing.choice import Choice
from messor.routing.learner import MAX_TOKENS
from messor.routing.router import Router

MAX_ATTEMPTS = 4
_MAX_SLOT_WAIT_SECONDS = 600
_OUTAGE_STATUSES = (0, 401, 402, 403, 404, 408, 429)


class Route:
    def __init__(self, engine: Engine, router: Router, send: Callable[[Call], Steps[Answer]]) -> None:
        self._engine, self._router, self._learner, self._send = engine, router, router.learner, send
        self._memory = Memory(engine.store, "model")
        pool, cascade = router.learner.pool, router.learner.cascade
        check = getattr(cascade.check, "__qualname__", "")
        self._setup = f"{pool.settings} {cascade.method} {cascade.fallback} {check}"
        engine.add_models(pool.settings, pool.arguments)
        router.learner.prepare()

    @property
    def variant(self) -> str:
        """The quality dial may be turned at any time."""
        return f"{self._setup} {self._router.quality}"

    def answer(self, call: Call) -> Steps[Answer]:
        turns = self._memory.begin(call)
        trip, pool = Trip(self._engine, self._router, call, turns), self._learner.pool
        has_reasoning = call.request.has_reasoning()
        name = self._memory.recall(self._memory.earlier_keys(call, turns), str, call.at)
        if name is None and has_reasoning:
            answers = (call.body[start:end] for start, end in call.request.answers())
            keys = [*self._memory.signature_keys(call, answers), self._memory.task_key(call)]
            name = self._memory.recall(keys, str, call.at)
        previous = pool.index_of(name) if name in pool.names else None
        if has_reasoning or call.options.hidden_input:
            dearest = max(range(len(pool.models)), key=lambda index: pool.models[index].output_usd or 0)
            trip.best = dearest if previous is None else previous
            answer = yield from self._try(
                trip, trip.best, "kept on the model whose reasoning the conversation holds"
            )
        elif self._learner.cascade.method and previous is None and not call.options.streamed:
            answer = yield from self._cascade(trip)
        else:
            answer = yield from self._choose(trip, previous)
        self._memory.keep_for_answer(call, turns, answer.model, answer)
        # Writes are much of a routed call's time, so the task's key gets one only for a new choice.
        is_new = not has_reasoning and answer.model != name
        answer.when_metered(partial(self._remember, trip, answer.model, answer.reply.body, is_new))
        answer.when_metered(partial(self._await_outcome, trip, answer.model))
        return answer

    def _choose(self, trip: Trip, previous: int | None) -> Steps[Answer]:
        learner, excluded = self._learner, list[int]()
        current = None if previous is None else (previous, trip.cache_discount(previous))
        first: Answer | BudgetExceeded | None = None
        while len(excluded) < MAX_ATTEMPTS and (
            made := learner.decide(trip.features, trip.need, excluded, current)
        ):
            trip.best = made.best
            try:
                answer = yield from self._try(trip, made.model, Choice(self._router, made).reason)
            except BudgetExceeded as refusal:
                first = first or refusal
            else:
                # An open stream has reached the caller, so it is never swapped for another.
                if answer.tap or (answer.metered and answer.metered.row.status == "ok"):
                    return answer
                first = first or answer
            excluded.append(made.model)
        if isinstance(first, BudgetExceeded):
            raise first
        return first or learner.refuse(trip.features, trip.need)

    def _cascade(self, trip: Trip) -> Steps[Answer]:
        learner = self._learner
        climb = learner.climb(trip.features, trip.need, trip.content.expected(trip.call.request))
        trip.best, why = climb.best, f"the first rung of a cascade over {', '.join(climb.ladder)}"
        kept: Answer | None = None
        while model := climb.next_model:
            try:
                answer = yield from self._try(trip, learner.pool.index_of(model), why)
            except BudgetExceeded:
                if kept is None or kept.reply.status != 200:
                    raise
                break
            draft = trip.content.draft(answer.reply.body or b"") if answer.reply.status == 200 else None
            accepted = climb.accepts(draft and replace(draft, model=model))
            kept = answer if draft or kept is None else kept
            if answer.metered and not accepted:
                answer.metered.body = None
            if draft and climb.check and answer.metered:
                learner.learn(trip.features, trip.task, model, climb.confidence, _tokens(answer.metered))
            if accepted:
                break
            why = f"escalated, as {model} " + (
                f"had a confidence of {climb.confidence:.2f} by {climb.method}" if draft else "failed"
            )
        return kept or learner.refuse(trip.features, trip.need)

    def _try(self, trip: Trip, index: int, why: str) -> Steps[Answer]:
        model, call = self._router.models[index], trip.call_to(index)
        call.notes.append(f"routed: {why}")
        call.add_rebase(partial(trip.rebase, index))
        leave_slot = yield from self._take_slot(call, model.tier or "")
        started = time.perf_counter()
        try:
            answer = yield from self._send(call)
        except BaseException:
            leave_slot()
            raise
        answer.when_metered(lambda metered: leave_slot())
        status = answer.reply.status
        is_outage = status >= 500 or status in _OUTAGE_STATUSES
        self._learner.note_call(model.name, call.at, None if is_outage else time.perf_counter() - started)
        answer.model = model.name
        return answer

    def _remember(self, trip: Trip, model: str, body: bytes | None, is_new: bool, metered: Metered) -> None:
        if metered.row.status != "ok":
            return
        call = trip.call
        keys = self._memory.own_keys(call, trip.turns)
        keys += self._memory.signature_keys(call, [body or metered.body or b""])
        if is_new:
            keys.append(self._memory.task_key(call))
        self._memory.keep(keys, model, call.at)

    def _await_outcome(self, trip: Trip, model: str, metered: Metered) -> None:
        if metered.row.status != "ok":
            return
        call = trip.call
        task, tokens, features = trip.task, _tokens(metered), trip.features
        # A conversation's outcome is one lesson, however many turns it took.
        call.scope.await_outcome(
            lambda score: self._learner.learn(features, task, model, score, tokens),
            once=hash((model, call.request.task_text())),
        )

    def _take_slot(self, call: Call, tier: str) -> Steps[Callable[[], None]]:
        """Gives the function that frees the slot. A call that cannot wait any longer takes one too many."""
        if (occupancy := self._router.occupancy) is None:
            return lambda: None
        for pause in pauses(call, _MAX_SLOT_WAIT_SECONDS):
            if occupancy.enter(tier, self._router.slots()[tier]):
                break
            yield pause
        else:
            occupancy.enter(tier, math.inf)
        return partial(occupancy.leave, tier)


def _tokens(metered: Metered) -> tuple[int, int]:
    return min(metered.row.usage.prompt, MAX_TOKENS), min(metered.row.usage.output, MAX_TOKENS)
