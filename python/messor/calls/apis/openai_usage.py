"""The usage object of OpenAI's APIs, and of servers that follow them."""

from typing import Annotated

from msgspec import Meta, Struct

from messor.calls.apis.base import Count, Reading
from messor.spend.usage import Usage

Usd = Annotated[float, Meta(ge=0, le=10**6)] | None


class _Writes(Struct, gc=False):
    ttl_12h_tokens: Count = None


class _Details(Struct, gc=False):
    cached_tokens: Count = None
    cache_write_tokens: Count = None
    cache_write_tokens_details: _Writes | None = None
    reasoning_tokens: Count = None
    audio_tokens: Count = None


class _CostDetails(Struct, gc=False):
    upstream_inference_cost: Usd = None


class OpenAIUsage(Struct, gc=False):
    prompt_tokens: Count = None
    completion_tokens: Count = None
    input_tokens: Count = None
    output_tokens: Count = None
    total_tokens: Count = None
    prompt_cache_hit_tokens: Count = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    input_tokens_details: _Details | None = None
    output_tokens_details: _Details | None = None
    cost: Usd | dict[str, object] = None
    cost_details: _CostDetails | None = None
    is_byok: bool | None = None

    def read_into(self, reading: Reading, searches: int = 0) -> None:
        prompt = self.prompt_tokens or self.input_tokens or 0
        if not prompt and not self.total_tokens and not self.completion_tokens and not self.output_tokens:
            return
        sent = self.prompt_tokens_details or self.input_tokens_details or _NO_DETAILS
        made = self.completion_tokens_details or self.output_tokens_details or _NO_DETAILS
        read = min(sent.cached_tokens or self.prompt_cache_hit_tokens or 0, prompt)
        written = min(sent.cache_write_tokens or 0, prompt - read)
        long = min((sent.cache_write_tokens_details or _NO_WRITES).ttl_12h_tokens or 0, written)
        plain = prompt - read - written
        shown = self.completion_tokens or self.output_tokens or 0
        # Gemini's endpoint counts thinking in the total alone.
        output = max(shown, (self.total_tokens or 0) - prompt) if prompt else shown
        reasoning = made.reasoning_tokens or output - shown
        audio_in, audio_out = min(sent.audio_tokens or 0, plain), min(made.audio_tokens or 0, output)
        reading.usage = Usage(
            plain, read, written - long, long, output, reasoning, audio_in, audio_out, 0, searches
        )
        if isinstance(self.cost, float):
            # With the caller's own key, OpenRouter's `cost` is only its fee.
            upstream = self.cost_details.upstream_inference_cost if self.is_byok and self.cost_details else 0
            reading.reported_usd = self.cost + (upstream or 0)


_NO_DETAILS = _Details()
_NO_WRITES = _Writes()
