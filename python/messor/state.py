"""The settings in force and the stores that they name."""

from __future__ import annotations

import atexit
import os

from messor import _core
from messor.errors import StoreError, warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    T = TypeVar("T")

DEFAULTS = {
    "cache": "auto",
    "cache_ttl_seconds": 7 * 86_400,
    "cache_max_mb": 1024,
    "cache_max_entries": 1_000_000,
    "prompt_cache": True,
    "max_tools": None,
    "max_repeats": 0,
    "hook_context_tokens": 1000,
    "hook_counts_spend": True,
    "trails": False,
    "trail_requests_per_minute": 120,
    "trail_writes_per_hour": 30,
    "trails_url": None,
    "publish_drafts": False,
    "budget_wait_seconds": 600,
    "store": None,
}
SCRATCH, SCRATCH_LEDGER = "MESSOR_SCRATCH", "MESSOR_SCRATCH_LEDGER"
"""A golden sets the first to the folder of a `ScratchStore`, and the second to 1 if it cannot spend."""


class Store:
    """One state folder and, with a `url`, the server that holds what machines share. Each opens on first use."""

    def __init__(self, home: str, url: str | None = None) -> None:
        self.home = home
        self.server = _core.Server(url) if url else None
        self.marked_standing: bool | None = None
        """What this process last noted in the state folder: whether a standing budget exists."""
        self._parts: dict[object, Any] = {}
        self._faults: set[str] = set()
        self.ledger = self.journal("ledger", precious=True)
        self.learned = self.journal("learned", precious=False)
        self.budgets = _core.Budgets(self.ledger)

    @property
    def lasting(self) -> Store:
        """The user's own store, for what changes no answer."""
        return self

    def journal(self, name: str, *, precious: bool) -> _core.Journal:
        """A journal that all users of the store share. One that is not precious is replaced if it is damaged."""
        if self.server:
            return self.part(self.server.journal, name)
        return self.part(_core.Journal, self.home, name, precious)

    def entries(self, name: str, max_bytes: int, max_entries: int) -> _core.Entries:
        """Cached values that all users of the store share."""
        if self.server:
            return self.part(self.server.entries, name, max_bytes, max_entries)
        return self.part(_core.Entries, self.home, name, max_bytes, max_entries)

    def part(self, make: Callable[..., T], *arguments: object) -> T:
        """The one `make(*arguments)` that everything using this store shares."""
        key = (make, arguments)
        part: T = self._parts[key] if key in self._parts else self._parts.setdefault(key, make(*arguments))
        return part

    def note_fault(self, error: StoreError, consequence: str) -> None:
        """Warns, once for each consequence, that work goes on without part of the store."""
        if consequence not in self._faults:
            self._faults.add(consequence)
            warn(f"{error}; {consequence}")


class ScratchStore(Store):
    """Stands in for the user's store, so that a program neither sees nor changes what that has learned."""

    def __init__(self, folder: str, lasting: Store, has_own_ledger: bool) -> None:
        super().__init__(folder)
        self._lasting = lasting
        if not has_own_ledger:
            self.ledger, self.budgets = lasting.ledger, lasting.budgets

    @property
    def lasting(self) -> Store:
        return self._lasting


_stores: dict[tuple[str, str | None], Store] = {}


def load(home: str | None = None, folder: str | None = None) -> tuple[Store, dict[str, Any]]:
    """The settings for a folder, or the current one, and their store. A named `home` is never shared."""
    own_home = _core.home()
    settings: dict[str, Any] = DEFAULTS | _core.load_settings(own_home, folder or _current_folder())
    scratch = os.environ.get(SCRATCH)
    home = None if home == scratch else home
    place = (home, None) if home else (own_home, settings["store"])
    store = _stores.get(place) or _stores.setdefault(place, Store(*place))
    if scratch and not home:
        store = store.part(ScratchStore, scratch, store, bool(os.environ.get(SCRATCH_LEDGER)))
    return store, settings


def without_project(settings: dict[str, Any]) -> dict[str, Any]:
    own: dict[str, Any] = settings["user"]
    return DEFAULTS | own | {"user": own}


def _current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        # A folder that was deleted has no settings of its own.
        return os.sep


def _close_connections() -> None:
    for store in list(_stores.values()):
        if store.server:
            store.server.try_again()
        store.ledger.retry_postponed()
    _core.before_fork()
    _core.after_fork(False)


if _core.IS_DEBUG_BUILD:
    warn("this is a debug build, many times slower than a release")
atexit.register(_close_connections)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_core.before_fork,
        after_in_parent=lambda: _core.after_fork(False),
        after_in_child=lambda: _core.after_fork(True),
    )
