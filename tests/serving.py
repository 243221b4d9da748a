"""Calling `messor serve`."""

import time

import openai
from calling import HELLO

CHAT = {"model": "model-o", "messages": HELLO}


def gpt(service, key="key-red", **headers):
    return openai.OpenAI(
        api_key=key,
        base_url=f"{service.url}/v1",
        default_headers={name.replace("_", "-"): value for name, value in headers.items()},
    )


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
