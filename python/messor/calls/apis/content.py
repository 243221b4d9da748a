"""What requests and answers say, for the features that must look inside them."""

from abc import ABC, abstractmethod
from typing import Any

from msgspec import json

from messor._core import Request
from messor.calls.apis.base import Api
from messor.routing.drafts import Draft, Expected, decoded, is_valid
from messor.tools.schemas import declarations

Json = dict[str, Any]
# With more, an answer that has no text holds something else, such as audio.
_MOST_TOKENS_OF_NOTHING = 5
_MALFORMED = (ValueError, OverflowError, RecursionError, AttributeError, LookupError, TypeError)


class Content(ABC):
    path = ""
    """What follows a base URL."""

    def draft(self, body: bytes) -> Draft | None:
        """None if the answer is not in the API's shape."""
        try:
            draft = self._draft(json.decode(body))
        except _MALFORMED:
            return None
        return draft if isinstance(draft.text, str) else None

    def expected(self, request: Request) -> Expected:
        try:
            tools = {
                tool.name: tool.parameters
                for tool in declarations(json.decode(request.field("tools") or b"[]"))
            }
            schema, logprobs = self._asked(json.decode(request.options()))
        except _MALFORMED:
            return Expected()
        return Expected(schema, tools or None, logprobs)

    def is_useless(self, request: Request, body: bytes, output_tokens: int) -> bool:
        """Whether the answer is empty, or breaks the schema that its request gave it."""
        try:
            schema = self._asked(json.decode(request.options()))[0]
        except _MALFORMED:
            return False
        if schema is None and output_tokens > _MOST_TOKENS_OF_NOTHING:
            return False
        return (draft := self.draft(body)) is not None and not is_valid(draft, Expected(schema))

    def retarget(self, request: Request, url: str, model: str, base_url: str | None) -> tuple[str, bytes]:
        """The URL and body of the same request to another model."""
        target = base_url.rstrip("/") + self.path if base_url else url
        return target, request.edit({"model": json.encode(model)})

    def key_header(self, key: str) -> tuple[bytes, bytes]:
        return b"authorization", f"Bearer {key}".encode()

    @abstractmethod
    def _draft(self, answer: Json) -> Draft: ...

    @abstractmethod
    def _asked(self, options: Json) -> tuple[Json | None, bool]:
        """The schema of the answer, and whether log-probabilities were asked for."""


class _Chat(Content):
    path = "/chat/completions"

    def _draft(self, answer: Json) -> Draft:
        choice = answer["choices"][0]
        calls = [call["function"] for call in choice["message"].get("tool_calls") or () if "function" in call]
        return Draft(
            choice["message"].get("content") or "",
            [(call["name"], decoded(call["arguments"] or "{}")) for call in calls],
            [float(token["logprob"]) for token in (choice.get("logprobs") or {}).get("content") or ()],
            choice["finish_reason"] in ("stop", "tool_calls"),
        )

    def _asked(self, options: Json) -> tuple[Json | None, bool]:
        form = options.get("response_format") or {}
        return _schema(form, form.get("json_schema") or {}), bool(options.get("logprobs"))


class _Responses(Content):
    path = "/responses"

    def _draft(self, answer: Json) -> Draft:
        parts = [part for item in answer["output"] if item["type"] == "message" for part in item["content"]]
        return Draft(
            "".join(part.get("text", "") for part in parts),
            [
                (item["name"], decoded(item["arguments"] or "{}"))
                for item in answer["output"]
                if item["type"] == "function_call"
            ],
            [float(token["logprob"]) for part in parts for token in part.get("logprobs") or ()],
            answer["status"] == "completed",
        )

    def _asked(self, options: Json) -> tuple[Json | None, bool]:
        form = (options.get("text") or {}).get("format") or {}
        return _schema(form, form), "message.output_text.logprobs" in (options.get("include") or ())


class _Messages(Content):
    path = "/v1/messages"

    def key_header(self, key: str) -> tuple[bytes, bytes]:
        return b"x-api-key", key.encode()

    def _draft(self, answer: Json) -> Draft:
        return Draft(
            "".join(block["text"] for block in answer["content"] if block["type"] == "text"),
            [(block["name"], block["input"]) for block in answer["content"] if block["type"] == "tool_use"],
            finished=answer["stop_reason"] in ("end_turn", "stop_sequence", "tool_use", "pause_turn"),
        )

    def _asked(self, options: Json) -> tuple[Json | None, bool]:
        form = (options.get("output_config") or {}).get("format") or {}
        return _schema(form, form), False


class _Gemini(Content):
    def retarget(self, request: Request, url: str, model: str, base_url: str | None) -> tuple[str, bytes]:
        start, _, rest = url.rpartition("/models/")
        method = rest.partition(":")[2]
        if base_url:
            version = start.split("/")[3]
            start = f"{base_url.rstrip('/')}/{version}"
            method = method.partition("?")[0] + ("?alt=sse" if "alt=sse" in method else "")
        return f"{start}/models/{model}:{method}", request.edit({})

    def key_header(self, key: str) -> tuple[bytes, bytes]:
        return b"x-goog-api-key", key.encode()

    def _draft(self, answer: Json) -> Draft:
        candidate = answer["candidates"][0]
        parts = [part for part in candidate["content"]["parts"] if not part.get("thought")]
        return Draft(
            "".join(part.get("text", "") for part in parts),
            [(call["name"], call.get("args") or {}) for part in parts if (call := part.get("functionCall"))],
            [float(candidate["avgLogprobs"])] if "avgLogprobs" in candidate else [],
            candidate["finishReason"] == "STOP",
        )

    def _asked(self, options: Json) -> tuple[Json | None, bool]:
        config = options.get("generationConfig") or {}
        schema = config.get("responseJsonSchema") or config.get("responseSchema") or {}
        is_json = config.get("responseMimeType") == "application/json"
        return schema if is_json else None, bool(config.get("responseLogprobs"))


_CONTENTS = {
    "openai-chat": _Chat(),
    "openai-responses": _Responses(),
    "anthropic-messages": _Messages(),
    "gemini": _Gemini(),
}


def content_of(api: Api) -> Content | None:
    """None for an API that holds no conversation."""
    return _CONTENTS.get(api.name)


def _schema(form: Json, holder: Json) -> Json | None:
    return holder.get("schema") or {} if form.get("type") in ("json_object", "json_schema") else None
