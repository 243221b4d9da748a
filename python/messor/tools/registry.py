"""A request's list of tools, and the shorter lists that can stand in for it."""

from collections.abc import Collection
from typing import Any

from msgspec import json

from messor.tools.index import ToolIndex
from messor.tools.schemas import group_key

FINDER = "messor_find_tools"
_MAX_NAMES_LISTED = 150
_FINDER_SCHEMA = {
    "type": "object",
    "properties": {"need": {"type": "string", "description": "Their names, or what they must do"}},
    "required": ["need"],
}
_SEARCH_TOOLS = {
    "anthropic-messages": {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"},
    "openai-responses": {"type": "tool_search"},
}


class Registry:
    def __init__(self, raw: bytes, api: str, home: str | None) -> None:
        self._api = api
        self._entries: list[dict[str, Any]] = json.decode(raw, type=list[dict[str, Any]])
        self.index = ToolIndex(self._entries, home=home)
        self._names = {id(tool.definition): name for name, tool in self.index.tools.items()}
        self.is_narrowed_already = FINDER in self.index.tools or any(
            entry.get("defer_loading") or str(entry.get("type")).startswith("tool_search")
            for entry in self._entries
        )
        # A marked tool cannot be deferred, and one that the provider defines has no schema to save.
        self.fixed = {
            name
            for name, tool in self.index.tools.items()
            if "cache_control" in tool.definition
            or tool.definition.get("type") not in (None, "function", "custom")
        }

    def deferring(self, kept: Collection[str]) -> bytes:
        """Every tool, with those not kept left for the provider to load when the model searches."""
        entries = [
            entry if self._keeps(entry, kept) else entry | {"defer_loading": True} for entry in self._entries
        ]
        return json.encode([*entries, _SEARCH_TOOLS[self._api]])

    def only(self, kept: Collection[str]) -> bytes:
        """The tools that are kept, and one with which the model can ask for more."""
        entries = []
        for entry in self._entries:
            if not (group := group_key(entry)):
                if self._keeps(entry, kept):
                    entries.append(entry)
            elif members := [tool for tool in entry[group] if self._keeps(tool, kept)]:
                entries.append(entry | {group: members})
            elif others := {key: value for key, value in entry.items() if key != group}:
                # Gemini lets a tool of its own, such as search, share an entry with a group.
                entries.append(others)
        return json.encode([*entries, self._finder(kept)])

    def _keeps(self, definition: object, kept: Collection[str]) -> bool:
        return id(definition) not in self._names or self._names[id(definition)] in kept

    def _finder(self, kept: Collection[str]) -> dict[str, Any]:
        others = [name for name in self.index.tools if name not in kept]
        listed = ", ".join(others) if len(others) <= _MAX_NAMES_LISTED else f"{len(others)} more"
        head = {
            "name": FINDER,
            "description": f"Loads other tools. Call it if none here fits. There are: {listed}.",
        }
        shapes: dict[str, dict[str, Any]] = {
            "openai-chat": {"type": "function", "function": head | {"parameters": _FINDER_SCHEMA}},
            "openai-responses": {"type": "function", **head, "parameters": _FINDER_SCHEMA},
            "anthropic-messages": head | {"input_schema": _FINDER_SCHEMA},
            "gemini": {"functionDeclarations": [head | {"parametersJsonSchema": _FINDER_SCHEMA}]},
        }
        return shapes[self._api]
