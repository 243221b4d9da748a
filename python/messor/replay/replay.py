"""Pushes recorded runs through the real pipeline, and bills the alternatives beside it."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec

import httpx2

from messor import state
from messor.calls.apis import recognise
from messor.calls.engine import Engine
from messor.calls.pipeline import Pipeline
from messor.errors import InputError
from messor.money import dollars, to_usd
from messor.proof.receipt import Receipt
from messor.replay.billing import Billing
from messor.replay.provider import SimulatedProvider, output_tokens
from messor.replay.requests import calls_of
from messor.replay.traces import Json, Trace
from messor.runs.scope import Scope
from messor.sdk.run import Run
from messor.sdk.transport import Transport
from messor.sdk.wrap import attach
from messor.spend import ledger

DEFAULT_MODEL = "claude-sonnet-4-6"
_ORIGIN = "http://simulated.invalid"
# The ways to do without Messor, each with the fields that it adds to a request.
_ANTHROPIC_ALTERNATIVES: dict[str, Json] = {
    "no cache markers": {},
    "the provider's automatic marker": {"cache_control": {"type": "ephemeral"}},
}
_OPENAI_ALTERNATIVES: dict[str, Json] = {"the provider's own caching": {}}


@dataclass(frozen=True)
class Replayed:
    receipt: Receipt
    model: str
    client: str
    alternatives: dict[str, int]
    """What the same calls cost without Messor, billed apart by the simulated provider."""

    def to_dict(self) -> dict[str, object]:
        alternatives = {name: to_usd(cost) for name, cost in self.alternatives.items()}
        return {
            "simulated": True,
            "model": self.model,
            "client": self.client,
            "alternatives_usd": alternatives,
        } | self.receipt.to_dict()

    def __str__(self) -> str:
        cost = self.receipt.total.cost
        lines = [
            f"With {name}: {dollars(other)}. Messor is {abs(1 - cost / other):.1%} {'cheaper' if cost <= other else 'dearer'}."
            for name, other in self.alternatives.items()
            if other
        ]
        note = (
            f"Simulated: sent through {self.client} to a provider in this process, which bills {self.model} "
            "by the published cache rules. The answers are the recorded ones, so quality is unchanged."
        )
        return "\n".join([str(self.receipt), *lines, note])


def replay(
    traces: Sequence[Trace],
    name: str,
    *,
    model: str = DEFAULT_MODEL,
    gap: float = 5.0,
    run_gap: float = 5.0,
    keep: str | None = None,
    advance: Callable[[], None] = lambda: None,
) -> Replayed:
    """`gap` and `run_gap` are the seconds between calls and between runs. The ledger goes in `keep`."""
    is_anthropic = "claude" in model
    url = f"{_ORIGIN}/v1/{'messages' if is_anthropic else 'chat/completions'}"
    with _scratch_state(keep) as (store, settings):
        engine = Engine(store, settings, clock=lambda: provider.now)
        endpoint = recognise(url)
        assert endpoint
        card = engine.card(*endpoint, model, time.time())
        if not card.listing.tiers:
            raise InputError(f'{model!r} has no known price: set one under [models."{model}"] in messor.toml')
        provider = SimulatedProvider(card.rules)
        provider.now = time.time() - sum(trace.calls * gap + run_gap for trace in traces)
        # A stored answer could differ from the recorded one that the next request builds on.
        client, send = _client(
            provider, Pipeline(engine, "off"), url, "anthropic" if is_anthropic else "openai"
        )
        arms = _ANTHROPIC_ALTERNATIVES if is_anthropic else _OPENAI_ALTERNATIVES
        bills, costs = {arm: Billing(card.rules) for arm in arms}, dict.fromkeys(arms, 0)
        start = ledger.position(store)
        for trace in traces:
            with Run(store, Scope().with_run(str(trace.id), None, None)) as run:
                for request, provider.next_answer in calls_of(trace, model, is_anthropic):
                    send(request)
                    for arm, fields in arms.items():
                        usage = bills[arm].bill(request | fields, provider.now)
                        usage.output = output_tokens(provider.next_answer)
                        costs[arm] += card.listing.cost(usage) or 0
                    provider.now += gap
                    advance()
                if trace.reward is not None:
                    run.outcome(min(max(trace.reward, 0), 1))
            provider.now += run_gap - gap
        return Replayed(Receipt.read(store, name, after=start), model, client, costs)


@contextmanager
def _scratch_state(keep: str | None) -> Iterator[tuple[state.Store, Json]]:
    """Simulated dollars stay out of the user's own ledger and budgets."""
    if keep and os.path.exists(os.path.join(keep, "ledger.db")):
        raise InputError(f"{keep} already holds a ledger: keep the simulated one in a new folder")
    if keep:
        os.makedirs(keep, 0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        yield state.load(keep or scratch)


def _client(
    provider: SimulatedProvider, pipeline: Pipeline, url: str, sdk: str
) -> tuple[str, Callable[[Json], object]]:
    if find_spec(sdk) is None:
        http = httpx2.Client(transport=Transport(provider, pipeline, lambda error: error))
        name = f"plain HTTP (the {sdk} package is not installed)"
        return name, lambda body: http.post(url, json=body).raise_for_status()
    module, http = import_module(sdk), httpx2.Client(transport=provider)
    if sdk == "anthropic":
        client = module.Anthropic(api_key="simulated", base_url=_ORIGIN, http_client=http)
        create = attach(client, pipeline).messages.create
    else:
        client = module.OpenAI(api_key="simulated", base_url=f"{_ORIGIN}/v1", http_client=http)
        create = attach(client, pipeline).chat.completions.create
    return f"the {sdk} SDK", lambda body: create(**body)
