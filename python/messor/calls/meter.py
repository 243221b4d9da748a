"""Turns what a provider sent back into a ledger row."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct, structs

from messor._core import CachePlan
from messor.cache.baseline import uncached, when_repeated, without_markers
from messor.cache.threads import Turn
from messor.calls import bounds
from messor.calls.apis.base import Reading
from messor.calls.call import Call
from messor.calls.engine import Card, Engine
from messor.money import NANOS_PER_USD
from messor.spend.ledger import Row, Status
from messor.spend.prices import PICOS_PER_NANO, Listing
from messor.spend.usage import Usage

BYTES_PER_TOKEN = 4
# A provider may finish, and bill, an answer that nobody waits for any more.
_UNSEEN_OUTPUT_TOKENS = 4096
_UNSEEN_TOKENS_PER_SECOND = 500
_SECONDS_TO_FIRST_TOKEN = 1


class Metered(Struct):
    row: Row
    attempts: Sequence[Row] = ()
    body: bytes | None = None
    """The whole answer, if it ended well and may be given again."""
    warm_baseline: int | None = None
    id: str | None = None
    """The id under which the provider keeps the response."""

    @property
    def rows(self) -> Sequence[Row]:
        """One for each request that was sent for the call, or the cache's own."""
        return self.attempts or [self.row]

    @property
    def cost(self) -> int | None:
        """Of all its rows. None if one has no price."""
        costs = [row.cost for row in self.rows if row.cost is not None]
        return sum(costs) if len(costs) == len(self.rows) else None


