"""Which provider a request is for, and how that provider is spoken to. No request can name a host."""

import os
import re
from collections.abc import Mapping
from typing import Any

from messor.errors import InputError
from messor.service.http import Exchange, Problem

# Anything that a provider might read differently from us could pass a paid call off as an unknown one.
_PLAIN_PATH = re.compile(r"(?:/(?!\.\.?(?:/|$))[\w.:@=~+-]+)+/?", re.ASCII)
_GOOGLE_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
}
_ANTHROPIC_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "billing_error",
}
_DEFAULT_URLS = {
    "openai": "https://api.openai.com",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
}


class Upstream:
    def __init__(self, name: str, settings: Mapping[str, Any]) -> None:
        self.name = name
        url = str(settings.get(f"{name}_url") or _DEFAULT_URLS[name]).rstrip("/")
        if not url.startswith(("http://", "https://")):
            raise InputError(f"{name}_url must start with http:// or https://")
        # Each SDK has its own habit as to whether a base URL ends in the version, so both are taken.
        has_path = url.count("/") > 2
        self.base = (
            (url if has_path else f"{url}/v1") if name == "openai" else re.sub(r"/v1(?:beta)?$", "", url)
        )

    def url(self, path: str, query: str) -> str:
        if not _PLAIN_PATH.fullmatch(path):
            raise Problem(400, "invalid_request", "the path holds characters that no provider's API uses")
        return (
            self.base
            + (path.removeprefix("/v1") if self.name == "openai" else path)
            + (f"?{query}" if query else "")
        )

    def own_key(self) -> tuple[bytes, bytes]:
        """The service's own provider key, for callers who hold a Messor key."""
        variable = f"{self.name.upper()}_API_KEY"
        if not (key := os.environ.get(variable)):
            raise Problem(
                401,
                "unauthorized",
                f"the service has no {variable}: send your own, and the Messor key in x-messor-key",
            )
        name, value = {
            "openai": ("authorization", f"Bearer {key}"),
            "anthropic": ("x-api-key", key),
            "gemini": ("x-goog-api-key", key),
        }[self.name]
        return name.encode(), value.encode()


def provider_of(exchange: Exchange) -> str:
    path, headers = exchange.path, exchange.headers
    if path.startswith("/v1/messages") or "anthropic-version" in headers:
        return "anthropic"
    is_gemini = (
        path.startswith(("/v1beta/", "/v1alpha/", "/upload/"))
        or "x-goog-api-key" in headers
        or "key" in exchange.query
        or path.endswith(("Content", "Contents", "Tokens"))
    )
    return "gemini" if is_gemini else "openai"


def error_body(provider: str, problem: Problem) -> object:
    status, message = problem.status, f"messor: {problem}"
    kind = "api_error" if status >= 500 else "invalid_request_error"
    if provider == "anthropic":
        return {"type": "error", "error": {"type": _ANTHROPIC_TYPES.get(status, kind), "message": message}}
    if provider == "gemini":
        return {
            "error": {
                "code": status,
                "message": message,
                "status": _GOOGLE_STATUSES.get(
                    status, "UNAVAILABLE" if status >= 500 else "INVALID_ARGUMENT"
                ),
            }
        }
    return {
        "error": {
            "message": message,
            "type": "insufficient_quota" if status == 429 else kind,
            "param": None,
            "code": problem.code,
        }
    }
