from collections.abc import Sequence
from typing import Any

from messor._core.store import Journal

class Plans:
    def __init__(self, journal: Journal, name: str, version: str) -> None: ...
    def put(self, task: str, context: str, plan: str, files: Sequence[str], now: float) -> int: ...
    def get(
        self, task: str, context: str, related: bool
    ) -> tuple[int, str, str, list[tuple[str, str]]] | None:
        """The plan's id, the task that it was made for, its JSON, and the values that changed."""
    def stored(self) -> list[dict[str, Any]]: ...
    def forget(self, task: str, id: int | None) -> int: ...
