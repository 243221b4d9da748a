from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from messor._core.store import Journal

class Amount(TypedDict):
    nanos: int
    tokens: int

class Limit(TypedDict):
    nanos: int | None
    tokens: int | None

class Account(TypedDict):
    name: str
    limit: Limit
    period: Literal["day", "month"] | None
    spent: Amount
    held: Amount

class Standing(TypedDict):
    name: str
    limit: Limit
    period: Literal["day", "month"] | None
    run: str | None
    tool: str | None
    key: str | None

class Budgets:
    def __init__(self, journal: Journal) -> None: ...
    def reserve(
        self,
        call: tuple[float, str, Sequence[int], str, str, str, str],
        limits: Sequence[tuple[str, int | None, int | None]],
        need: tuple[int, int, int, int, int, int, bool, tuple[int, int]],
        patient: bool,
        outer_tools: Sequence[str] = (),
    ) -> tuple[str, str | Account, int] | None:
        """Gives "held" with the hold and its output limit, or "wait", "refused" or "unpriced" with an account."""
    def restate(self, name: str, nanos: int | None, tokens: int | None) -> tuple[int | None, int | None]:
        """Stores the parts of an account's limit that are given, and returns both parts."""
    def cancel(self, hold: str) -> None: ...
    def settle(self, hold: str | None, row: bytes, spent: tuple[int, int, int], now: float) -> list[Account]:
        """`spent` is the nanos, the tokens, and the further nanos that a standing budget counts."""
    def reap(self, now: float) -> bool: ...
    def standing(self) -> list[Standing]: ...
    def saw_standing(self) -> bool: ...
    def covering(self, run: str, now: float) -> list[Account]: ...
    def charge(self, run: str, nanos: int, tokens: int, now: float) -> None: ...
    def define(self, name: str, budget: Standing | None, now: float) -> None: ...
    def account(self, name: str, now: float) -> Account | None: ...
    def remove(self, name: str) -> None: ...
    def reset(self, name: str) -> None: ...

def ledger_hits(journal: Journal) -> tuple[int, int, int]:
    """All calls, those answered from the cache, and the nanos that these saved."""

def ledger_rows(journal: Journal, filter: Mapping[str, object], last: int | None = None) -> list[bytes]: ...
def ledger_totals(journal: Journal, filter: Mapping[str, object], dimensions: Sequence[str]) -> bytes: ...
