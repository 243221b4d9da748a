"""`messor.wrap`."""

import copy
import functools
import sys
from typing import Any, Literal, TypeVar

import httpx2

from messor import state
from messor.calls.engine import Engine
from messor.calls.pipeline import Pipeline
from messor.errors import InputError, MessorError
from messor.routing.router import Router
from messor.runs.base_urls import past_gateway
from messor.sdk.transport import AsyncTransport, Translate, Transport
from messor.trails.trails import Trails

Client = TypeVar("Client")

_SDK_ERRORS = {"openai": "OpenAIError", "anthropic": "AnthropicError"}
_GEMINI_LAZY = "google.genai._gaos."
"""The package of the resources that a google-genai client makes on first use, such as `.interactions`."""


def wrap(
    client: Client,
    *,
    cache: Literal["auto", "replay", "similar", "off"] | None = None,
    router: Router | None = None,
    max_tools: int | None = None,
    trails: Trails | bool | None = None,
    observe: bool = False,
) -> Client:
    """Returns a copy of an openai, anthropic or google-genai client whose calls go through Messor.

    The copy shares the client's connections, and keeps its proxies, timeouts and retries.

    Args:
        cache: Which answers are reused. "auto" reuses those that were asked to be repeatable;
            "replay" reuses any, so that a rerun is free; "similar" is "auto" plus plain rewordings
            of a single-turn question.
        router: Serves the calls that ask for `model="messor/auto"`.
        max_tools: Offer the model about this many tools of a larger registry, where that saves money.
        trails: Add a known fix to a tool result that holds its error, and draft trails from runs.
        observe: Meter calls and enforce budgets, but neither cache nor add cache markers.
    """
    return attach(client, Pipeline(Engine(*state.load(), observe=observe), cache, router, max_tools, trails))


def attach(client: Client, pipeline: Pipeline) -> Client:
    packages = {cls.__module__.partition(".")[0] for cls in type(client).__mro__}
    original: Any = client
    if isinstance(client, type):
        raise InputError(f"messor.wrap takes a client, not its class: call {client.__name__}() first")
    if any(cls.__name__ == "BaseBedrockClient" for cls in type(client).__mro__):
        raise InputError(
            f"{type(client).__name__} speaks Bedrock's InvokeModel API, which Messor cannot meter: "
            "use AnthropicBedrockMantle with an API key"
        )
    if _signs_requests(client):
        raise InputError(
            f"this {type(client).__name__} signs its requests with AWS SigV4, and Messor's changes to a "
            "request would break the signature: give it an API key in place of AWS credentials"
        )
    if (sdk := next(iter(packages & _SDK_ERRORS.keys()), None)) and hasattr(original, "copy"):
        translate = functools.partial(_as_sdk_error, getattr(sys.modules[sdk], _SDK_ERRORS[sdk]))
        direct = past_gateway(sdk, str(original.base_url))
        wrapped: Client = original.copy(
            http_client=_wrap_http(original._client, pipeline, translate), **direct
        )
        return wrapped
    if "google" in packages and hasattr(original, "_api_client") and not _is_lazy_resource(client):
        wrapped = _with_api_client(
            original, original._api_client, _wrap_gemini(original._api_client, pipeline)
        )
        # google-genai closes a client's connections when the client is collected.
        vars(wrapped)["_messor_original"] = client
        return wrapped
    raise InputError(
        f"messor.wrap takes an openai, anthropic or google-genai client, not {type(client).__name__}"
    )


def _signs_requests(client: object) -> bool:
    """Anthropic's AWS clients say so. OpenAI's hold a Bedrock provider, which prepares each request."""
    prepare = getattr(getattr(client, "_provider_runtime", None), "prepare_request", None)
    return getattr(client, "_use_sigv4", False) or "SigV4" in getattr(prepare, "__qualname__", "")


def _wrap_http(http: Any, pipeline: Pipeline, translate: Translate) -> Any:
    if not isinstance(http, httpx2.Client | httpx2.AsyncClient):
        raise InputError(
            f"the client sends through {type(http).__module__}.{type(http).__name__}, and Messor needs httpx2: "
            "give it an httpx2.Client or httpx2.AsyncClient, which take the same arguments as httpx's"
        )
    driver = Transport if isinstance(http, httpx2.Client) else AsyncTransport

    def around(transport: Any) -> Any:
        return transport and driver(
            transport.inner if isinstance(transport, driver) else transport, pipeline, translate
        )

    original: Any = http
    wrapped: Any = object.__new__(_borrowing(original.__class__))
    vars(wrapped).update(vars(http), _messor_original=http, _transport=around(http._transport))
    wrapped._mounts = {pattern: around(transport) for pattern, transport in http._mounts.items()}
    if hasattr(http, "_loop_clients"):
        # google-genai sends through another client, which it makes for each event loop.
        wrapped._inner_client_cls = lambda **options: _wrap_http(
            original._inner_client_cls(**options), pipeline, translate
        )
        wrapped._loop_clients = {}
    return wrapped


@functools.cache
def _borrowing(client_class: type) -> type:
    """The SDKs' HTTP clients close their connections when collected, and these are the original's."""
    return type(client_class.__name__, (client_class,), {"__del__": lambda client: None})


def _wrap_gemini(api_client: Any, pipeline: Pipeline) -> Any:
    wrapped = copy.copy(api_client)
    wrapped._httpx_client = _wrap_http(api_client._httpx_client, pipeline, lambda error: error)
    wrapped._async_httpx_client = _wrap_http(
        api_client._async_httpx_client or httpx2.AsyncClient(), pipeline, lambda error: error
    )
    # Naming the clients in the options also keeps the SDK from going round them with aiohttp.
    clients = {"httpx_client": wrapped._httpx_client, "httpx_async_client": wrapped._async_httpx_client}
    direct = past_gateway("gemini", api_client._http_options.base_url or "")
    wrapped._http_options = api_client._http_options.model_copy(update=clients | direct)
    return wrapped


def _with_api_client(owner: Any, old: object, new: object) -> Any:
    """Copies a google-genai client, and each of its resources, onto another API client."""
    copied = copy.copy(owner)
    for name, value in vars(owner).items():
        if value is old:
            vars(copied)[name] = new
        elif _is_lazy_resource(value):
            # It holds the old HTTP client, so the copy must make its own.
            vars(copied)[name] = None
        elif getattr(value, "__dict__", {}).get("_api_client") is old and name != "_messor_original":
            vars(copied)[name] = _with_api_client(value, old, new)
    return copied


def _is_lazy_resource(value: object) -> bool:
    return type(value).__module__.startswith(_GEMINI_LAZY)


def _as_sdk_error(sdk_error: type, error: MessorError) -> Exception:
    """An SDK lets its own errors through at once, and retries and wraps any other."""
    ours: type = type(error)
    return _both(ours, sdk_error)(*error.args)


@functools.cache
def _both(ours: type, theirs: type) -> type[Exception]:
    members = {"__module__": "messor", "__reduce__": lambda error: (ours, error.args)}
    return type(ours.__name__, (ours, theirs), members)
