from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from messor._core.request import Request
from messor._core.store import Journal

class Features:
    """What the router keeps of a prompt."""

    tokens: int
    def __init__(self, prompt: str, tools: bool, images: bool) -> None: ...
    @staticmethod
    def of_request(request: Request) -> Features: ...

class Choice:
    model: int
    best: int
    def grounds(self) -> dict[str, Any]: ...

class _Ladder(TypedDict):
    rungs: list[int]
    planned: int
    best: int
    chances: list[float]

class Router:
    """Models are named by their index in the pool. A `need` is a task type, the time and the answer's most tokens."""

    def __init__(
        self, journal: Journal, name: str, pool: Sequence[Mapping[str, object]], quality: float, slots: int
    ) -> None: ...
    def catch_up(self) -> None: ...
    def catch_up_on_outcomes(self) -> None: ...
    def prepare(self, plans_ladders: bool) -> None: ...
    def choose(
        self,
        features: Features,
        need: tuple[str, float, int],
        excluded: Sequence[int],
        current: tuple[int, float] | None,
    ) -> Choice | None: ...
    def ladder(
        self, features: Features, need: tuple[str, float, int], checked: bool, fallback: int | None
    ) -> _Ladder | None: ...
    def scored(
        self,
        features: Features,
        what: tuple[float, str, str],
        score: float,
        tokens: tuple[int | None, int | None],
        answer: bytes | None,
    ) -> None: ...
    def called(self, at: float, model: str, latency: float | None) -> None: ...
    def set_quality(self, quality: float) -> None: ...
    def health(self) -> list[dict[str, Any]]: ...
    def trail(self, task: str | None) -> tuple[list[int], list[float]]: ...
    def log(self, count: int) -> list[dict[str, dict[str, Any]]]: ...
