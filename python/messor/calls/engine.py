"""What all the calls of one client share."""

import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from msgspec import Struct, msgpack, to_builtins

from messor import _core
from messor.bounded import Recent
from messor.cache.prompt_rules import Rules, rules_for
from messor.cache.responses import ResponseCache
from messor.cache.threads import Threads
from messor.calls.apis.base import Api
from messor.errors import InputError, MessorWarning, StoreError, warn
from messor.spend import budgets
from messor.spend.catalogue import Catalogue
from messor.spend.ledger import LEDGER_IS_AWAY, Row
from messor.spend.prices import Listing
from messor.state import Store

T = TypeVar("T")
Models = Mapping[str, Mapping[str, Any]]
_encode = msgpack.Encoder().encode


class Card(Struct, frozen=True):
    """One model at one origin."""

    listing: Listing
    rules: Rules | None
    core_rules: _core.CacheRules | None
    user_listing: Listing | None = None
    """What standing budgets go by, if a project has changed a listing that has a price without it."""

    @property
    def listings(self) -> tuple[Listing, ...]:
        """All that a bound must cover."""
        return (self.listing, self.user_listing) if self.user_listing else (self.listing,)


class Engine:
    def __init__(
        self,
        store: Store,
        settings: Mapping[str, Any],
        observe: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.store = store
        self.settings = settings
        self.clock = clock
        self.observe = observe
        self.marks_prompts = settings["prompt_cache"] and not observe
        self.catalogue = Catalogue(store, settings["models"])
        self.user_catalogue = Catalogue(store, settings["user"]["models"])
        self.has_project_prices = self.catalogue.models != self.user_catalogue.models
        self.responses = ResponseCache(store, settings)
        self.prompt_cache = store.part(_core.PromptCache, store.home)
        self.threads = store.part(Threads)
        self.on_row: Callable[[Row], None] | None = None
        """Is told of every row."""
        self._cards: Recent[tuple[Api, str, str], Card] = Recent(1000)

    def card(self, api: Api, origin: str, model: str, now: float) -> Card:
        card = self._cards.get((api, origin, model))
        if card is None or now >= card.listing.valid_until:
            listing = self.catalogue.listing(origin, model, now, api.marked_cache)
            rules = rules_for(model, listing, api.marked_cache)
            users = self.user_listing(api, origin, model, now) if self.has_project_prices else listing
            card = self._cards[api, origin, model] = Card(
                listing,
                rules,
                _core.CacheRules(to_builtins(rules)) if rules else None,
                users if users.tiers and users != listing else None,
            )
        return card

    def user_listing(self, api: Api, origin: str, model: str, now: float) -> Listing:
        """As it would be without the project's settings, which a cloned repository may have brought."""
        try:
            return self.user_catalogue.listing(origin, model, now, api.marked_cache)
        except InputError:
            # The user gave a part of the price, and the project the rest.
            return Listing({})

    def add_models(self, models: Models, arguments: Models) -> None:
        """`arguments` is the part of `models` that the program gave, and no file."""
        users = self.user_catalogue.models
        given = {name: {**users.get(name, {}), **own} for name, own in arguments.items()}
        self.catalogue = Catalogue(self.store, {**self.catalogue.models, **models})
        self.user_catalogue = Catalogue(self.store, {**users, **given})
        self.has_project_prices = self.catalogue.models != self.user_catalogue.models
        self._cards.clear()

    def note_ledger_fault(self, error: StoreError) -> None:
        self.store.note_fault(error, LEDGER_IS_AWAY)

    def record(self, row: Row, hold: str | None = None, surcharge: int = 0) -> None:
        """Writes a ledger row, and settles its hold with it. Standing budgets add `surcharge` to its cost."""
        if self.on_row:
            self.on_row(row)
        spent = row.cost or 0, row.usage.prompt + row.usage.output, surcharge
        try:
            near_limit = self.store.budgets.settle(hold, _encode(row), spent, self.clock())
        except StoreError as error:
            _without_raising(self.note_ledger_fault, error)
            return
        for account in near_limit:
            _without_raising(warn, budgets.describe(account))


def _without_raising(warn_of: Callable[[T], None], cause: T) -> None:
    """The call is paid for, so `-W error` must not turn a warning into the loss of its answer."""
    try:
        warn_of(cause)
    except MessorWarning as warning:
        print(warning, file=sys.stderr)
