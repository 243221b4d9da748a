"""A provider in this process, which gives recorded answers and a simulated bill."""

from typing import Any

import httpx2
from msgspec import json

from messor.cache.prompt_rules import Rules
from messor.replay.billing import Billing, Rejected, tokens_in
from messor.replay.traces import Message
from messor.spend.usage import Usage


class SimulatedProvider(httpx2.BaseTransport):
    def __init__(self, rules: Rules | None) -> None:
        self.now = 0.0
        self.next_answer = Message("assistant")
        self._billing = Billing(rules)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        sent = json.decode(request.read())
        try:
            usage = self._billing.bill(sent, self.now)
        except Rejected as error:
            return httpx2.Response(
                400, json={"type": "error", "error": {"type": "invalid_request_error", "message": str(error)}}
            )
        usage.output = output_tokens(self.next_answer)
        reply = _message if request.url.path.endswith("/messages") else _completion
        return httpx2.Response(
            200, json={"id": "simulated", "model": sent["model"], **reply(self.next_answer, usage)}
        )


def output_tokens(answer: Message) -> int:
    calls = (f"{call.function.name}{call.function.arguments}" for call in answer.tool_calls or ())
    return tokens_in(answer.text + "".join(calls)) + 3


def _message(answer: Message, usage: Usage) -> dict[str, Any]:
    counts = {
        "input_tokens": usage.input,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write + usage.cache_write_long,
        "cache_creation": {
            "ephemeral_5m_input_tokens": usage.cache_write,
            "ephemeral_1h_input_tokens": usage.cache_write_long,
        },
        "output_tokens": usage.output,
    }
    stop_reason = "tool_use" if answer.tool_calls else "end_turn"
    return {
        "type": "message",
        "role": "assistant",
        "content": answer.as_anthropic(),
        "stop_reason": stop_reason,
        "usage": counts,
    }


def _completion(answer: Message, usage: Usage) -> dict[str, Any]:
    counts = {
        "prompt_tokens": usage.prompt,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
        "completion_tokens": usage.output,
        "total_tokens": usage.prompt + usage.output,
    }
    choice = {
        "index": 0,
        "message": answer.as_openai(),
        "finish_reason": "tool_calls" if answer.tool_calls else "stop",
    }
    return {"object": "chat.completion", "created": 0, "choices": [choice], "usage": counts}
