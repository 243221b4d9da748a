"""What in a model's answer is unique to it and comes back in the next request.

Answers and requests differ by API, by streaming and by client, but these strings stay as they are.
A mark that is missed or mistaken only fails to match.
"""

import re

_VALUE = rb'"\s*:\s*"([^"]+)"'
_SIGNATURE = re.compile(rb"ignature" + _VALUE)
_REASONING_ID = re.compile(rb'"(rs_\w+)"')
# A response has an id of its own, which does not come back.
_CALL_ID = re.compile(rb'"(?:call_id|tool_use"\s*,\s*"id|tool_calls"\s*:\s*\[\s*\{[^\]]{0,200}?"id)' + _VALUE)
_ANY_ID = re.compile(rb'"(?:call_)?id' + _VALUE)
# Clients escape other characters than providers do, and Google's changes the base64 alphabet.
_SPELLING = re.compile(rb"\\u[0-9a-fA-F]{4}|[^0-9A-Za-z]")
_MAX_IDS = 3


def signature(json: bytes) -> str:
    """Of the first signed reasoning. Empty if there is none."""
    found = _SIGNATURE.search(json) or _REASONING_ID.search(json)
    return _plain(found[1]) if found else ""


def of_answer(body: bytes) -> str:
    """From a response or a whole stream: its signature, or its first tool call's id. Plain text has none."""
    return signature(body) or (_plain(found[1]) if (found := _CALL_ID.search(body)) else "")


def in_history(answer: bytes) -> list[str]:
    """What may be the mark of an answer that a request repeats."""
    if signed := signature(answer):
        return [signed]
    return [_plain(found) for found in _ANY_ID.findall(answer)[:_MAX_IDS]]


def _plain(value: bytes) -> str:
    return _SPELLING.sub(b"", value).decode()
