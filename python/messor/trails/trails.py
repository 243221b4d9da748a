"""`messor.Trails`."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack, get_args

from msgspec import json

from messor import _core, state
from messor.errors import InputError
from messor.runs.scope import checked_count
from messor.trails.compose import Details, Json, compose, prepare, refusal, this_machine
from messor.trails.found import Found, each_found
from messor.trails.local import LocalTrails
from messor.trails.schema import Outcome

# A search needs none of these, and a command would take a tenth longer to import them.
if TYPE_CHECKING:
    from messor.trails.drafts import Drafts
    from messor.trails.history import Step
    from messor.trails.remote import RemoteTrails

_PAGE = 50
_MAX_NOTE_CHARS = 1000


class Trails:
    """Solved errors: in this machine's store or, with a `url` or the `trails_url` setting, on a server."""

    def __init__(self, url: str | None = None, *, key: str | None = None, home: str | None = None) -> None:
        store, settings = state.load(home)
        self._store, self._local = store, store.part(LocalTrails, store)
        self._backend: LocalTrails | RemoteTrails = self._local
        self._publishes_drafts = settings["publish_drafts"]
        if url := url or settings["trails_url"]:
            from messor.trails import remote

            self._backend = remote.RemoteTrails(store, url, key or os.environ.get("MESSOR_TRAILS_KEY"))

    def publish(
        self,
        error: str | None = None,
        fix: str | Sequence[str] = (),
        *,
        trail: Mapping[str, Any] | None = None,
        amends: str | None = None,
        **details: Unpack[Details],
    ) -> Found:
        """Keeps an error with its fix, or a whole `trail` in the protocol's shape. Secrets are redacted first.

        If the same fix is known already, that trail comes back.
        """
        prepared = prepare(compose(error or "", fix, **details) if trail is None else trail)
        status = json.decode(self._backend.publish(prepared, {"amends": amends}))
        if status["status"] == "rejected":
            raise refusal(status.get("reasons", ()))
        return self.get(status.get("merged_into") or status["trail_id"])

    def search(
        self,
        error_text: str,
        limit: int = 3,
        *,
        environment: Mapping[str, Any] | None = None,
        is_error: bool = True,
    ) -> list[Found]:
        """The trails for the error in a line or a whole log, best first. None is better than a wrong one.

        With `is_error=False` the text may be any output, and must itself show a failure.
        """
        question = {
            "limit": checked_count(limit, "limit"),
            "environment": environment or this_machine(),
            "is_error": is_error,
        }
        return each_found(self._backend.search(_checked_text(error_text, "the error"), question))

    def get(self, trail_id: str) -> Found:
        if (raw := self._backend.get(_normal_id(trail_id))) is None:
            raise _unknown(trail_id)
        return Found(raw)

    def report(self, trail_id: str, outcome: Outcome | bool, notes: str = "") -> float:
        """Says how a trail went, and returns its new strength."""
        if isinstance(outcome, bool):
            outcome = "worked" if outcome else "failed"
        if outcome not in get_args(Outcome):
            raise InputError(f"an outcome is one of {', '.join(get_args(Outcome))}, not {outcome!r}")
        if len(_checked_text(notes, "notes")) > _MAX_NOTE_CHARS:
            raise InputError(f"notes may take {_MAX_NOTE_CHARS:,} characters, and these take {len(notes):,}")
        report = {"outcome": outcome, "notes": notes, "environment": this_machine()}
        if (answer := self._backend.report(_normal_id(trail_id), report)) is None:
            raise _unknown(trail_id)
        _, strength = answer
        return strength

    def withdraw(self, trail_id: str) -> None:
        if not self._backend.withdraw(_normal_id(trail_id)):
            raise _unknown(trail_id)

    def __iter__(self) -> Iterator[Found]:
        """Every trail but the shipped ones, latest activity first."""
        cursor = None
        while True:
            items, cursor = self._backend.feed(cursor, _PAGE)
            yield from each_found(items)
            if cursor is None:
                return

    def export(self) -> Iterator[bytes]:
        """Lines for `import_file`, oldest first, so that an amendment follows what it amends."""
        from messor.trails.transfer import export_line

        items = [found.data for found in self]
        items.sort(key=lambda item: (item["created_at"], not item.get("amended_by")))
        return map(export_line, items)

    def import_file(self, path: str) -> dict[str, int]:
        """Adds an export's trails to this machine's store, all or none. Counts them by status."""
        from messor.trails.transfer import read_export

        statuses = self._local.publish_all(read_export(path))
        return dict(Counter(json.decode(status)["status"] for status in statuses))

    def draft(self, history: Iterable[Step]) -> list[str]:
        """Drafts a trail for each error that a history solves, and returns the drafts' ids.

        Drafts stay on this machine until `approve`, unless the `publish_drafts` setting is on.
        """
        ids = list(self._drafts.add(history))
        if self._publishes_drafts:
            for draft_id in ids:
                self.approve(draft_id)
        return ids

    def drafts(self) -> dict[str, Json]:
        return self._drafts.waiting()

    def approve(self, draft_id: str) -> Found:
        found = self.publish(trail=self._drafts.get(draft_id))
        self._drafts.close(draft_id)
        return found

    def discard(self, draft_id: str) -> None:
        self._drafts.close(draft_id)

    @cached_property
    def _drafts(self) -> Drafts:
        from messor.trails.drafts import Drafts

        return Drafts(self._store)


def fingerprint(error_text: str) -> str:
    """A key that is equal for equal errors. A whole log is fine: the error that matters is found in it."""
    return _core.fingerprint(_checked_text(error_text, "the error"))


def _checked_text(text: object, name: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"{name} must be text, not {type(text).__name__}")
    return text


def _normal_id(trail_id: str) -> str:
    return _checked_text(trail_id, "a trail's id").strip().lower()


def _unknown(trail_id: str) -> InputError:
    return InputError(f"there is no trail {trail_id!r}")
