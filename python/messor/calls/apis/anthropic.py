"""Anthropic's Messages API."""

from msgspec import DecodeError, Raw, Struct, field, json

from messor._core import Request
from messor.calls.apis.base import (
    Api,
    Count,
    Fields,
    ModelName,
    Options,
    OtherCall,
    Reading,
    model_in,
    only_fields,
    with_member,
    with_path_suffix,
)
from messor.spend.prices import US_PREMIUM
from messor.spend.usage import Usage

_FINISHED = {"end_turn", "stop_sequence", "tool_use"}
_COUNTED = ("model", "messages", "system", "tools", "tool_choice", "thinking", "output_config")
_FREE_REFUSALS = (None, "cyber", "cryptanalysis", "general_harms")
# Allowances, where a request sets no limit of its own.
_ADVISOR_USES, _ADVISOR_TOKENS = 3, 8000
_RESUMED_REQUESTS = 4


class _Thread(Struct):
    previous_message_id: str | None = None


class _Resumption(Struct):
    token: object = None


class _OtherModel(Struct):
    """An entry of `fallbacks`, or a tool."""

    type: str | None = None
    model: ModelName | None = None
    max_tokens: Count = None
    max_uses: Count = None


class _Options(Struct):
    model: ModelName | None = None
    max_tokens: Count = None
    temperature: float | None = None
    stream: bool | None = None
    speed: str | None = None
    inference_geo: str | None = None
    container: object = None
    thread: _Thread | None = None
    mcp_servers: object = None
    resumption: _Resumption | None = None
    fallbacks: list[_OtherModel] | str | None = None


class _Details(Struct, gc=False):
    ephemeral_1h_input_tokens: Count = None
    thinking_tokens: Count = None
    web_search_requests: Count = None


class _Usage(Struct):
    type: str | None = None
    model: str | None = None
    input_tokens: Count = None
    output_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_creation: _Details | None = None
    output_tokens_details: _Details | None = None
    server_tool_use: _Details | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: "list[_Usage] | None" = None

    def over(self, earlier: Usage) -> Usage:
        """A stream's later counts replace its earlier ones, field by field."""
        written = _either(self.cache_creation_input_tokens, earlier.cache_write + earlier.cache_write_long)
        split, made, served = self.cache_creation, self.output_tokens_details, self.server_tool_use
        long = min(
            _either(split.ephemeral_1h_input_tokens if split else None, earlier.cache_write_long), written
        )
        return Usage(
            _either(self.input_tokens, earlier.input),
            _either(self.cache_read_input_tokens, earlier.cache_read),
            written - long,
            long,
            _either(self.output_tokens, earlier.output),
            _either(made.thinking_tokens if made else None, earlier.reasoning),
            searches=_either(served.web_search_requests if served else None, earlier.searches),
        )


class _Refusal(Struct):
    category: str | None = None


class _Block(Struct):
    """Only a `fallback` block has these."""

    declined_by: _OtherModel | None = field(default=None, name="from")
    trigger: _Refusal | None = None


class _Event(Struct):
    """A whole message has the same fields as the events of a stream, taken together."""

    type: str = ""
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    stop_details: _Refusal | None = None
    content: Raw = Raw(b"[]")
    content_block: _Block | None = None
    usage: _Usage | None = None
    message: "_Event | None" = None
    delta: dict[str, Raw] | None = None


_decode_options = json.Decoder(_Options, strict=False).decode
_decode_event = json.Decoder(_Event, strict=False).decode
_NOTHING = Usage()


