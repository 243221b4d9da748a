"""Whether a value fits a JSON Schema, as providers take them. Importing this takes 60 ms."""

from collections.abc import Iterator, Mapping
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

_STANDARD = Draft202012Validator.VALIDATORS


def _type(validator: Any, kinds: Any, value: object, schema: Mapping[str, Any]) -> Iterator[ValidationError]:
    """Gemini writes types in capitals, and marks a field that may be null as `nullable`."""
    kinds = [kind.lower() for kind in ([kinds] if isinstance(kinds, str) else kinds)]
    yield from _STANDARD["type"](validator, kinds + ["null"] * bool(schema.get("nullable")), value, schema)


def _enum(validator: Any, values: Any, value: object, schema: Mapping[str, Any]) -> Iterator[ValidationError]:
    yield from _STANDARD["enum"](validator, values + [None] * bool(schema.get("nullable")), value, schema)


def _others(validator: Any, rule: Any, value: object, schema: Mapping[str, Any]) -> Iterator[ValidationError]:
    if "patternProperties" not in schema:
        yield from _STANDARD["additionalProperties"](validator, rule, value, schema)


# Patterns are written for other engines, and Python's can take for ever on one.
_UNCHECKED = dict.fromkeys(("pattern", "patternProperties"), lambda *_: ())
_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator, {"type": _type, "enum": _enum, "additionalProperties": _others, **_UNCHECKED}
)


def fits(value: object, schema: Mapping[str, Any]) -> bool:
    """A schema that cannot be read finds no fault. One that refers to a URL is never fetched."""
    # Naming a draft would bring back that draft's own validator.
    schema = {key: part for key, part in schema.items() if key != "$schema"}
    try:
        return bool(_Validator(schema, registry=Registry()).is_valid(value))
    except Exception:
        return True
