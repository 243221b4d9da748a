"""Trails that wait for a person's approval. A draft's id is the only credential for it."""

import secrets
import time
import uuid

from msgspec import Raw, Struct, json, msgpack

from messor import _core
from messor.service.http import Exchange, Problem, Route
from messor.service.trail_api import TrailApi, preview
from messor.trails.schema import Trail

_DRAFTS = "draft"
_LIFETIME_SECONDS = 1800
_SWEEP_SECONDS = 300


class _Draft(Struct):
    trail: bytes
    publication: dict[str, str | None]
    """It holds the trail's id, so that approving twice publishes once."""
    expires: float
    redactions: dict[str, int] = {}
    """A second pass over the redacted trail would find none."""
    state: str = "pending"


class DraftApi:
    def __init__(self, api: TrailApi) -> None:
        self._api, self._journal, self._swept = api, api.trails.journal, 0.0
        self.routes = [
            Route("POST", "/v1/drafts", self._create, body=Trail),
            Route("GET", "/v1/drafts/{id}", self._show, "open"),
            Route("POST", "/v1/drafts/{id}/publish", self._publish, "open"),
            Route("POST", "/v1/drafts/{id}/discard", self._discard, "open"),
        ]

    async def _create(self, exchange: Exchange, _: str) -> None:
        """Keep a trail for half an hour, for a person to approve."""
        trail, amends = await self._api.prepared(exchange), exchange.query.get("amends")
        self._api.callers.charge(exchange, "draft_limited")
        if amends and self._status(amends).get("status") not in ("indexed", "merged"):
            raise Problem(400, "invalid_request", "amends: there is no such trail")
        self._sweep()
        draft_id = secrets.token_hex(16)
        publication = {
            "author": self._api.callers.agent(exchange),
            "amends": amends,
            "trail_id": str(uuid.uuid4()),
        }
        self._save(
            draft_id, _Draft(trail.json(), publication, time.time() + _LIFETIME_SECONDS, trail.redactions)
        )
        scheme = "https" if exchange.headers.get("x-forwarded-proto") == "https" else "http"
        url = f"{scheme}://{exchange.headers.get('host')}/approve#{draft_id}"
        answer = {
            "draft_id": draft_id,
            "approve_url": url,
            "expires_in": _LIFETIME_SECONDS,
            "trail": Raw(trail.json()),
        }
        exchange.send_json(answer | preview(trail), 201)

    async def _show(self, exchange: Exchange, draft_id: str) -> None:
        """A draft and its state."""
        self._send(exchange, draft_id, self._load(exchange, draft_id))

    async def _publish(self, exchange: Exchange, draft_id: str) -> None:
        """Approve a draft."""
        draft = self._pending(exchange, draft_id)
        self._api.trails.publish(_core.PreparedTrail(draft.trail), draft.publication)
        self._close(exchange, draft_id, draft, "published")

    async def _discard(self, exchange: Exchange, draft_id: str) -> None:
        """Delete a draft's content."""
        self._close(exchange, draft_id, self._pending(exchange, draft_id), "discarded")

    def _close(self, exchange: Exchange, draft_id: str, draft: _Draft, state: str) -> None:
        draft.state, draft.trail = state, b""
        self._save(draft_id, draft)
        self._send(exchange, draft_id, draft)

    def _send(self, exchange: Exchange, draft_id: str, draft: _Draft) -> None:
        answer: dict[str, object] = {"draft_id": draft_id, "state": draft.state}
        if draft.state == "pending":
            answer |= preview(_core.PreparedTrail(draft.trail)) | {
                "trail": Raw(draft.trail),
                "redactions": draft.redactions,
                "expires_in": int(draft.expires - time.time()),
            }
        elif draft.state == "published":
            status = self._status(draft.publication["trail_id"] or "")
            answer |= {
                "trail_id": status.get("trail_id"),
                "trail_status": status.get("status"),
                "reasons": status.get("reasons", []),
            }
        exchange.send_json(answer, headers=[("cache-control", "no-store")])

    def _status(self, trail_id: str) -> dict[str, object]:
        return json.decode(self._api.trails.get(trail_id) or b"{}", type=dict[str, object])

    def _pending(self, exchange: Exchange, draft_id: str) -> _Draft:
        if (draft := self._load(exchange, draft_id)).state != "pending":
            raise Problem(409, draft.state, f"the draft is {draft.state} already")
        return draft

    def _load(self, exchange: Exchange, draft_id: str) -> _Draft:
        self._api.callers.charge(exchange)
        record = self._journal.get(_DRAFTS, draft_id)
        if record is None or (draft := msgpack.decode(record, type=_Draft)).expires < time.time():
            raise Problem(404, "not_found", "there is no such draft, or it has expired")
        return draft

    def _save(self, draft_id: str, draft: _Draft) -> None:
        self._journal.set(_DRAFTS, draft_id, msgpack.encode(draft))

    def _sweep(self) -> None:
        if (now := time.time()) > self._swept + _SWEEP_SECONDS:
            self._swept = now
            for draft_id, record in self._journal.records(_DRAFTS):
                if msgpack.decode(record, type=_Draft).expires < now:
                    self._journal.set(_DRAFTS, draft_id, None)
