"""Finds the models that servers on this machine offer."""

from collections.abc import Iterable

import httpx2
from msgspec import DecodeError, Struct, json

from messor.routing.models import Model

USUAL_URLS = tuple(f"http://127.0.0.1:{port}" for port in (11434, 8080, 1234, 8000))
"""Ollama, llama.cpp, LM Studio and vLLM."""
# Whatever else listens on those ports may be a proxy that sends prompts on, and bills for them.
_OWNERS = ("library", "llamacpp", "organization_owner", "vllm")
# Ollama cuts a longer prompt without a word, and this is its default.
_UNSTATED_CONTEXT_TOKENS = 4096
_TIMEOUT_SECONDS = 1.0


class _Meta(Struct):
    n_ctx: int | None = None


class _Offer(Struct):
    id: str
    owned_by: str = ""
    max_model_len: int | None = None
    meta: _Meta | None = None


class _Offers(Struct):
    data: list[_Offer] | None = None


def discover(urls: Iterable[str] = USUAL_URLS) -> list[Model]:
    """The chat models of the Ollama, llama.cpp, LM Studio and vLLM servers that answer at `urls`. They are free."""
    with httpx2.Client(timeout=_TIMEOUT_SECONDS, trust_env=False) as http:
        found = [
            model for url in urls for model in _offered(http, f"{url.rstrip('/').removesuffix('/v1')}/v1")
        ]
    return list({model.name: model for model in reversed(found)}.values())[::-1]


def _offered(http: httpx2.Client, base_url: str) -> list[Model]:
    try:
        offers = (
            json.decode(http.get(f"{base_url}/models").raise_for_status().content, type=_Offers).data or []
        )
    except (httpx2.HTTPError, httpx2.InvalidURL, DecodeError):
        return []
    return [
        Model(
            offer.id,
            base_url=base_url,
            local=True,
            context_tokens=offer.max_model_len
            or (offer.meta.n_ctx if offer.meta else None)
            or _UNSTATED_CONTEXT_TOKENS,
        )
        for offer in offers
        if offer.owned_by in _OWNERS and "embed" not in offer.id.lower() and not offer.id.endswith("cloud")
    ]
