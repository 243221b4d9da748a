"""The trail protocol."""

import re
import time
from collections.abc import Mapping
from typing import Any, TypeVar

from msgspec import Raw, Struct, json

from messor import _core
from messor.service.access import PERSONAL_HEADERS
from messor.service.http import JSON, Exchange, Problem, Route
from messor.service.trail_callers import Callers
from messor.service.turns import SharedCommit
from messor.state import Store
from messor.trails.local import NONE_FOUND, LocalTrails
from messor.trails.present import NOTICE
from messor.trails.schema import (
    MAX_TRAIL_BYTES,
    PROTOCOL_VERSION,
    InvalidTrail,
    Report,
    Search,
    Trail,
    validate,
)

T = TypeVar("T")

LOOK_UP_PATH = "/v1/trails/by-fingerprint/{fingerprint}"
# A trail's strength fades, but not by a thousandth in this time.
_KEPT_SECONDS = 600
_KEY = re.compile(r"fp[12]_[0-9a-f]{16}")
_RESULT_SET = b'{"fingerprint":"%s","notice":' + json.encode(NOTICE) + b',"results":%s}'


class _Published(Struct):
    trail_id: str


class TrailApi:
    def __init__(self, store: Store, settings: Mapping[str, Any], requires_keys: bool) -> None:
        self.trails = store.part(LocalTrails, store)
        self.callers, self._requires_keys = Callers(settings, requires_keys), requires_keys
        self._publications = SharedCommit(self.trails.publish_all)
        self._outcomes = SharedCommit(self.trails.report_all)
        self.kept = (
            None
            if requires_keys
            else _core.KeptResponses(LOOK_UP_PATH.partition("{")[0], PERSONAL_HEADERS, self._revision)
        )
        audience = "private" if requires_keys else "public"
        self._hit_headers = [JSON, ("cache-control", f"{audience}, max-age=300")]
        self._miss_headers = [("cache-control", f"{audience}, max-age=60")]
        self.routes = [
            Route("GET", LOOK_UP_PATH, self._look_up),
            Route("POST", "/v1/search", self._search, body=Search),
            Route("POST", "/v1/trails", self._publish, body=Trail),
            Route("POST", "/v1/validate", self._validate, body=Trail),
            Route("GET", "/v1/trails/{id}", self._status),
            Route("DELETE", "/v1/trails/{id}", self._withdraw),
            Route("POST", "/v1/trails/{id}/outcomes", self._report, body=Report),
            Route("GET", "/v1/feed", self._feed),
            Route("GET", "/v1/version", self._version),
            Route("POST", "/v1/effort", self._effort),
        ]

    async def prepared(self, exchange: Exchange) -> _core.PreparedTrail:
        self.callers.charge(exchange)
        try:
            return _core.PreparedTrail(json.encode(validate(await exchange.body(MAX_TRAIL_BYTES), Trail)))
        except InvalidTrail as error:
            is_json = not error.cause.startswith(("JSON is malformed", "Input data was truncated"))
            raise Problem(
                400,
                "invalid_trail" if is_json else "invalid_request",
                str(error),
                [{"path": error.path, "message": error.cause}],
            ) from None

    async def _look_up(self, exchange: Exchange, key: str) -> None:
        """The strongest trails under a protocol key. A key that may stand for several causes has none."""
        self.callers.charge(exchange)
        if not _KEY.fullmatch(key):
            raise Problem(400, "invalid_request", "a fingerprint is fp2_ and 16 hex digits")
        if (found := self.trails.by_key(key)) == NONE_FOUND:
            raise Problem(404, "not_found", "no trail has this fingerprint", headers=self._miss_headers)
        exchange.send(200, self._hit_headers, _RESULT_SET % (key.encode(), found))

    def _revision(self) -> tuple[object, float]:
        return self.trails.revision(), time.monotonic() // _KEPT_SECONDS

    async def _search(self, exchange: Exchange, _: str) -> None:
        """The trails for an error's text."""
        self.callers.charge(exchange)
        search = await exchange.decoded(Search)
        if search.mode == "task":
            raise Problem(501, "no_task_index", "this server searches by error only")
        question = {
            "environment": search.environment,
            "limit": min(max(search.limit, 1), 10),
            "min_strength": search.min_strength,
        }
        exchange.send_json(
            _RESULT_SET
            % (_core.protocol_key(search.query).encode(), self.trails.search(search.query, question))
        )

    async def _publish(self, exchange: Exchange, _: str) -> None:
        """Keep a trail. It is stored, and can be found, before the answer is sent."""
        trail, amends = await self.prepared(exchange), exchange.query.get("amends")
        self.callers.charge(exchange, "publish_limited")
        status = await self._publications.submit(
            (trail, {"author": self.callers.agent(exchange), "amends": amends})
        )
        trail_id = json.decode(status, type=_Published).trail_id
        answer = {
            "trail_id": trail_id,
            "fingerprint": trail.key,
            "status": "queued",
            "status_url": f"/v1/trails/{trail_id}",
            "redactions": trail.redactions,
        }
        exchange.send_json(answer | ({"amends": amends} if amends else {}), 202)

    async def _validate(self, exchange: Exchange, _: str) -> None:
        """Check a trail without keeping it."""
        exchange.send_json({"valid": True, **preview(await self.prepared(exchange))})

    async def _status(self, exchange: Exchange, trail_id: str) -> None:
        """A trail and its status."""
        self.callers.charge(exchange)
        exchange.send_json(_found(self.trails.get(trail_id)))

    async def _withdraw(self, exchange: Exchange, trail_id: str) -> None:
        """Remove a trail. Only its author or an admin may."""
        self.callers.charge(exchange)
        if not _found(
            self.trails.withdraw(
                trail_id, None if exchange.key and exchange.key.admin else self.callers.agent(exchange)
            )
        ):
            raise Problem(403, "forbidden", "only its author or an admin may withdraw a trail")
        exchange.send_json({"trail_id": trail_id, "status": "removed"})

    async def _report(self, exchange: Exchange, trail_id: str) -> None:
        """Say how a trail went."""
        self.callers.charge(exchange)
        report = await exchange.decoded(Report)
        if report.solution_id not in (None, trail_id):
            raise Problem(400, "invalid_request", "solution_id is not the trail in the path")
        given = {
            "outcome": report.outcome,
            "agent": self.callers.agent(exchange),
            "notes": report.notes,
            "environment": report.environment,
        }
        counted, strength = _found(await self._outcomes.submit((trail_id, given)))
        exchange.send_json({"trail_id": trail_id, "counted": counted, "strength": strength}, 202)

    async def _feed(self, exchange: Exchange, _: str) -> None:
        """Trails by latest activity."""
        self.callers.charge(exchange)
        query = exchange.query
        limit, cursor = query.get("limit", "20"), query.get("cursor")
        if not all(re.fullmatch(r"[0-9]{1,18}", number) for number in (limit, cursor or "0")):
            raise Problem(400, "invalid_request", "limit and cursor are whole numbers")
        items, following = self.trails.feed(
            cursor or None, min(max(int(limit), 1), 50), query.get("category"), query.get("runtime")
        )
        exchange.send_json({"items": Raw(items), "next_cursor": following})

    async def _version(self, exchange: Exchange, _: str) -> None:
        """What this server offers."""
        colony = {
            "profile": "organisation",
            "keys_required": self._requires_keys,
            "kinds": ["fix"],
            "task_search": False,
            "effort": False,
            "people_detail": "aggregate",
            "holdout_percent": 0,
        }
        exchange.send_json(
            {
                "server": f"messor {_core.VERSION}",
                "protocol": PROTOCOL_VERSION,
                "clients": {},
                "colony": colony,
            }
        )

    async def _effort(self, exchange: Exchange, _: str) -> None:
        """Effort records are not collected."""
        raise Problem(404, "not_collected", "this server collects no effort records")


def preview(trail: _core.PreparedTrail) -> dict[str, object]:
    return {
        "fingerprint": trail.key,
        "redactions": trail.redactions,
        "risk": _core.assess_commands(trail.commands()),
    }


def _found(value: T | None) -> T:
    if value is None:
        raise Problem(404, "not_found", "there is no such trail")
    return value
