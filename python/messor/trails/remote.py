"""Trails on a server that speaks the trail protocol. All that is sent has been redacted here."""

import os
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

import httpx2
from msgspec import DecodeError, convert, json

from messor import _core
from messor.errors import InputError, StoreError
from messor.state import Store
from messor.trails import answers
from messor.trails.local import NONE_FOUND
from messor.trails.schema import PROTOCOL_VERSION

_TIMEOUT_SECONDS = 5
_MAX_QUERY_CHARS = 2000


class RemoteTrails:
    def __init__(self, store: Store, url: str, key: str | None) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError(f"a trail server's url must start with http:// or https://, not {url!r}")
        journal = store.journal("trails", precious=True)
        if (agent := journal.get("identity", "agent")) is None:
            journal.set("identity", "agent", agent := os.urandom(16).hex().encode())
        headers = {"x-myrmo-agent": agent.decode(), "content-type": "application/json"} | (
            {"authorization": f"Bearer {key}"} if key else {}
        )
        self._http = httpx2.Client(
            base_url=f"{url.rstrip('/')}/v1", headers=headers, timeout=_TIMEOUT_SECONDS
        )

    def search(self, log: str, question: Mapping[str, Any]) -> bytes:
        found = _core.find_error(log, question.get("is_error", True))
        if not found or not found["is_specific"]:
            return NONE_FOUND
        options = {
            name: question[name] for name in ("limit", "min_strength", "environment") if question.get(name)
        }
        body = {"query": found["text"][:_MAX_QUERY_CHARS], **options}
        answer = self._ask("POST", "/search", answers.Search, body)
        results = answer["results"] if answer else []
        return json.encode(list(_fit_results(results, found["text"])))

    def get(self, trail_id: str) -> bytes | None:
        status = self._ask("GET", _path(trail_id), answers.Status)
        return None if status is None else json.encode(_with_own_risk(status))

    def publish(self, trail: _core.PreparedTrail, publication: Mapping[str, Any]) -> bytes:
        query = {"amends": publication["amends"]} if publication.get("amends") else None
        queued = self._ask("POST", "/trails", answers.Status, json.decode(trail.json()), query)
        if queued is None:
            raise StoreError(f"{self._http.base_url} takes no trails")
        return self.get(queued["trail_id"]) or json.encode(queued)

    def report(self, trail_id: str, report: Mapping[str, Any]) -> tuple[bool, float] | None:
        body = {
            "protocol_version": PROTOCOL_VERSION,
            "outcome": report["outcome"],
            "agent_info": {"model": "unknown", "framework": "messor"},
        }
        notes = {"notes": _core.redact(report["notes"])} if report.get("notes") else {}
        answer = self._ask("POST", f"{_path(trail_id)}/outcomes", answers.Report, body | notes)
        return None if answer is None else (answer["counted"], answer["strength"])

    def withdraw(self, trail_id: str) -> bool:
        return self._ask("DELETE", _path(trail_id), answers.Status) is not None

    def feed(self, cursor: str | None, limit: int) -> tuple[bytes, str | None]:
        query = {"limit": limit, "cursor": cursor} if cursor else {"limit": limit}
        if (page := self._ask("GET", "/feed", answers.Feed, query=query)) is None:
            return NONE_FOUND, None
        return json.encode(list(map(_with_own_risk, page["items"]))), page.get("next_cursor")

    def _ask(
        self, method: str, path: str, shape: type, body: object = None, query: Mapping[str, Any] | None = None
    ) -> dict[str, Any] | None:
        """The whole answer, which has at least the fields of `shape`. None for a 404."""
        try:
            response = self._http.request(
                method, path, content=None if body is None else json.encode(body), params=query
            )
            answer = json.decode(response.content, type=dict[str, Any])
            if response.is_success:
                convert(answer, shape)
                return answer
        except (httpx2.HTTPError, DecodeError) as error:
            host = self._http.base_url.host
            raise StoreError(f"the trail server at {host} gave no usable answer: {error}") from None
        if response.status_code == 404:
            return None
        kind = InputError if response.status_code in (400, 403) else StoreError
        raise kind(f"the trail server answered {response.status_code}: {answer.get('error')}")


def _path(trail_id: str) -> str:
    return f"/trails/{quote(trail_id, safe='')}"


def _fit_results(results: list[dict[str, Any]], error: str) -> Iterator[dict[str, Any]]:
    """A server may screen less and match more loosely, and what it finds can go straight to a model."""
    for result in results:
        trail = _prepared(result)
        notes = (caveat["note"] for caveat in result.get("caveats", ()))
        if trail.answers(error) and not trail.rejections and not any(map(_core.instructs_a_model, notes)):
            yield result | _own_risk(trail)


def _with_own_risk(result: dict[str, Any]) -> dict[str, Any]:
    return result | _own_risk(_prepared(result)) if result.get("trail") else result


def _own_risk(trail: _core.PreparedTrail) -> dict[str, Any]:
    """A server's word that a command is safe is not taken."""
    return {"risk": _core.assess_commands(trail.commands())}


def _prepared(result: dict[str, Any]) -> _core.PreparedTrail:
    return _core.PreparedTrail(json.encode(result["trail"]))
