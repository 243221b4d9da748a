"""OpenAI's and Gemini's Decisions APIs. They share a path, answer typed questions and bill only input."""

from msgspec import Struct, json

from messor._core import Request
from messor.calls.apis.base import Api, Count, ModelName, Options, Reading
from messor.calls.apis.openai_usage import OpenAIUsage


class _Options(Struct):
    model: ModelName


class _Answer(Struct):
    type: str | None = None


class _Usage(OpenAIUsage, gc=False):
    total_input_tokens: Count = None
    """Gemini's name for `input_tokens`."""


class _Decision(Struct):
    model: str | None = None
    answers: list[_Answer] | dict[str, object] | None = None
    """OpenAI gives them in order, and Gemini by name."""
    usage: _Usage | None = None
    error: object = None


_REFUSAL = _Answer("refusal")
_decode_options = json.Decoder(_Options).decode
_decode_decision = json.Decoder(_Decision, strict=False).decode


class Decisions(Api):
    name = "decisions"

    def options(self, request: Request, url: str) -> Options:
        # Gemini's parts name a file by `uri`, and a video may fill the context window.
        names_file = b'"uri"' in (request.field("input") or b"")
        model = _decode_options(request.options()).model
        return Options(model, output_limit=0, stateful=names_file, hidden_input=names_file)

    def read_body(self, body: bytes, reading: Reading) -> None:
        decision = _decode_decision(body)
        reading.model, reading.failed = decision.model, bool(decision.error)
        reading.finished = reading.is_final = True
        reading.refused = not decision.answers or any(answer == _REFUSAL for answer in decision.answers)
        if usage := decision.usage:
            usage.input_tokens = usage.input_tokens or usage.total_input_tokens
            usage.read_into(reading)
        if reading.usage:
            # A model's listed output price is that of its other APIs.
            reading.usage.output = reading.usage.reasoning = 0
