"""The requests that a recorded run made, in OpenAI's form or in Anthropic's."""

from collections.abc import Iterator

from msgspec import to_builtins

from messor.replay.traces import Json, Message, Trace

_OUTPUT_LIMIT = 8192


def calls_of(trace: Trace, model: str, is_anthropic: bool) -> Iterator[tuple[Json, Message]]:
    """Each request with its answer. The request is one object that grows, so use it before the next."""
    request: Json = {"model": model, "max_tokens": _OUTPUT_LIMIT, "messages": []}
    if trace.tools:
        schemas = [tool.function for tool in trace.tools]
        as_anthropic = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in schemas
        ]
        request["tools"] = as_anthropic if is_anthropic else to_builtins(trace.tools)
    for message in trace.messages:
        if message.role == "assistant":
            yield request, message
        if is_anthropic:
            _append_as_anthropic(request, message)
        else:
            request["messages"].append(message.as_openai())


def _append_as_anthropic(request: Json, message: Message) -> None:
    messages, role = request["messages"], "assistant" if message.role == "assistant" else "user"
    if message.role in ("system", "developer") and not messages:
        request["system"] = request.get("system", "") + message.text
    elif messages and messages[-1]["role"] == role:
        messages[-1]["content"] += message.as_anthropic()
    else:
        messages.append({"role": role, "content": message.as_anthropic()})
