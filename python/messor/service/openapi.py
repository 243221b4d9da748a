"""The OpenAPI document, made from the routes."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import json

from messor import _core
from messor.service.http import Route

_GATEWAY_PATHS = (
    "/v1/chat/completions",
    "/v1/responses",
    "/v1/embeddings",
    "/v1/messages",
    "/v1beta/models/{model}:generateContent",
    "/v1beta/models/{model}:streamGenerateContent",
)
_GATEWAY_HEADERS = {
    "x-messor-run": "The run that the call belongs to",
    "x-messor-tool": "The tool that it is made for",
    "x-messor-task-type": "The kind of task, for the router",
    "x-messor-budget-usd": "The run's budget in dollars",
    "x-messor-budget-tokens": "The run's budget in tokens",
    "x-messor-cache": "auto, replay, similar or off",
}


def document(routes: Sequence[Route]) -> dict[str, Any]:
    bodies = list(dict.fromkeys(route.body for route in routes if route.body))
    schemas, components = json.schema_components(bodies, ref_template="#/components/schemas/{name}")
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        schema = schemas[bodies.index(route.body)] if route.body else None
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(
            route.path, route.handler.__doc__ or "", schema
        )
    for path in _GATEWAY_PATHS:
        operation = _operation(path, "The provider's own endpoint, through Messor.", {"type": "object"})
        operation["parameters"] += [
            {"name": name, "in": "header", "description": text, "schema": {"type": "string"}}
            for name, text in _GATEWAY_HEADERS.items()
        ]
        paths[path] = {"post": operation}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Messor", "version": _core.VERSION},
        "paths": paths,
        "security": [{}, {"key": []}],
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(path: str, summary: str, schema: object) -> dict[str, Any]:
    return {
        "summary": summary,
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in re.findall(r"\{(\w+)\}", path)
        ],
        "responses": {
            "2XX": {"description": "Done."},
            "default": {"description": "An error, under `error` with a `message`."},
        },
    } | (
        {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
        if schema
        else {}
    )
