"""Where answers are stored. `messor cache` needs no more, so this imports nothing slow."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from messor._core import Entries
    from messor.state import Store


def answer_entries(store: Store, settings: Mapping[str, Any]) -> Entries:
    return store.entries("cache", int(settings["cache_max_mb"] * 1e6), settings["cache_max_entries"])
