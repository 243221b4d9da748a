"""One routed call, as each model of the pool would get it and be paid for it."""

from msgspec import structs

from messor import _core
from messor.cache.baseline import when_repeated
from messor.calls.apis.content import content_of
from messor.calls.call import Call, Priced
from messor.calls.engine import Engine
from messor.errors import InputError
from messor.routing.learner import MAX_TOKENS
from messor.routing.router import Router
from messor.spend.catalogue import origin_of
from messor.spend.usage import Usage

_PORTABLE_HEADERS = (
    b"accept",
    b"accept-encoding",
    b"content-type",
    b"user-agent",
    b"anthropic-version",
    b"anthropic-beta",
)


class Trip:
    """Models are named by their index in the pool, and none is tried twice."""

    def __init__(self, engine: Engine, router: Router, call: Call, turns: list[bytes]) -> None:
        if (content := content_of(call.api)) is None:
            raise InputError(f"{call.options.model!r} routes conversations, and {call.api.name} holds none")
        self._engine, self._router = engine, router
        self.call, self.content, self.turns = call, content, turns
        self.features, self.task = (
            _core.Features.of_request(call.request),
            call.scope.task_type or call.scope.tool,
        )
        self.need = (self.task, call.at, min(max(call.options.output_limit or 0, 0), MAX_TOKENS))
        self.best = 0
        """The model that the caller would have used, unless the router names a baseline."""
        self._booked_baseline = 0
        self._calls: dict[int, Call] = {}

    def call_to(self, index: int) -> Call:
        if index not in self._calls:
            self._calls[index] = self._retargeted(index)
        return self._calls[index]

    def cache_discount(self, index: int) -> float:
        """The share of a model's input cost that its warm prefix saves."""
        call = self.call_to(index)
        card = self._engine.card(call.api, call.origin, call.options.model, call.at)
        if not (card.rules and card.core_rules):
            return 0.0
        plan = self._engine.prompt_cache.plan(
            call.request, card.core_rules, call.caller, call.options.model, call.at, False
        )
        if plan is None:
            return 0.0
        saved = plan.known_bytes / call.request.prompt_bytes * (1 - card.rules.read)
        # What was sent but not yet marked will be warm from this turn on.
        return saved if plan.warm_bytes else saved / 2

    def _retargeted(self, index: int) -> Call:
        model, call = self._router.models[index], self.call
        url, body = self.content.retarget(call.request, call.url, model.name, model.base_url)
        origin, headers = origin_of(url), call.headers
        is_elsewhere = model.base_url and not call.url.startswith(f"{model.base_url.rstrip('/')}/")
        if is_elsewhere or model.api_key:
            # The client's key, cookies and account ids are for its own server only.
            headers = [header for header in headers if header[0].lower() in _PORTABLE_HEADERS]
            headers += [self.content.key_header(model.api_key)] if model.api_key else []
        return structs.replace(
            call.with_body(body),
            url=url,
            origin=origin,
            headers=headers,
            options=structs.replace(call.options, model=model.name),
            caller=_core.caller_scope(f"{call.scope.key} {url}", headers),
        )

    def rebase(self, served: int, usage: Usage, cost: int | None) -> Priced:
        """Without Messor there would have been one call, to the baseline model.

        A later attempt's answer replaces the earlier ones, so its row corrects what theirs booked.
        """
        usage, baseline = self._baseline(served, usage, cost)
        if baseline is None:
            return usage, None
        booked, self._booked_baseline = self._booked_baseline, baseline
        return usage, baseline - booked

    def _baseline(self, served: int, usage: Usage, cost: int | None) -> Priced:
        index = self.best if self._router.baseline is None else self._router.baseline
        if index == served:
            return usage, cost
        model, call = self._router.models[index], self.call
        card = self._engine.card(call.api, origin_of(model.base_url or call.origin), model.name, call.at)
        # A later turn would have found its prompt in that model's cache, even if this model has none.
        if len(self.turns) > 1 and not usage.cache_read:
            usage = when_repeated(usage, card.rules)
        return usage, card.listing.cost(usage)
