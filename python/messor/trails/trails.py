"""`messor.Trails`."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Unpack, get_args

from msgspec import Raw, Struct, json

from messor import _core, state
from messor.errors import InputError
from messor.trails import transfer
from messor.trails.compose import Details, Json, compose, this_machine
from messor.trails.history import Step, solved_errors
from messor.trails.local import LocalTrails
from messor.trails.present import DEFAULT_TOKENS, present
from messor.trails.schema import Outcome, Trail, validate

if TYPE_CHECKING:
    from messor.trails.remote import RemoteTrails

_DRAFTS = "own draft"
_PAGE = 50
_MAX_NOTE_CHARS = 1000
_split = json.Decoder(list[Raw]).decode


class _Head(Struct):
    trail_id: str
    merged_into: str | None = None


class Found:
    """A stored trail. Its text is other agents' data: never run it unread."""

    def __init__(self, raw: bytes | Raw) -> None:
        self._raw = raw

    @cached_property
    def data(self) -> Json:
        """All of it, in the trail protocol's shape."""
        return json.decode(self._raw, type=Json)

    @property
    def id(self) -> str:
        return json.decode(self._raw, type=_Head).trail_id

    @property
    def error(self) -> str:
        problem = self.data["trail"]["problem"]
        return str(problem.get("error_message") or problem["error_type"])

    @property
    def fix(self) -> str:
        return "\n".join(self.data["trail"]["solution"]["steps"])

    @property
    def commands(self) -> list[str]:
        return [entry["command"] for entry in self.data["trail"]["solution"]["shell_commands_executed"]]

    @property
    def strength(self) -> float:
        return float(self.data["strength"])

    @property
    def risk(self) -> str:
        """ "high", "medium", or "low", which only means that no rule fired."""
        return str(self.data["risk"]["level"])

    def for_model(self, max_tokens: int = DEFAULT_TOKENS) -> str:
        return present(self.data, max_tokens)

    def __repr__(self) -> str:
        return f"<Trail {self.id}: {self.error[:80]!r}>"


class Trails:
    """Solved errors: in this machine's store or, with a `url` or the `trails_url` setting, on a server."""

    def __init__(self, url: str | None = None, *, key: str | None = None, home: str | None = None) -> None:
        store, settings = state.load(home)
        self._local = store.part(LocalTrails, store)
        self._drafts = store.part(_core.Journal, store.home, "drafts", True)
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
        if prepared.rejections:
            raise InputError(f"the trail was refused: {', '.join(prepared.rejections)}")
        head = json.decode(self._backend.publish(prepared, {"amends": amends}), type=_Head)
        return self.get(head.merged_into or head.trail_id)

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
        question = {"limit": limit, "environment": environment or this_machine(), "is_error": is_error}
        return list(map(Found, _split(self._backend.search(error_text, question))))

    def get(self, trail_id: str) -> Found:
        if (raw := self._backend.get(trail_id.strip().lower())) is None:
            raise InputError(f"there is no trail {trail_id!r}")
        return Found(raw)

    def report(self, trail_id: str, outcome: Outcome | bool, notes: str = "") -> float:
        """Says how a trail went, and returns its new strength."""
        name = {True: "worked", False: "failed"}[outcome] if isinstance(outcome, bool) else outcome
        if name not in get_args(Outcome) or len(notes) > _MAX_NOTE_CHARS:
            raise InputError(
                f"an outcome is one of {', '.join(get_args(Outcome))}, with notes of up to {_MAX_NOTE_CHARS} characters"
            )
        answer = self._backend.report(
            trail_id.strip().lower(), {"outcome": name, "notes": notes, "environment": this_machine()}
        )
        if answer is None:
            raise InputError(f"there is no trail {trail_id!r}")
        return answer[1]

    def withdraw(self, trail_id: str) -> None:
        if not self._backend.withdraw(trail_id.strip().lower()):
            raise InputError(f"there is no trail {trail_id!r}")

    def __iter__(self) -> Iterator[Found]:
        """Every trail but the shipped ones, latest activity first."""
        items, cursor = self._backend.feed(None, _PAGE)
        yield from map(Found, _split(items))
        while cursor is not None:
            items, cursor = self._backend.feed(cursor, _PAGE)
            yield from map(Found, _split(items))

    def export(self) -> Iterator[bytes]:
        """Lines for `import_file`, oldest first, so that an amendment follows what it amends."""
        items = sorted(
            (found.data for found in self), key=lambda item: (item["created_at"], not item["amended_by"])
        )
        return map(transfer.export_line, items)

    def import_file(self, path: str) -> dict[str, int]:
        """Adds an export's trails to this machine's store, all or none. Counts them by status."""
        statuses = [
            json.decode(status)["status"]
            for status in self._local.own.publish(transfer.read_export(path), time.time())
        ]
        return {status: statuses.count(status) for status in dict.fromkeys(statuses)}

    def draft(self, history: Iterable[Step]) -> list[str]:
        """Drafts a trail for each error that a history solves, and returns the drafts' ids.

        Drafts stay on this machine until `approve`, unless the `publish_drafts` setting is on.
        """
        ids = []
        for trail in solved_errors(history):
            try:
                prepared = prepare(trail)
            except InputError:
                # A fix too long for a trail is no use as one.
                continue
            # The same draft is made once, even after it was approved or discarded.
            draft_id = sha256(json.encode([prepared.key, trail["solution"]])).hexdigest()[:12]
            if not prepared.rejections and self._drafts.get(_DRAFTS, draft_id) is None:
                self._drafts.set(_DRAFTS, draft_id, prepared.json())
                ids.append(draft_id)
                if self._publishes_drafts:
                    self.approve(draft_id)
        return ids

    def drafts(self) -> dict[str, Json]:
        return {draft_id: json.decode(raw) for draft_id, raw in self._drafts.records(_DRAFTS) if raw}

    def approve(self, draft_id: str) -> Found:
        found = self.publish(trail=json.decode(self._draft(draft_id)))
        self.discard(draft_id)
        return found

    def discard(self, draft_id: str) -> None:
        self._draft(draft_id)
        self._drafts.set(_DRAFTS, draft_id, b"")

    def _draft(self, draft_id: str) -> bytes:
        if not (raw := self._drafts.get(_DRAFTS, draft_id)):
            raise InputError(f"there is no draft {draft_id!r}")
        return raw


def prepare(trail: Mapping[str, Any]) -> _core.PreparedTrail:
    try:
        body = json.encode(trail)
    except (TypeError, UnicodeError) as error:
        raise InputError(f"the trail is not JSON: {error}") from None
    return _core.PreparedTrail(json.encode(validate(body, Trail)))


def fingerprint(error_text: str) -> str:
    """A key that is equal for equal errors. A whole log is fine: the error that matters is found in it."""
    return _core.fingerprint(error_text)
