"""The route step: sends a call for `messor/POOL` to the pool's models."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from msgspec import Struct, structs

from messor import _core
from messor.cache.baseline import when_repeated
from messor.calls.apis.content import Content, content_of
from messor.calls.call import Call
from messor.calls.engine import Engine
from messor.calls.memory import Memory
from messor.calls.meter import Metered
from messor.calls.steps import Answer, Steps, pauses
from messor.calls.stream import has_open_stream
from messor.errors import BudgetExceeded, InputError
from messor.routing.choice import Choice
from messor.routing.router import BYTES_PER_TOKEN, Need, Router
from messor.spend.catalogue import origin_of
from messor.spend.usage import Usage

MAX_ATTEMPTS = 4
_MAX_SLOT_WAIT_SECONDS = 600
_OUTAGE_STATUSES = (0, 401, 402, 403, 404, 408, 429)
_PORTABLE_HEADERS = (
    b"accept",
    b"accept-encoding",
    b"content-type",
    b"user-agent",
    b"anthropic-version",
    b"anthropic-beta",
)


class _Trip(Struct):
    """One routed call, over all its attempts."""

    call: Call
    content: Content
    features: _core.Features
    need: Need
    turns: list[bytes]
    baseline: int = 0
    baseline_is_booked: bool = False


class Route:
    def __init__(self, engine: Engine, router: Router, send: Callable[[Call], Steps[Answer]]) -> None:
        self._engine, self.router, self._send = engine, router, send
        self._memory = Memory(engine.store, "model")
        engine.add_models(router.model_settings)

    @property
    def variant(self) -> str:
        """Differs between routers whose answers must not be shared."""
        router = self.router
        return f"{router.model_settings} {router.quality} {router.cascade_method} {getattr(router.check, '__qualname__', '')}"

    def answer(self, call: Call) -> Steps[Answer]:
        if (content := content_of(call.api)) is None:
            raise InputError(f"{call.options.model!r} routes conversations, and {call.api.name} holds none")
        request, router = call.request, self.router
        tokens = request.prompt_bytes // BYTES_PER_TOKEN + (call.options.output_limit or 0)
        need = (call.scope.task_type or call.scope.tool, call.at, min(tokens, 2**31))
        trip = _Trip(call, content, _core.Features.of_request(request), need, self._memory.keys(call))
        previous = self._previous_model(trip)
        if request.has_reasoning() or call.options.hidden_input:
            dearest = max(range(len(router.models)), key=lambda index: router.models[index].output_usd or 0)
            trip.baseline = owner = dearest if previous is None else previous
            answer = yield from self._try(
                trip, owner, "kept on the model whose reasoning the conversation holds"
            )
        elif router.cascade_method and previous is None and not call.options.streamed:
            answer = yield from self._cascade(trip)
        else:
            answer = yield from self._choose(trip, previous)
        answer.when_metered(partial(self._await_outcome, trip, answer.model))
        return answer

    def _previous_model(self, trip: _Trip) -> int | None:
        if earlier_id := trip.call.options.previous_id:
            trip.turns = [*trip.turns[:1], _response_key(earlier_id)]
        name = self._memory.recall(trip.turns[1:], str, trip.call.at)
        return self.router.index_of(name) if name in self.router.model_settings else None

    def _choose(self, trip: _Trip, previous: int | None) -> Steps[Answer]:
        router, excluded = self.router, list[int]()
        current = None if previous is None else (previous, self._cache_discount(trip, previous))
        first: Answer | BudgetExceeded | None = None
        while len(excluded) < MAX_ATTEMPTS and (
            made := router.decide(trip.features, trip.need, excluded, current)
        ):
            trip.baseline = made.best
            try:
                answer = yield from self._try(trip, made.model, Choice(router, made).reason)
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
        return first or router.refuse(trip.need)

    def _cascade(self, trip: _Trip) -> Steps[Answer]:
        router = self.router
        climb = router.climb(trip.features, trip.need, trip.content.expected(trip.call.request))
        trip.baseline, why = climb.best, f"the first rung of a cascade over {', '.join(climb.ladder)}"
        kept: Answer | None = None
        while model := climb.next_model:
            try:
                answer = yield from self._try(trip, router.index_of(model), why)
            except BudgetExceeded:
                if kept is None or kept.reply.status != 200:
                    raise
                break
            draft = trip.content.draft(answer.reply.body or b"") if answer.reply.status == 200 else None
            accepted = climb.accepts(draft and replace(draft, model=model))
            kept = answer if draft or kept is None else kept
            if answer.metered and not accepted:
                answer.metered.body = None
            if draft and router.check and answer.metered:
                router.learn(trip.features, trip.need[0], model, climb.confidence, _tokens(answer.metered))
            if accepted:
                break
            why = f"escalated, as {model} " + (
                f"had a confidence of {climb.confidence:.2f} by {climb.method}" if draft else "failed"
            )
        return kept or router.refuse(trip.need)

    def _try(self, trip: _Trip, index: int, why: str) -> Steps[Answer]:
        model, call = self.router.models[index], self._retarget(trip, index)
        call.notes.append(f"routed: {why}")
        call.rebase = partial(self._baseline_cost, trip, index)
        tier = model.tier or ""
        yield from self._take_slot(call, tier)
        started = time.perf_counter()
        try:
            answer = yield from self._send(call)
        except BaseException:
            self.router.occupancy.leave(tier)
            raise
        answer.when_metered(lambda metered: self.router.occupancy.leave(tier))
        status = answer.reply.status
        is_outage = status >= 500 or status in _OUTAGE_STATUSES
        self.router.note_call(model.name, call.at, None if is_outage else time.perf_counter() - started)
        answer.model = model.name
        return answer

    def _retarget(self, trip: _Trip, index: int) -> Call:
        model, call = self.router.models[index], trip.call
        url, body = trip.content.retarget(call.request, call.url, model.name, model.base_url)
        origin, headers = origin_of(url), call.headers
        if origin != call.origin or model.api_key:
            # The client's key, cookies and account ids are for its own server only.
            headers = [header for header in headers if header[0].lower() in _PORTABLE_HEADERS]
            headers += [trip.content.key_header(model.api_key)] if model.api_key else []
        return structs.replace(
            call,
            url=url,
            origin=origin,
            headers=headers,
            body=body,
            request=_core.Request(body),
            options=structs.replace(call.options, model=model.name),
            caller=_core.caller_scope(f"{call.scope.key} {url}", headers),
            notes=[*call.notes],
        )

    def _cache_discount(self, trip: _Trip, index: int) -> float:
        """The share of a model's input cost that its warm prefix saves."""
        call = self._retarget(trip, index)
        card = self._engine.card(call.api, call.origin, call.options.model, call.at)
        if not (card.rules and card.core_rules):
            return 0.0
        plan = self._engine.prompt_cache.plan(
            call.request, card.core_rules, call.caller, call.options.model, call.at, False
        )
        # What was sent but not yet marked will be warm from this turn on.
        return (
            plan.known_bytes
            / call.request.prompt_bytes
            * (1 - card.rules.read)
            * (1 if plan.warm_bytes else 0.5)
            if plan
            else 0.0
        )

    def _baseline_cost(self, trip: _Trip, served: int, usage: Usage, own: int | None) -> int | None:
        """Without Messor there would have been one call, to the baseline model."""
        if trip.baseline_is_booked:
            return 0
        trip.baseline_is_booked = True
        index = trip.baseline if self.router.baseline is None else self.router.baseline
        if index == served:
            return own
        model, call = self.router.models[index], trip.call
        card = self._engine.card(call.api, origin_of(model.base_url or call.origin), model.name, call.at)
        # A later turn would have found its prompt in that model's cache, even if this model has none.
        is_later_turn = len(trip.turns) > 1 and not usage.cache_read
        return card.listing.cost(when_repeated(usage, card.rules) if is_later_turn else usage)

    def _await_outcome(self, trip: _Trip, model: str, metered: Metered) -> None:
        if metered.row.status != "ok":
            return
        call = trip.call
        self._memory.keep([_response_key(metered.id)] if metered.id else [], model, call.at)
        self._memory.keep(trip.turns, model, call.at)
        task, tokens, features = trip.need[0], _tokens(metered), trip.features
        # A conversation's outcome is one lesson, however many turns it took.
        call.scope.await_outcome(
            lambda score: self.router.learn(features, task, model, score, tokens),
            once=hash((model, call.request.task_text())),
        )

    def _take_slot(self, call: Call, tier: str) -> Steps[None]:
        router = self.router
        if router.limit_concurrency and not has_open_stream(call.worker()):
            for pause in pauses(_MAX_SLOT_WAIT_SECONDS):
                if router.occupancy.enter(tier, router.slots()[tier]):
                    return
                yield pause
        router.occupancy.enter(tier, math.inf)


def _tokens(metered: Metered) -> tuple[int, int]:
    return min(metered.row.usage.prompt, 2**31), min(metered.row.usage.output, 2**31)


def _response_key(response_id: str) -> bytes:
    return _core.caller_scope(f"response {response_id}", [])
