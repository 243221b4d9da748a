"""A hook's event and its answer, in the dialect of each agent.

No answer here can grant a permission or rewrite a tool's input: there is no way to say either.
"""

from __future__ import annotations

from messor import _core
from messor.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

MAX_EVENT_BYTES = 64 << 20
_SHARED = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "Stop": "turn_end",
    "SessionEnd": "end",
}
MOMENTS = {
    # Claude Code reports a command that fails under an event of its own.
    "claude": _SHARED | {"PostToolUseFailure": "after_tool"},
    "codex": _SHARED,
    "gemini": {
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "BeforeTool": "before_tool",
        "AfterTool": "after_tool",
        "AfterAgent": "turn_end",
        "SessionEnd": "end",
    },
}
_OUTPUT_FIELDS = ("stdout", "stderr", "output", "llmContent", "error", "message")


class Event:
    def __init__(self, raw: bytes, agent: str | None) -> None:
        self.fields = _decoded(raw)
        self.name = self.text("hook_event_name")
        self.agent = agent or self._sender()
        self.moment = MOMENTS[self.agent].get(self.name)
        self.run = f"{self.agent}/{self.text('session_id')[:100] or 'unnamed'}"
        """The conversation's name in the ledger and for budgets."""

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        return value if isinstance(value, str) else ""

    @property
    def arguments(self) -> Json:
        arguments = self.fields.get("tool_input")
        return arguments if isinstance(arguments, dict) else {}

    @property
    def result(self) -> object:
        return self.fields.get("tool_response", self.fields.get("error"))

    @property
    def output(self) -> str:
        return _as_log(self.result)

    @property
    def failed(self) -> bool | None:
        """None leaves it to the output: `pytest | tail` exits with 0, and some agents give no status."""
        return True if self.name == "PostToolUseFailure" else None

    def add_context(self, text: str) -> Json:
        return {"hookSpecificOutput": {"hookEventName": self.name, "additionalContext": text}}

    def refuse(self, reason: str, *, halt: bool = False) -> Json:
        """Refuses the prompt or the tool call. `halt` also ends the turn."""
        answer: Json
        if self.agent == "gemini":
            answer = {"decision": "deny", "reason": reason}
        elif self.moment == "prompt":
            answer = {"decision": "block", "reason": reason}
        else:
            denial = {"permissionDecision": "deny", "permissionDecisionReason": reason}
            answer = {"hookSpecificOutput": {"hookEventName": self.name, **denial}}
        # Codex takes `continue` before a tool for a failed hook, and runs the tool.
        if halt and self.moment == "before_tool" and self.agent != "codex":
            answer |= {"continue": False, "stopReason": reason}
        return answer

    def _sender(self) -> str:
        if "turn_id" in self.fields:
            return "codex"
        return "gemini" if "timestamp" in self.fields and self.name in MOMENTS["gemini"] else "claude"


def _decoded(raw: bytes) -> Json:
    if len(raw) > MAX_EVENT_BYTES:
        raise InputError(f"the event is over {MAX_EVENT_BYTES >> 20} MiB")
    try:
        fields = _core.from_json(raw)
    except InputError:
        # JavaScript that cuts a string may leave half a surrogate pair, which the core refuses.
        import json

        try:
            mended = json.dumps(json.loads(raw.decode(errors="replace")), ensure_ascii=False)
        except (ValueError, RecursionError) as error:
            raise InputError(f"standard input holds no event in JSON: {error}") from None
        fields = _core.from_json(mended.encode(errors="replace"))
    if not isinstance(fields, dict):
        raise InputError("the event is not a JSON object")
    return fields


def _as_log(result: object) -> str:
    if isinstance(result, dict):
        return "\n".join(filter(None, (_as_log(result.get(name)) for name in _OUTPUT_FIELDS)))
    return result if isinstance(result, str) else ""
