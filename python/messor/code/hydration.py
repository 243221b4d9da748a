"""`messor.hydrate`. Hooks call it from a fresh process, so it has no import that it can do without."""

from __future__ import annotations

import os
import sys

from messor import _core
from messor import state as state  # Importing it makes `fork()` wait for a query in another thread.
from messor.code.confidence import is_confident
from messor.errors import InputError, warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, Literal

    from messor._core.code import Progress

DEFAULT_BUDGET = 2000
MAX_OPEN_REPOSITORIES = 4

# The most recently used comes last. `bounded.Recent` would import `typing` and `collections`.
_repositories: dict[tuple[str, str], _core.Repository] = {}


class Hydration:
    """The code for a query. Token figures are estimates that err high."""

    def __init__(self, answer: dict[str, Any], indexed: int, skipped: dict[str, int]) -> None:
        self.text: str = answer["text"]
        self.files: list[str] = answer["files"]
        """Up to 20 paths from the root, best first, whatever the budget."""
        self.quoted_files: list[str] = answer["quoted_files"]
        self.tokens: int = answer["tokens"]
        self.whole_file_tokens: int = answer["whole_file_tokens"]
        """What reading `quoted_files` whole would take."""
        self.confident = is_confident(**answer["support"])
        """Whether the query points at the first file firmly enough to show it unasked."""
        self.indexed = indexed
        self.skipped = skipped

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Hydration(files={self.files[:3]}, tokens={self.tokens}, confident={self.confident})"


def hydrate(
    query: str = "",
    root: str | os.PathLike[str] = ".",
    budget_tokens: int = DEFAULT_BUDGET,
    *,
    mode: Literal["search", "symbol", "map"] = "search",
    focus: Iterable[str | os.PathLike[str]] = (),
    progress: Progress = None,
) -> Hydration:
    """Finds the code under `root` that a question, a bug report or a stack trace is about.

    `mode="symbol"` gives the definitions of `name`, `Owner.name` or `path:line` with their callers and
    callees. `mode="map"` takes no query, and ranks signatures from the whole repository, or around the
    `focus` files. `progress(done, total)` is called while many files are being read.
    """
    paths = [_path(file, "focus") for file in ([focus] if isinstance(focus, str | os.PathLike) else focus)]
    _check(query, budget_tokens, mode, paths)
    repository, budget = _open(_path(root, "root")), min(budget_tokens, sys.maxsize >> 8)
    if mode == "map":
        answer, indexed, skipped, warnings = repository.map(paths, budget, progress)
    else:
        ask = repository.symbol if mode == "symbol" else repository.search
        answer, indexed, skipped, warnings = ask(query, budget, progress)
    for warning in warnings:
        warn(warning)
    return Hydration(answer, indexed, skipped)


def _check(query: object, budget: object, mode: str, focus: list[str]) -> None:
    if mode not in ("search", "symbol", "map"):
        raise InputError(f"mode must be 'search', 'symbol' or 'map', not {mode!r}")
    if not isinstance(query, str):
        raise InputError(f"the query must be a str, not {type(query).__name__}")
    if not isinstance(budget, int) or isinstance(budget, bool) or budget < 0:
        raise InputError(f"the budget must be a whole number of tokens, 0 or more, not {budget!r}")
    if mode == "map" and query:
        raise InputError("a map takes no query; give focus files instead")
    if mode != "map" and focus:
        raise InputError("focus files are only for a map")
    if mode != "map" and not query.strip():
        raise InputError("the query is empty; give a question, a symbol or a stack trace, or ask for a map")


def _path(path: object, name: str) -> str:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {path!r}")
    return os.fsdecode(path)


def _open(root: str) -> _core.Repository:
    if not os.path.isdir(root):
        raise InputError(f"the root {root} {'is not a folder' if os.path.exists(root) else 'does not exist'}")
    key = (os.path.realpath(root), _core.home())
    repository = _repositories[key] = _repositories.pop(key, _core.Repository(*key))
    for oldest in list(_repositories)[:-MAX_OPEN_REPOSITORIES]:
        _repositories.pop(oldest, None)
    return repository
