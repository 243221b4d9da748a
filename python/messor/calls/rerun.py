"""The cache step inside a golden: answers come from its recordings, and never from the response cache."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, urlsplit

from msgspec import DecodeError, json

from messor.cache.recordings import Recording, Take, Use, data_without, secrets_in, without
from messor.cache.responses import Stored
from messor.calls.call import Call
from messor.calls.engine import Engine
from messor.calls.meter import Metered
from messor.calls.reuse import Reuse
from messor.calls.steps import Answer, Steps
from messor.money import to_nanos, to_usd

# Frameworks fill these with new ids in each run, and they cannot change an answer.
_LABELS = frozenset(("metadata", "prompt_cache_key", "safety_identifier", "user"))
# A request hands these to the provider for remote MCP servers.
_SERVER_CREDENTIAL = re.compile(
    r'("(?:authorization(?:_token)?|x-api-key)":)"(?:[^"\\]|\\.)*"', re.IGNORECASE
)


class Rerun(Reuse):
    def __init__(self, engine: Engine, take: Take) -> None:
        super().__init__(engine, "replay")
        self._take = take
        self._noted: set[str] = set()

    def applies(self, call: Call) -> bool:
        return True

    def answer(self, call: Call, fetch: Callable[[Call], Steps[Answer]], variant: str) -> Steps[Answer]:
        take, secrets = self._take, _secrets(call)
        for secret in set(secrets) - self._noted:
            take.note_secret(secret)
            self._noted.add(secret)
        endpoint = f"{call.api.name} {urlsplit(call.url).path.rstrip('/').rpartition('/')[2]}"
        try:
            request = _portable(call.body, secrets)
        except (DecodeError, UnicodeDecodeError, RecursionError) as error:
            take.refuse(f"a request cannot be read ({error})")
        digest = hashlib.sha256(json.encode([endpoint, variant, request], order="sorted")).hexdigest()
        name = take.claim(digest[:16])
        if take.mode == "replay":
            return self._replay(call, name)

        def done(metered: Metered) -> None:
            cost = None if metered.cost is None else to_usd(metered.cost)
            tokens = sum(row.usage.prompt + row.usage.output for row in metered.rows)
            take.note(Use(cost, tokens))
            body = answer.reply.body or metered.body
            if not body or metered.row.status != "ok":
                # The SDK's retry is the same request, not the next one.
                take.release(name)
            elif take.mode == "record":
                kind, text = answer.reply.content_type, body.decode(errors="replace")
                if text.startswith("{"):
                    readable = data_without(secrets, json.decode(text))
                else:
                    readable = [_line_without(secrets, line) for line in without(secrets, text).split("\n")]
                take.put(name, Recording(endpoint, metered.row.model, cost, tokens, request, kind, readable))

        call.keeps_answer = True
        try:
            answer = yield from fetch(call)
        except BaseException:
            take.release(name)
            raise
        answer.when_metered(done)
        return answer

    def _replay(self, call: Call, name: str) -> Answer:
        found = self._take.get(name)
        if found is None:
            asked = without(_secrets(call), call.request.latest_user_text())
            self._take.refuse(f"no recorded answer for a request to {call.options.model} ({asked[:80]!r})")
        self._take.note(Use(found.cost_usd, found.tokens))
        cost = None if found.cost_usd is None else to_nanos(found.cost_usd, "cost_usd")
        stored = Stored(call.at, found.model, found.content_type, found.body(), cost, cost)
        return self._hit(call, b"", stored, f" of a golden ({name})")

    def _judge(self, key: bytes, score: float) -> None:
        """A failed outcome evicts nothing: recordings change only when the user updates them."""


def _secrets(call: Call) -> list[str]:
    sent = [
        value.decode("latin-1").removeprefix("Bearer ")
        for name, value in call.headers
        if name.lower().endswith((b"authorization", b"api-key"))
    ]
    return secrets_in(os.environ, sent + parse_qs(urlsplit(call.url).query).get("key", []))


def _portable(body: bytes, secrets: list[str]) -> Any:
    fields = {name: value for name, value in json.decode(body).items() if name not in _LABELS}
    text = json.encode(data_without(secrets, fields)).decode()
    return json.decode(_SERVER_CREDENTIAL.sub(r'\1"<secret>"', text))


def _line_without(secrets: list[str], line: str) -> str:
    """A line of a stream. Some providers escape more than JSON asks for, such as `=`."""
    with suppress(DecodeError):
        event = json.decode(line.removeprefix("data:"))
        if line.startswith("data:") and (hidden := data_without(secrets, event)) != event:
            return f"data: {json.encode(hidden).decode()}" + "\r" * line.endswith("\r")
    return line
