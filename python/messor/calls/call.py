"""One request on its way through the pipeline."""

import math
from collections.abc import Callable

from msgspec import Struct, structs

from messor._core import Request
from messor.calls.apis.base import Api, Options
from messor.calls.steps import Headers
from messor.runs.scope import Scope
from messor.spend.ledger import Row, Status
from messor.spend.usage import Usage

Priced = tuple[Usage, int | None]
"""A usage, and its cost if that is known."""
Rebase = Callable[[Usage, int | None], Priced]
"""Undoes, for the baseline, one step that changed the request."""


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
    rebases: tuple[Rebase, ...] = ()
    """The latest step's comes first."""

    def with_body(self, body: bytes) -> "Call":
        """A copy that a step has changed, with notes of its own."""
        return structs.replace(self, body=body, request=Request(body), notes=[*self.notes])

    def add_rebase(self, rebase: Rebase) -> None:
        self.rebases = (rebase, *self.rebases)

    def row(self, status: Status = "ok") -> Row:
        return new_row(self.at, self.scope, self.api.name, self.options.model, status)


def new_row(at: float, scope: Scope, api: str, model: str = "", status: Status = "ok") -> Row:
    return Row(at, scope.run, scope.visit_ids, scope.tool, scope.key, api, model, status)
