"""Reads tool definitions in any provider's shape."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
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
    group: str | None = None
    """The key of the Gemini group that held it."""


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
        if key := group_key(fields):
            yield from (tool._replace(group=key) for tool in declarations(fields[key]))
            continue
        inner = fields.get("function") or fields.get("custom")
        fields = {**fields, **inner} if isinstance(inner, Mapping) else fields
        if "name" in fields or (
            fields.keys() & {"description", *_SCHEMA_KEYS} and fields.get("type") in (None, "function")
        ):
            yield _read(fields, definition, position)


def group_key(fields: Mapping[str, Any]) -> str | None:
    return next((key for key in _GROUP_KEYS if fields.get(key)), None)


def as_given(tools: Sequence[Tool]) -> list[Any]:
    """Their definitions. Gemini takes declarations only inside a group, so those go back into one."""
    groups: dict[str, list[Any]] = {}
    for tool in tools:
        if tool.group:
            groups.setdefault(tool.group, []).append(tool.definition)
    loose = [tool.definition for tool in tools if not tool.group]
    return loose + [{key: members} for key, members in groups.items()]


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
