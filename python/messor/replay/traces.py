"""Recorded runs in OpenAI's chat format, and their form as Anthropic requests."""

import os
import re
from typing import Annotated, Any, Literal

from msgspec import DecodeError, Meta, Struct, json, to_builtins

from messor.errors import InputError
from messor.records import read_document, read_records
from messor.runs.names import MAX_NAME_LENGTH
from messor.tools.schemas import declarations

Json = dict[str, Any]


class Function(Struct):
    name: str
    arguments: str | Json = "{}"

    def __post_init__(self) -> None:
        if not isinstance(self.arguments, str):
            self.arguments = json.encode(self.arguments).decode()


class ToolCall(Struct):
    id: str
    function: Function
    type: str = "function"


class Part(Struct):
    text: str = ""
    # Another format's tool blocks would otherwise be billed as empty text.
    type: Literal["text", "refusal", "image_url", "input_audio", "file"] = "text"


class Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content)
        return self.content or ""

    def as_openai(self) -> Json:
        message: Json = {"role": self.role, "content": self.text}
        if self.tool_calls:
            message["tool_calls"] = to_builtins(self.tool_calls)
        if self.tool_call_id:
            message["tool_call_id"] = self.tool_call_id
        return message

    def as_anthropic(self) -> list[Json]:
        if self.role == "tool":
            return [{"type": "tool_result", "tool_use_id": self.tool_call_id, "content": self.text}]
        calls = [
            {
                "type": "tool_use",
                "id": call.id,
                "name": call.function.name,
                "input": _arguments(str(call.function.arguments)),
            }
            for call in self.tool_calls or ()
        ]
        return ([{"type": "text", "text": self.text or "."}] if self.text or not calls else []) + calls


class Schema(Struct):
    name: str
    description: str | None = None
    parameters: Json | None = None

    def __post_init__(self) -> None:
        self.description, self.parameters = self.description or "", self.parameters or {}


class Tool(Struct):
    function: Schema
    type: str = "function"


class Trace(Struct):
    messages: list[Message]
    id: Annotated[str, Meta(max_length=MAX_NAME_LENGTH)] | int | None = None
    reward: float | None = None
    tools: list[Tool] | None = None

    @property
    def calls(self) -> int:
        return sum(message.role == "assistant" for message in self.messages)


def read_traces(path: str, tools_path: str | None = None) -> list[Trace]:
    """Runs that name no tools get those of `tools_path`, or of `NAME-tools.json` beside `NAME.jsonl`."""
    beside = re.sub(r"(\.jsonl?)?(\.gz)?$", "", path, count=1, flags=re.IGNORECASE) + "-tools.json"
    tools_path = tools_path or (beside if os.path.exists(beside) else None)
    tools = _read_tools(tools_path) if tools_path else []
    traces = list(read_records(path, Trace))
    if not any(trace.calls for trace in traces):
        raise InputError(f"{path}: there is no assistant message, so there is no call to replay")
    for number, trace in enumerate(traces, 1):
        trace.id = f"run {number}" if trace.id in (None, "") else trace.id
        trace.tools = trace.tools or tools
    return traces


def _read_tools(path: str) -> list[Tool]:
    """In any provider's shape."""
    definitions = read_document(path, list[Json])
    try:
        found = list(declarations(definitions))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if definitions and not found:
        raise InputError(f"{path}: it holds no tool with a name")
    return [Tool(Schema(tool.name, tool.description, dict(tool.parameters))) for tool in found]


def _arguments(text: str) -> Json:
    try:
        return json.decode(text, type=Json)
    except (DecodeError, RecursionError):
        return {"arguments": text}
