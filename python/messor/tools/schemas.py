"""Reads tool definitions in any provider's shape."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from messor.errors import InputError

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_GROUP_KEYS = ("functionDeclarations", "function_declarations")


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Mapping[str, Any]
    read_only: bool
    definition: Any
    """The object that it was read from."""


def declarations(tools: Iterable[Any]) -> Iterator[Tool]:
    """Takes OpenAI, Anthropic, Gemini, MCP and bare schemas, as dicts or as their SDKs' models.

    A tool that the provider runs has no name, and is left out.
    """
    for position, definition in enumerate(tools, 1):
        fields = (
            definition.model_dump(by_alias=True, exclude_none=True)
            if hasattr(definition, "model_dump")
            else definition
        )
        if not isinstance(fields, Mapping):
            raise InputError(f"tool {position} must be a schema, not {type(definition).__name__}")
        if group := next((fields[key] for key in _GROUP_KEYS if fields.get(key)), None):
            yield from declarations(group)
            continue
        inner = fields.get("function") or fields.get("custom")
        fields = {**fields, **inner} if isinstance(inner, Mapping) else fields
        if "name" in fields or (
            fields.keys() & {"description", *_SCHEMA_KEYS} and fields.get("type") in (None, "function")
        ):
            yield _read(fields, definition, position)


def _read(fields: Mapping[str, Any], definition: object, position: int) -> Tool:
    name, description = fields.get("name"), fields.get("description") or ""
    if not isinstance(name, str) or not name:
        raise InputError(f"tool {position} has no name")
    parameters: Any = next((fields[key] for key in _SCHEMA_KEYS if fields.get(key) is not None), {})
    if not isinstance(description, str):
        raise InputError(f"tool {name!r}: its description must be text")
    if not isinstance(parameters, Mapping) or not isinstance(parameters.get("properties") or {}, Mapping):
        raise InputError(
            f"tool {name!r}: its parameters must be a JSON Schema object, whose properties are an object"
        )
    annotations = fields.get("annotations")
    read_only = fields.get("read_only") is True or (
        isinstance(annotations, Mapping) and annotations.get("readOnlyHint") is True
    )
    return Tool(name, description, parameters, read_only, definition)
