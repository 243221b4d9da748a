from collections.abc import Mapping

from messor._core.request import Request

class CacheRules:
    def __init__(self, rules: Mapping[str, object]) -> None: ...

class CachePlan:
    markers: list[tuple[int, bool]]
    """Each block to mark, and whether it gets the long lifetime."""
    reasons: list[str]
    end_is_wasted: bool
    routing_key: int
    warm_bytes: int
    callers_bytes: int
    rescued: bool
    known_bytes: int
    known_tokens: int

class PromptCache:
    def __init__(self, home: str) -> None: ...
    def plan(
        self, request: Request, rules: CacheRules, scope: bytes, model: str, now: float, may_mark: bool
    ) -> CachePlan | None: ...
    def learn(self, plan: CachePlan, tokens: int, cached: bool) -> tuple[str, int] | None:
        """Returns what broke the cache and how many bytes that lost, if anything did."""
