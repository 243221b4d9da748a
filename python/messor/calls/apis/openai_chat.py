"""Chat Completions, and the two older endpoints that answer in its shape."""

from msgspec import Raw, Struct, json

from messor._core import Request
from messor.calls.apis.base import Api, Count, Fields, ModelName, Options, Reading, with_member
from messor.calls.apis.openai_usage import OpenAIUsage

_FINISHED = {"stop", "tool_calls", "function_call"}
_NO_DELTA: dict[str, Raw] = {}
_SEARCHES = ("-search-preview", "-search-api", ":online", "sonar", "groq/compound")


class _StreamOptions(Struct, gc=False):
    include_usage: bool | None = None


class _Options(Struct):
    model: ModelName
    max_completion_tokens: Count = None
    max_tokens: Count = None
    n: Count = None
    temperature: float | None = None
    seed: int | None = None
    service_tier: str | None = None
    store: bool | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    web_search_options: dict[str, Raw] | None = None
    plugins: list[Raw] | None = None
    data_sources: list[Raw] | None = None
    search_parameters: dict[str, Raw] | None = None
    enable_search: bool | None = None
    modalities: list[str] | None = None


class _Message(Struct):
    refusal: object = None


class _Choice(Struct):
    index: int | None = None
    finish_reason: str | None = None
    delta: dict[str, Raw] | None = None
    message: _Message | None = None


class _Groq(Struct):
    usage: OpenAIUsage | None = None


class _Response(Struct):
    model: str | None = None
    service_tier: str | None = None
    choices: list[_Choice] | None = None
    usage: OpenAIUsage | None = None
    x_groq: _Groq | None = None
    error: object = None


_decode_options = json.Decoder(_Options, strict=False).decode
_decode_response = json.Decoder(_Response, strict=False).decode


class Chat(Api):
    name = "openai-chat"
    takes_cache_key = True

    def options(self, request: Request, url: str) -> Options:
        sent = _decode_options(request.options())
        limits = [limit for limit in (sent.max_completion_tokens, sent.max_tokens) if limit]
        searches = sent.web_search_options is not None or any(mark in sent.model for mark in _SEARCHES)
        return Options(
            sent.model,
            output_limit=max(limits, default=None),
            choices=sent.n or 1,
            tier=sent.service_tier or "",
            repeatable=sent.temperature == 0 or sent.seed is not None,
            stateful=bool(sent.store),
            hosted_tools=searches
            or any((sent.plugins, sent.data_sources, sent.search_parameters, sent.enable_search)),
            streamed=bool(sent.stream),
            hides_usage=bool(sent.stream) and not (sent.stream_options and sent.stream_options.include_usage),
            media_output=bool(sent.modalities) and sent.modalities != ["text"],
        )

    def read_body(self, body: bytes, reading: Reading) -> None:
        self.read_event(body, reading)
        reading.is_final = True

    def read_event(self, data: bytes, reading: Reading) -> bool:
        if data == b"[DONE]":
            reading.is_final, reading.usage_is_next = True, False
            return False
        chunk = _decode_response(data)
        reading.model, reading.tier = chunk.model or reading.model, chunk.service_tier or reading.tier
        if chunk.error:
            reading.failed = True
        reading.usage_is_next = False
        for choice in chunk.choices or ():
            if choice.finish_reason:
                reading.usage_is_next = not chunk.usage
            for name, piece in (choice.delta or _NO_DELTA).items():
                reading.output_chars += len(piece) - len('""')
                if name == "refusal" and json.decode(piece):
                    reading.refused = True
            if choice.message and choice.message.refusal:
                reading.refused = True
            if choice.finish_reason in _FINISHED:
                reading.open_choices.discard(choice.index or 0)
                reading.finished = not reading.open_choices
            elif choice.finish_reason or not chunk.usage:
                reading.open_choices.add(choice.index or 0)
                reading.finished = False
        if usage := chunk.usage or (chunk.x_groq and chunk.x_groq.usage):
            usage.read_into(reading)
        return chunk.usage is not None and not chunk.choices and not chunk.error

    def output_limit_fields(self, request: Request, tokens: int, provider: str) -> Fields:
        # OpenAI's reasoning models refuse the older name, and other servers may ignore the newer.
        return {"max_completion_tokens" if provider in ("openai", "azure") else "max_tokens": b"%d" % tokens}

    def usage_fields(self, request: Request) -> Fields:
        return {"stream_options": with_member(request.field("stream_options"), "include_usage", True)}


class Completions(Chat):
    name = "openai-completions"
    takes_cache_key = False
    _DEFAULT_LIMIT = 16

    def options(self, request: Request, url: str) -> Options:
        options = super().options(request, url)
        prompt = json.decode(request.field("prompt") or b"null")
        is_batch = isinstance(prompt, list) and bool(prompt) and not isinstance(prompt[0], int)
        best_of = json.decode(request.field("best_of") or b"null", type=int | None)
        options.choices = max(options.choices, best_of or 1) * (len(prompt) if is_batch else 1)
        if request.field("max_tokens") is None:
            options.output_limit = self._DEFAULT_LIMIT
        return options


class Embeddings(Chat):
    name = "openai-embeddings"
    takes_cache_key = False

    def options(self, request: Request, url: str) -> Options:
        return Options(_decode_options(request.options()).model, output_limit=0, repeatable=True)

    def read_body(self, body: bytes, reading: Reading) -> None:
        super().read_body(body, reading)
        reading.finished = True
