"""One request on its way through the pipeline."""

import math
from collections.abc import Callable

from msgspec import Struct

from messor._core import Request
from messor.calls.apis.base import Api, Options
from messor.calls.steps import Headers
from messor.runs.scope import Scope
from messor.spend.ledger import Row, Status
from messor.spend.usage import Usage

Priced = tuple[Usage, int | None]
"""A usage, and its cost if that is known."""


class Call(Struct):
    api: Api
    url: str
    origin: str
    headers: Headers
    body: bytes
    request: Request
    options: Options
    scope: Scope
    caller: bytes
    """A digest of the URL, the credentials and the headers that may change an answer."""
    worker: Callable[[], object]
    """Gives the thread or task that makes the call, which must never wait for itself."""
    at: float
    notes: list[str]
    attempts: list[Row] = []
    """The rows of all the requests sent for it. Copies of the call share this list."""
    patience: float = math.inf
    """The most seconds that it may wait for other calls."""
    keeps_answer: bool = False
    waste_cause: str = ""
    """Set if all that the call costs is wasted."""
    rebases: tuple[Callable[[Usage, int | None], Priced], ...] = ()
    """Each undoes, for the baseline, one step that changed the request. The latest step comes first."""

    def row(self, status: Status = "ok") -> Row:
        scope = self.scope
        return Row(
            self.at,
            scope.run,
            scope.visit_ids,
            scope.tool,
            scope.key,
            self.api.name,
            self.options.model,
            status,
        )
