"""Trails that were drafted from a history, and wait on this machine for approval."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

from msgspec import json

from messor import _core
from messor.errors import InputError
from messor.state import Store
from messor.trails.compose import Json, prepare
from messor.trails.history import Step, solved_errors

_KIND = "own draft"
# The record stays, so that a draft that was approved or discarded is not made again.
_CLOSED = b""


class Drafts:
    def __init__(self, store: Store) -> None:
        self._journal = store.part(_core.Journal, store.home, "drafts", True)

    def add(self, history: Iterable[Step]) -> Iterator[str]:
        """Keeps a draft for each error that the history solves, and gives the ids of the new ones."""
        for trail in solved_errors(history):
            try:
                prepared = prepare(trail)
            except InputError:
                # A fix that is too long for a trail, or is refused, is no use as a draft.
                continue
            draft_id = sha256(json.encode([prepared.key, trail["solution"]])).hexdigest()[:12]
            if self._journal.get(_KIND, draft_id) is None:
                self._journal.set(_KIND, draft_id, prepared.json())
                yield draft_id

    def waiting(self) -> dict[str, Json]:
        records = self._journal.records(_KIND)
        return {draft_id: json.decode(raw) for draft_id, raw in records if raw != _CLOSED}

    def get(self, draft_id: str) -> Json:
        raw = self._journal.get(_KIND, draft_id)
        if raw is None or raw == _CLOSED:
            raise InputError(f"there is no draft {draft_id!r}")
        return json.decode(raw, type=Json)

    def close(self, draft_id: str) -> None:
        self.get(draft_id)
        self._journal.set(_KIND, draft_id, _CLOSED)
