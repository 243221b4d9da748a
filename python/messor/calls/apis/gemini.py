"""Gemini's generateContent and embedding endpoints."""

from msgspec import Raw, Struct, convert, json

from messor._core import Request
from messor.calls.apis.base import Api, Count, Fields, Options, Reading, model_in, only_fields, with_member
from messor.spend.usage import Usage

_COUNTED = ("contents", "systemInstruction", "tools", "toolConfig", "cachedContent")
# An allowance for the earlier part of an answer that has no limit.
_CONTINUED_TOKENS = 131_072
_VERTEX_TIERS = {"ON_DEMAND_FLEX": "flex", "ON_DEMAND_PRIORITY": "priority"}


class _Modality(Struct, rename="camel"):
    modality: str | None = None
    token_count: Count = None


class _Usage(Struct, rename="camel"):
    prompt_token_count: Count = None
    tool_use_prompt_token_count: Count = None
    cached_content_token_count: Count = None
    candidates_token_count: Count = None
    thoughts_token_count: Count = None
    prompt_tokens_details: tuple[_Modality, ...] = ()
    cache_tokens_details: tuple[_Modality, ...] = ()
    candidates_tokens_details: tuple[_Modality, ...] = ()
    service_tier: str | None = None
    traffic_type: str = ""

    def counted(self, searches: int) -> Usage:
        prompt, thoughts = self.prompt_token_count or 0, self.thoughts_token_count or 0
        read = min(self.cached_content_token_count or 0, prompt)
        plain = prompt - read + (self.tool_use_prompt_token_count or 0)
        audio_in = _count(self.prompt_tokens_details, "AUDIO") - _count(self.cache_tokens_details, "AUDIO")
        shown = self.candidates_token_count or 0
        audio_out = min(_count(self.candidates_tokens_details, "AUDIO"), shown)
        return Usage(
            input=plain,
            cache_read=read,
            output=shown + thoughts,
            reasoning=thoughts,
            audio_input=max(0, min(audio_in, plain)),
            audio_output=audio_out,
            image_output=min(_count(self.candidates_tokens_details, "IMAGE"), shown - audio_out),
            searches=searches,
        )


class _Grounding(Struct, rename="camel"):
    web_search_queries: tuple[str, ...] = ()


class _Candidate(Struct, rename="camel"):
    index: int = 0
    content: Raw = Raw()
    finish_reason: str | None = None
    grounding_metadata: _Grounding | None = None


class _Response(Struct, rename="camel"):
    model_version: str | None = None
    candidates: tuple[_Candidate, ...] = ()
    usage_metadata: _Usage | None = None
    error: object = None


class _Config(Struct):
    """Named without case or underscores, since Google's JSON takes both spellings of every field."""

    maxoutputtokens: Count = None
    candidatecount: Count = None
    temperature: float | None = None
    seed: int | None = None
    responsemodalities: list[str] | None = None


class _Options(Struct):
    generationconfig: dict[str, object] | None = None
    cachedcontent: str | None = None
    servicetier: str | None = None
    continuationtoken: str | None = None


_decode_response = json.Decoder(_Response | list[_Response], strict=False).decode


class GenerateContent(Api):
    name = "gemini"

    def options(self, request: Request, url: str) -> Options:
        sent = convert(_respelled(json.decode(request.options())), _Options)
        config = convert(_respelled(sent.generationconfig or {}), _Config, strict=False)
        return Options(
            model_in(url),
            output_limit=config.maxoutputtokens or None,
            choices=config.candidatecount or 1,
            tier=(sent.servicetier or "").lower(),
            repeatable=config.temperature == 0 or config.seed is not None,
            stateful=bool(sent.cachedcontent),
            hidden_input=bool(sent.cachedcontent or sent.continuationtoken),
            most_hidden_tokens=None if sent.cachedcontent else config.maxoutputtokens or _CONTINUED_TOKENS,
            streamed=":streamGenerateContent" in url,
            media_output=any(modality.upper() != "TEXT" for modality in config.responsemodalities or ()),
        )

    def read_body(self, body: bytes, reading: Reading) -> None:
        decoded = _decode_response(body)
        for response in decoded if isinstance(decoded, list) else [decoded]:
            _read(response, reading)

    def output_limit_fields(self, request: Request, tokens: int, provider: str) -> Fields:
        name = "generation_config" if request.field("generation_config") else "generationConfig"
        return {name: with_member(request.field(name), "maxOutputTokens", tokens)}

    def count_request(self, request: Request, url: str) -> tuple[str, bytes]:
        count_url = f"{url.partition('?')[0].rpartition(':')[0]}:countTokens"
        if "/publishers/" in url:
            return count_url, only_fields(request, _COUNTED[:3])
        whole = with_member(only_fields(request, _COUNTED), "model", f"models/{model_in(url)}")
        return count_url, b'{"generateContentRequest":%s}' % whole


class GeminiEmbeddings(Api):
    name = "gemini-embeddings"

    def options(self, request: Request, url: str) -> Options:
        return Options(model_in(url), output_limit=0, repeatable=True)

    def read_body(self, body: bytes, reading: Reading) -> None:
        _read(json.decode(body, type=_Response), reading)
        reading.finished = reading.is_final = True


def _respelled(fields: dict[str, object]) -> dict[str, object]:
    return {name.replace("_", "").lower(): value for name, value in fields.items()}


def _read(response: _Response, reading: Reading) -> None:
    reading.model = response.model_version or reading.model
    reading.failed |= bool(response.error)
    searches = reading.usage.searches if reading.usage else 0
    for candidate in response.candidates:
        reading.output_chars += len(candidate.content)
        if candidate.finish_reason == "STOP":
            reading.open_choices.discard(candidate.index)
        else:
            reading.open_choices.add(candidate.index)
        reading.finished, reading.is_final = not reading.open_choices, bool(candidate.finish_reason)
        if candidate.grounding_metadata and (queries := candidate.grounding_metadata.web_search_queries):
            # Before Gemini 3, a grounded prompt is billed once however many searches it took.
            searches = 1 if (reading.model or "").startswith("gemini-2") else len(queries)
    usage = response.usage_metadata
    if not usage or not usage.prompt_token_count:
        return
    reading.is_final |= not response.candidates
    reading.tier = _VERTEX_TIERS.get(usage.traffic_type, usage.service_tier)
    reading.usage = usage.counted(searches)


def _count(details: tuple[_Modality, ...], modality: str) -> int:
    return sum(detail.token_count or 0 for detail in details if detail.modality == modality)
