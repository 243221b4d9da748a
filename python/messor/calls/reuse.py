"""The cache step: gives a stored answer, or gets one and stores it."""

from collections.abc import Callable
from functools import partial

from messor._core import caller_scope
from messor.bounded import Recent
from messor.cache.responses import MAX_ANSWER_BYTES, Stored
from messor.calls.apis.content import content_of
from messor.calls.call import Call
from messor.calls.engine import Engine
from messor.calls.meter import Metered
from messor.calls.steps import Answer, Reply, Steps
from messor.calls.waiting import pauses

_MAX_WAIT_SECONDS = 120
# An embedding or a completion is a function of the very characters, so it is never reworded.
_QUESTION_APIS = ("openai-chat", "openai-responses", "anthropic-messages", "gemini")


class Reuse:
    def __init__(self, engine: Engine, mode: str) -> None:
        self._engine = engine
        self._cache = engine.responses
        self._mode = mode
        self._repeats_outside_runs: Recent[bytes, int] = Recent()

    def applies(self, call: Call) -> bool:
        request, options = call.request, call.options
        depends_on_outside = (
            options.stateful or options.hosted_tools or request.hosted_tools or request.refers_outside
        )
        return (
            self._mode != "off" and (options.repeatable or self._mode == "replay") and not depends_on_outside
        )

    def answer(self, call: Call, fetch: Callable[[Call], Steps[Answer]], variant: str) -> Steps[Answer]:
        """`variant` describes whatever `fetch` does that could change the answer."""
        caller = caller_scope(variant, [(b"caller", call.caller)]) if variant else call.caller
        key = first_key = call.request.key(caller, 0)
        repeats = None
        if not call.options.repeatable:
            repeats = call.scope.visits[-1].repeats if call.scope.visits else self._repeats_outside_runs
            repeat = repeats[first_key] = repeats.get(first_key, 0) + 1
            key = call.request.key(caller, repeat)
        stored = self._cache.get(key, call.at)
        alias = None
        if stored is None and self._mode == "similar" and call.api.name in _QUESTION_APIS:
            alias = call.request.rewording_key(caller)
            original = alias and self._cache.follow(alias, call.at)
            if original and original != key and (reworded := self._cache.get(original, call.at)):
                return self._hit(call, original, reworded, " as a rewording of an earlier question")
        claimed = stored is None and (self._cache.claim(key) or (yield from self._await_claim(call, key)))
        if claimed:
            # The caller who had the claim may have stored the answer since the first look.
            stored = self._cache.get(key, self._engine.clock())
        if stored:
            if claimed:
                self._cache.release(key)
            return self._hit(call, key, stored)

        def done(metered: Metered | None, content_type: str = "") -> None:
            if metered and metered.body and len(metered.body) <= MAX_ANSWER_BYTES:
                # The last row of several may only correct the baseline of the others.
                cold, warm = (cost and max(cost, 0) for cost in (metered.row.baseline, metered.warm_baseline))
                self._cache.put(
                    key, Stored(call.at, metered.row.model, content_type, metered.body, cold, warm)
                )
                if alias:
                    self._cache.link(alias, key, call.at)
                call.scope.await_outcome(partial(self._judge, key))
            elif metered and metered.row.status == "ok":
                self._cache.mark_unstorable(key, self._engine.clock())
            elif repeats is not None:
                # The SDK's retry is the same request, not the next one.
                repeats[first_key] = max(repeats.get(first_key, 1) - 1, 0)
            if claimed:
                self._cache.release(key)

        call.keeps_answer = True
        try:
            answer = yield from fetch(call)
        except BaseException:
            done(None)
            raise
        try:
            if answer.metered and answer.metered.body:
                yield answer
                self._drop_if_useless(call, answer.metered)
        finally:
            answer.when_metered(partial(done, content_type=answer.reply.content_type))
        return answer

    def _drop_if_useless(self, call: Call, metered: Metered) -> None:
        """Its caller is likely to ask again, and would get the same for a week. A replay should get the same."""
        content, usage = content_of(call.api), metered.row.usage
        if (
            self._mode != "replay"
            and content
            and content.is_useless(call.request, metered.body or b"", usage.output - usage.reasoning)
        ):
            metered.body = None

    def _await_claim(self, call: Call, key: bytes) -> Steps[bool]:
        for pause in pauses(call, _MAX_WAIT_SECONDS):
            yield pause
            if self._cache.is_unstorable(key, self._engine.clock()):
                break
            if self._cache.claim(key):
                return True
        return False

    def _hit(self, call: Call, key: bytes, stored: Stored, how: str = "") -> Answer:
        row = call.row("cached")
        row.model, row.baseline = stored.model, stored.baseline(call.at)
        row.notes = f"answered from the cache{how}, stored {max(call.at - stored.at, 0):,.0f} s before"
        self._engine.record(row)
        call.scope.await_outcome(partial(self._judge, key))
        return Answer(Reply(200, stored.content_type, stored.body), Metered(row))

    def _judge(self, key: bytes, score: float) -> None:
        if score < 0.5:
            self._cache.evict(key)
