"""The words of a tool's schema."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from messor.errors import InputError
from messor.tools.schemas import Tool

_DEFINITION_KEYS = ("$defs", "definitions")
_NESTING_KEYS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "properties": ((Mapping,), "an object"),
    "enum": ((list, tuple), "a list"),
    # Draft 3 has `required: true` on the property itself.
    "required": ((list, tuple, bool), "a list"),
}


class ToolText(NamedTuple):
    name: str
    description: str
    parameters: str
    parameter_descriptions: str
    values: str


def text_of(tool: Tool) -> ToolText:
    names: list[str] = []
    values: list[str] = []
    descriptions = []
    for schema in _schemas(tool):
        names += map(str, schema.get("properties") or ())
        values += map(str, schema.get("enum") or ())
        descriptions.append(str(schema.get("description") or ""))
    return ToolText(tool.name, tool.description, " ".join(names), " ".join(descriptions), " ".join(values))


def _schemas(tool: Tool) -> Iterator[Mapping[str, Any]]:
    """The tool's schema and all those inside it. Resolved `$ref`s can make a cycle."""
    waiting, seen = [tool.parameters], set()
    for schema in waiting:
        if id(schema) in seen:
            continue
        seen.add(id(schema))
        for key, (kinds, wanted) in _KINDS.items():
            if schema.get(key) is not None and not isinstance(schema[key], kinds):
                raise InputError(f"tool {tool.name!r}: {key!r} in its schema must be {wanted}")
        yield schema
        for name, child in (schema.get("properties") or {}).items():
            if isinstance(child, Mapping):
                waiting.append(child)
            elif not isinstance(child, bool):
                raise InputError(f"tool {tool.name!r}: its parameter {name!r} must be a JSON Schema object")
        for key, inner in schema.items():
            if key in _DEFINITION_KEYS and isinstance(inner, Mapping):
                children = list(inner.values())
            elif key in _NESTING_KEYS:
                children = inner if isinstance(inner, list) else [inner]
            else:
                continue
            waiting += (child for child in children if isinstance(child, Mapping))
