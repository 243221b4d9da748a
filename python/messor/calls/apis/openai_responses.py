"""OpenAI's Responses API."""

from msgspec import Raw, Struct, json

from messor._core import Request
from messor.calls.apis.base import (
    Api,
    Count,
    Fields,
    ModelName,
    Options,
    Reading,
    only_fields,
    with_path_suffix,
)
from messor.calls.apis.openai_usage import OpenAIUsage
from messor.spend.usage import Usage

_COUNTED = (
    "model",
    "input",
    "instructions",
    "tools",
    "tool_choice",
    "text",
    "reasoning",
    "previous_response_id",
    "conversation",
)
_LAST_EVENTS = {"response.completed", "response.incomplete", "response.failed"}
# Compaction takes no output limit, so a budget allows it this much.
_COMPACTION_TOKENS = 32_000
_DEFAULT_IMAGE_MODEL = "gpt-image-2.6-sunburst"
_IMAGE_TOKENS = 8000


class _CacheOptions(Struct):
    prewarm: object = None


class _MultiAgent(Struct):
    enabled: object = None


class _Tool(Struct):
    type: str | None = None
    model: ModelName | None = None


class _Options(Struct):
    model: ModelName
    max_output_tokens: Count = None
    temperature: float | None = None
    service_tier: str | None = None
    previous_response_id: str | None = None
    conversation: object = None
    prompt: object = None
    stream: bool | None = None
    background: bool | None = None
    prompt_cache_options: _CacheOptions | None = None
    multi_agent: _MultiAgent | None = None


class _Action(Struct):
    type: str | None = None


class _Part(Struct):
    type: str | None = None


class _Item(Struct):
    type: str | None = None
    action: _Action | str | None = None
    content: list[_Part | str] | str | None = None


class _Searches(Struct):
    num_requests: Count = None


class _Images(Struct):
    input_tokens: Count = None
    output_tokens: Count = None


class _ToolUsage(Struct):
    image_gen: _Images | None = None
    web_search: _Searches | None = None


class _Response(Struct):
    id: str | None = None
    model: str | None = None
    status: str | None = None
    service_tier: str | None = None
    output: list[_Item] | None = None
    usage: OpenAIUsage | None = None
    tools: Raw = Raw(b"null")
    tool_usage: _ToolUsage | None = None
    error: object = None


class _Event(Struct):
    type: str = ""
    delta: Raw = Raw()
    response: _Response | None = None


_REFUSAL = _Part("refusal")
_decode_options = json.Decoder(_Options, strict=False).decode
_decode_response = json.Decoder(_Response, strict=False).decode
_decode_event = json.Decoder(_Event, strict=False).decode


class Responses(Api):
    name = "openai-responses"
    takes_cache_key = True
    text_type = "input_text"
    least_output_limit = 16

    def options(self, request: Request, url: str) -> Options:
        sent = _decode_options(request.options())
        hidden_input = bool(sent.previous_response_id or sent.conversation or sent.prompt)
        warms_up = sent.prompt_cache_options and sent.prompt_cache_options.prewarm
        image_model = _image_model(request.field("tools") or b"null") if request.hosted_tools else None
        return Options(
            sent.model,
            output_limit=_COMPACTION_TOKENS if "/responses/compact" in url else sent.max_output_tokens,
            tier=sent.service_tier or "",
            repeatable=sent.temperature == 0,
            stateful=hidden_input or bool(sent.background or warms_up),
            hidden_input=hidden_input,
            streamed=bool(sent.stream),
            is_kept=True,
            previous_id=sent.previous_response_id,
            tool_calls=((image_model, _IMAGE_TOKENS),) if image_model else (),
            unbounded_by="multi_agent" if sent.multi_agent and sent.multi_agent.enabled else "",
            in_background=bool(sent.background),
        )

    def read_body(self, body: bytes, reading: Reading) -> None:
        _read(_decode_response(body), reading)

    def read_event(self, data: bytes, reading: Reading) -> bool:
        if data != b"[DONE]":
            event = _decode_event(data)
            reading.output_chars += len(event.delta)
            reading.failed |= event.type == "error"
            if event.response and event.type in _LAST_EVENTS:
                _read(event.response, reading)
        return False

    def output_limit_fields(self, request: Request, tokens: int, provider: str) -> Fields:
        return {"max_output_tokens": b"%d" % tokens}

    def count_request(self, request: Request, url: str) -> tuple[str, bytes]:
        count_url = with_path_suffix(url.replace("/responses/compact", "/responses"), "/input_tokens")
        return count_url, only_fields(request, _COUNTED)


def _read(response: _Response, reading: Reading) -> None:
    reading.id, reading.model, reading.tier = response.id, response.model, response.service_tier
    reading.finished, reading.is_final = response.status == "completed", True
    reading.failed |= bool(response.error)
    reading.refused = any(
        _REFUSAL in item.content for item in response.output or () if isinstance(item.content, list)
    )
    if response.tool_usage and response.tool_usage.web_search:
        searches = response.tool_usage.web_search.num_requests or 0
    else:
        calls = (item for item in response.output or () if item.type == "web_search_call")
        searches = sum(not isinstance(call.action, _Action) or call.action.type == "search" for call in calls)
    if (images := response.tool_usage.image_gen if response.tool_usage else None) and images.output_tokens:
        used = Usage(images.input_tokens or 0, output=images.output_tokens, image_output=images.output_tokens)
        reading.extra_calls = [(_image_model(response.tools) or _DEFAULT_IMAGE_MODEL, used)]
    if response.usage:
        response.usage.read_into(reading, searches)


def _image_model(tools: bytes | Raw) -> str | None:
    offered = json.decode(tools, type=list[_Tool] | None) or ()
    return next(
        (tool.model or _DEFAULT_IMAGE_MODEL for tool in offered if tool.type == "image_generation"), None
    )