class Messages(Api):
    name = "anthropic-messages"
    marked_cache = True

    def options(self, request: Request, url: str) -> Options:
        sent = _decode_options(request.options())
        previous_id = sent.thread.previous_message_id if sent.thread else None
        model, limit = self._model(sent, url), sent.max_tokens or 0
        is_resumed = bool(sent.resumption and sent.resumption.token)
        return Options(
            model,
            output_limit=sent.max_tokens,
            tier=sent.speed or "",
            repeatable=sent.temperature == 0,
            stateful=bool(sent.thread or sent.resumption or sent.container) or sent.max_tokens == 0,
            hosted_tools=bool(sent.mcp_servers),
            hidden_input=bool(previous_id) or is_resumed,
            is_kept=sent.thread is not None,
            previous_id=previous_id,
            most_hidden_tokens=_RESUMED_REQUESTS * limit if is_resumed and not previous_id else None,
            fallbacks=_fallbacks(sent, model, limit) if sent.fallbacks else (),
            tool_calls=_advisors(request) if request.hosted_tools else (),
            streamed=bool(sent.stream),
            premium=US_PREMIUM if sent.inference_geo == "us" else 1.0,
        )

    def read_body(self, body: bytes, reading: Reading) -> None:
        message = _decode_event(body)
        _read(message, reading)
        _read_stop(message, reading)
        reading.is_final = True

    def read_event(self, data: bytes, reading: Reading) -> bool:
        event = _decode_event(data)
        _read(event.message or event, reading)
        if event.type == "message_stop":
            reading.is_final = True
        elif event.type == "message_delta" and event.delta:
            _read_stop(_decode_event(json.encode(event.delta)), reading)
        elif event.delta:
            event.delta.pop("type", None)
            reading.output_chars += sum(map(len, event.delta.values()))
        return False

    def output_limit_fields(self, request: Request, tokens: int, provider: str) -> Fields:
        return {"max_tokens": b"%d" % tokens}

    def count_request(self, request: Request, url: str) -> tuple[str, bytes]:
        return with_path_suffix(url, "/count_tokens"), only_fields(request, _COUNTED)

    def _model(self, sent: _Options, url: str) -> str:
        if sent.model is None:
            raise DecodeError("the request names no model")
        return sent.model


class VertexMessages(Messages):
    """On Vertex AI the URL names the model."""

    def count_request(self, request: Request, url: str) -> tuple[str, bytes]:
        body = with_member(only_fields(request, (*_COUNTED, "anthropic_version")), "model", model_in(url))
        return f"{url.rpartition('/models/')[0]}/models/count-tokens:rawPredict", body

    def _model(self, sent: _Options, url: str) -> str:
        return model_in(url)


def _read(event: _Event, reading: Reading) -> None:
    reading.id, reading.model = event.id or reading.id, event.model or reading.model
    reading.failed |= event.type == "error"
    if usage := event.usage:
        reading.usage = usage.over(reading.usage or _NOTHING)
        reading.tier = "fast" if usage.speed == "fast" else usage.service_tier or reading.tier
        if usage.inference_geo == "us":
            reading.premium = US_PREMIUM
        if usage.iterations:
            _read_iterations(usage.iterations, event, reading)
    elif event.content_block:
        _read_block(event.content_block, reading)


def _read_iterations(steps: list[_Usage], event: _Event, reading: Reading) -> None:
    """The message's own usage covers the model that answered, and none of these."""
    others = [step for step in steps if step.type in ("compaction", "advisor_message")]
    if passes := [step for step in steps if step.type in ("message", "fallback_message")]:
        last = passes[-1].over(_NOTHING)
        reading.context_tokens = last.prompt + last.output
    if passes and passes[-1].type == "fallback_message":
        reading.model = passes[-1].model
        for block in json.decode(event.content, type=list[_Block]):
            _read_block(block, reading)
        declined = (step for step in passes if step.model != reading.model)
        others += [
            step for step in declined if step.output_tokens or step.model not in reading.unbilled_models
        ]
    reading.extra_calls = [(step.model, step.over(_NOTHING)) for step in others]


def _read_block(block: _Block, reading: Reading) -> None:
    if block.declined_by and block.trigger and block.trigger.category in _FREE_REFUSALS:
        reading.unbilled_models += (block.declined_by.model or "",)


def _read_stop(stop: _Event, reading: Reading) -> None:
    reading.finished = stop.stop_reason in _FINISHED
    is_free = (
        stop.stop_reason == "refusal" and stop.stop_details and stop.stop_details.category in _FREE_REFUSALS
    )
    if is_free and reading.usage and not reading.usage.output and not reading.extra_calls:
        reading.premium = 0


def _fallbacks(sent: _Options, model: str, limit: int) -> tuple[OtherCall, ...]:
    """The server's default is not named, and is taken to cost what the model does."""
    entries = sent.fallbacks if isinstance(sent.fallbacks, list) else [_OtherModel()]
    return tuple((entry.model or model, entry.max_tokens or limit) for entry in entries)


def _advisors(request: Request) -> tuple[OtherCall, ...]:
    tools = json.decode(request.field("tools") or b"null", type=list[_OtherModel] | None, strict=False) or ()
    return tuple(
        (tool.model, tool.max_tokens or _ADVISOR_TOKENS)
        for tool in tools
        if tool.model and (tool.type or "").startswith("advisor")
        for _ in range(min(tool.max_uses or _ADVISOR_USES, 100))
    )


def _either(count: int | None, earlier: int) -> int:
    return earlier if count is None else count
