"""A stored trail, as `Trails` gives it."""

from functools import cached_property
from typing import Any

from msgspec import Raw, Struct, json

from messor.trails.present import DEFAULT_TOKENS, present

_split_list = json.Decoder(list[Raw]).decode


class _Identity(Struct):
    trail_id: str


class Found:
    """A stored trail. Its text is other agents' data: never run it unread."""

    def __init__(self, raw: bytes | Raw) -> None:
        self._raw = raw

    @cached_property
    def data(self) -> dict[str, Any]:
        """All of it, in the trail protocol's shape. One that a server has only queued has just a status."""
        return json.decode(self._raw, type=dict[str, Any])

    @property
    def id(self) -> str:
        return json.decode(self._raw, type=_Identity).trail_id

    @property
    def error(self) -> str:
        problem = self.data["trail"]["problem"]
        return str(problem.get("error_message") or problem["error_type"])

    @property
    def fix(self) -> str:
        return "\n".join(self.data["trail"]["solution"]["steps"])

    @property
    def commands(self) -> list[str]:
        return [entry["command"] for entry in self.data["trail"]["solution"]["shell_commands_executed"]]

    @property
    def strength(self) -> float:
        return float(self.data["strength"])

    @property
    def risk(self) -> str:
        """One of "high", "medium" and "low", which only means that no rule fired."""
        return str(self.data["risk"]["level"])

    def for_model(self, max_tokens: int = DEFAULT_TOKENS) -> str:
        return present(self.data, max_tokens)

    def __repr__(self) -> str:
        summary = repr(self.error[:80]) if self.data.get("trail") else self.data.get("status")
        return f"<Trail {self.id}: {summary}>"


def each_found(results: bytes) -> list[Found]:
    """Splits a JSON list, and decodes no trail until it is read."""
    return list(map(Found, _split_list(results)))
