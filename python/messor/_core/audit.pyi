from collections.abc import Sequence
from typing import Any, TypedDict

class Reading(TypedDict):
    files: int
    cached_files: int
    torn_lines: int
    unknown_lines: int
    unreadable: list[tuple[int, str]]

class LoggedToolUse(TypedDict):
    step: int
    tool: str
    arguments: str
    output: str
    failed: bool | None

class AgentLogs:
    """The calls in coding agents' log files, each counted once. No path may be a link."""

    def __init__(self, paths: Sequence[str], home: str) -> None: ...
    def reading(self) -> Reading: ...
    def models(self) -> list[str]: ...
    def summary(self, sizes: Sequence[int], since: float | None, until: float | None) -> dict[str, Any]:
        """Spend and waste in tokens. Rates change above each of the prompt `sizes`."""

def logged_tool_uses(path: str, offsets: Sequence[int] | None) -> list[list[LoggedToolUse]]:
    """A log's tool calls for each agent in it, not redacted. `offsets` names the only records to read."""
