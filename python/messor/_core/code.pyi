from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

Progress: TypeAlias = Callable[[int, int], object] | None
"""Gets the files read and the number to read, ten times a second at most. What it raises stops the query."""
Found: TypeAlias = tuple[dict[str, Any], int, dict[str, int], list[str]]
"""The answer, the count of indexed files, the skipped paths by reason, and warnings."""

class Repository:
    """The code under one root. Every query first reads whatever has changed."""

    def __init__(self, root: str, home: str) -> None: ...
    def search(self, query: str, budget: int, progress: Progress) -> Found: ...
    def symbol(self, name: str, budget: int, progress: Progress) -> Found: ...
    def map(self, focus: Sequence[str], budget: int, progress: Progress) -> Found: ...
