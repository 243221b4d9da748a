"""Calling `messor serve`."""

import json
import time
from contextlib import closing
from http.client import HTTPConnection

import openai
from calling import HELLO

CHAT = {"model": "model-o", "messages": HELLO}


def gpt(service, key="key-red", **headers):
    return openai.OpenAI(
        api_key=key,
        base_url=f"{service.url}/v1",
        default_headers={name.replace("_", "-"): value for name, value in headers.items()},
    )


def leave(service, upstream, headers=None):
    """Makes a call, and leaves once the provider has it."""
    earlier = len(upstream.received)
    with closing(HTTPConnection(service.url.removeprefix("http://"))) as connection:
        connection.request("POST", "/v1/chat/completions", json.dumps(CHAT), headers or {})
        until(lambda: len(upstream.received) > earlier)


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result