class Meter:
    """Follows one request from when it is sent until its row is written."""

    __slots__ = (
        "call",
        "card",
        "engine",
        "hold",
        "output_limit",
        "plan",
        "reading",
        "silent_seconds",
        "started",
        "turn",
    )

    def __init__(
        self,
        engine: Engine,
        call: Call,
        card: Card,
        plan: CachePlan | None,
        turn: Turn | None,
        hold: str | None,
        output_limit: int | None,
    ) -> None:
        self.engine, self.call, self.card, self.plan, self.hold = engine, call, card, plan, hold
        self.output_limit = bounds.most_output(card.listing) if output_limit is None else output_limit
        self.turn, self.reading = turn, Reading()
        self.silent_seconds = 0.0
        """How long a stream took to show any output, which a model may have spent reasoning."""
        self.started = time.perf_counter()

    def fail(self, cause: str) -> Metered:
        """Books a call that the provider did not bill."""
        self.call.notes.append(cause)
        return Metered(self._record(self.call.row("failed")), self.call.attempts)

    def abandon(self, cause: str, may_take_long: bool = False) -> Metered:
        """Books a call that was sent and whose answer never came."""
        unseen = _UNSEEN_OUTPUT_TOKENS + int((time.perf_counter() - self.started) * _UNSEEN_TOKENS_PER_SECOND)
        unseen = self.output_limit if may_take_long else unseen
        self.reading.output_chars = (
            min(self.output_limit, unseen) * self.call.options.choices * BYTES_PER_TOKEN
        )
        self.call.notes.append(cause)
        # No saving is claimed on an answer that never came.
        self.call.rebases = ()
        return self.finish(None, "abandoned")

    def finish(self, body: bytes | None, status: Status | None = None) -> Metered:
        call, reading = self.call, self.reading
        row = call.row(status or ("failed" if reading.failed else "ok" if reading.is_final else "abandoned"))
        usage = reading.usage
        if usage is None or not reading.is_final:
            usage, row.estimated = self._estimate(), True
        listing, tier = self.card.listing, reading.tier or call.options.tier
        if served := self._served_listing(listing, self._listing_of):
            name, listing = served
            row.model = row.model if name.startswith(row.model) else name
        plan, rules = self.plan, self.card.rules
        unaided = without_markers(usage, plan, rules, call.request.prompt_bytes) if plan and rules else usage
        if self.turn and self.turn.is_left_to_us:
            unaided = uncached(usage)
        row.usage, row.cost = usage, listing.cost(usage, tier)
        row.baseline = row.cost if unaided is usage else listing.cost(unaided, tier)
        if reading.extra_calls or reading.premium != 1 or reading.reported_usd is not None:
            self._add_charges(row, tier)
        unchanged = unaided
        for rebase in call.rebases:
            unchanged, row.baseline = rebase(unchanged, row.baseline)
        if plan and reading.usage:
            self._learn_prefix(plan, row, listing)
        if call.waste_cause:
            row.waste_cause, row.waste = call.waste_cause, row.cost or 0
        kept_id = reading.id if self.turn else None
        if self.turn and kept_id and reading.usage:
            self.engine.threads.end(self.turn, kept_id, usage, reading.context_tokens)
        self._record(row, self._surcharge(row, usage, tier))
        if not (call.keeps_answer and reading.finished and row.status == "ok") or reading.refused:
            return Metered(row, call.attempts, id=kept_id)
        repeated = when_repeated(unaided, rules)
        return Metered(
            row,
            call.attempts,
            body,
            row.baseline if repeated is unaided else listing.cost(repeated, tier),
            kept_id,
        )

    def _estimate(self) -> Usage:
        usage = self.reading.usage or Usage(self.call.request.text_bytes // BYTES_PER_TOKEN)
        most = self.output_limit * self.call.options.choices
        self.call.notes.append("usage is estimated: the provider gave no final count")
        reading = self.reading
        made = -(-reading.output_chars // BYTES_PER_TOKEN)
        if not (reading.is_final or (reading.finished and reading.usage)):
            made += max(int(self.silent_seconds) - _SECONDS_TO_FIRST_TOKEN, 0) * _UNSEEN_TOKENS_PER_SECOND
        return structs.replace(usage, output=max(usage.output, min(made, most)))

    def _served_listing(
        self, asked: Listing, listing_of: Callable[[str], Listing]
    ) -> tuple[str, Listing] | None:
        """The model that answered sets the price, unless the user has priced the one that was asked for."""
        served = self.reading.model
        if served and not asked.configured and served != self.call.options.model:
            return (served, listing) if (listing := listing_of(served)).tiers else None
        return None

    def _surcharge(self, row: Row, usage: Usage, tier: str) -> int:
        """How much more the call would have cost without the project's prices."""
        call, reading = self.call, self.reading
        if not (self.hold and self.engine.has_project_prices) or reading.reported_usd is not None:
            return 0
        listing_of = partial(self.engine.user_listing, call.api, call.origin, now=call.at)
        asked = listing_of(call.options.model)
        served = self._served_listing(asked, listing_of)
        cost = (served[1] if served else asked).cost(usage, tier) or 0
        cost += sum(
            listing_of(model or row.model).cost(used, tier) or 0 for model, used in reading.extra_calls
        )
        return max(round(cost * reading.premium) - (row.cost or 0), 0)

    def _listing_of(self, model: str) -> Listing:
        return self.engine.card(self.call.api, self.call.origin, model, self.call.at).listing

    def _add_charges(self, row: Row, tier: str) -> None:
        reading, saved = self.reading, (row.baseline or 0) - (row.cost or 0)
        for model, usage in reading.extra_calls:
            cost = self._listing_of(model or row.model).cost(usage, tier)
            row.cost = None if cost is None or row.cost is None else row.cost + cost
            row.usage = Usage(*map(sum, zip(structs.astuple(row.usage), structs.astuple(usage), strict=True)))
        if reading.reported_usd is not None:
            row.cost = round(reading.reported_usd * NANOS_PER_USD)
            self.call.notes.append("the cost is the provider's own figure")
        elif row.cost is not None:
            row.cost = round(row.cost * reading.premium)
        row.baseline = None if row.cost is None else row.cost + round(saved * reading.premium)

    def _learn_prefix(self, plan: CachePlan, row: Row, listing: Listing) -> None:
        usage, request = row.usage, self.call.request
        is_plain = not (request.hosted_tools or self.call.options.hidden_input or self.reading.extra_calls)
        found = self.engine.prompt_cache.learn(
            plan, min(usage.prompt, 2**31) * is_plain, usage.prompt > usage.input
        )
        if found and (rates := listing.rates(usage.prompt)):
            lost = min(usage.prompt * found[1] // request.prompt_bytes, usage.prompt - usage.cache_read)
            paid = rates.cache_write if usage.cache_write > usage.input else rates.input
            row.waste_cause, row.waste = found[0], lost * (paid - rates.cache_read) // PICOS_PER_NANO

    def _record(self, row: Row, surcharge: int = 0) -> Row:
        row.latency_us = int((time.perf_counter() - self.started) * 1e6)
        row.notes = "; ".join(self.call.notes)
        self.engine.record(row, self.hold, surcharge)
        self.call.attempts.append(row)
        return row
