"""One small adapter for each API."""

import functools
import re

from messor.calls.apis.anthropic import Messages, VertexMessages
from messor.calls.apis.base import Api
from messor.calls.apis.decisions import Decisions
from messor.calls.apis.gemini import GeminiEmbeddings, GenerateContent
from messor.calls.apis.openai_chat import Chat, Completions, Embeddings
from messor.calls.apis.openai_responses import Responses
from messor.spend.catalogue import origin_of

_APIS: dict[str, Api] = {
    r"/chat/completions": Chat(),
    r"/completions": Completions(),
    r"/embeddings": Embeddings(),
    r"/responses(?:/compact)?": Responses(),
    r"/decisions": Decisions(),
    r"/v1/messages": Messages(),
    r"/anthropic/models/(?!count-tokens:)[^:]+:(?:rawPredict|streamRawPredict)": VertexMessages(),
    r"/models/[^:]+:(?:generateContent|streamGenerateContent)": GenerateContent(),
    r"/models/[^:]+:(?:embedContent|batchEmbedContents)": GeminiEmbeddings(),
}


@functools.lru_cache(maxsize=1024)
def recognise(url: str) -> tuple[Api, str] | None:
    """The API that a POST to `url` speaks, and the URL's origin. None for any other endpoint."""
    path = url.partition("?")[0].rstrip("/")
    api = next((api for ending, api in _APIS.items() if re.search(f"{ending}$", path)), None)
    return (api, origin_of(path)) if api else None
