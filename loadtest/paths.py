"""The requests of each path. locust and wrk read the same files, made here."""

import random
from collections.abc import Callable
from pathlib import Path

from msgspec import json

from asv_bench.benchmarks import _errors, _prompts

Request = tuple[str, str, object]
COUNTER = "@N@"
"""A load generator puts a number in its place that it never repeats."""
GROUP = "@G@"
"""The same, with a number that changes every 20 requests."""
GATEWAY = ("gateway-miss", "gateway-hit", "gateway-stream")
LOOK_UP_HEADERS = {"x-myrmo-agent": "load-agent"}
HEADERS = {"content-type": "application/json", "x-myrmo-agent": f"load-agent-{COUNTER}"}
GATEWAY_HEADERS = {
    "content-type": "application/json",
    "authorization": "Bearer sk-made-up",
    "x-messor-run": "load",
    "x-messor-budget-usd": "1000000",
}
_REQUESTS_EACH = 20_000


def write(folder: Path, trails: int, findable: list[tuple[str, str]]) -> None:
    """Writes `NAME.tsv` for each path, with a method, a path and a body on each line."""
    chance = random.Random(0)
    keys = list(dict.fromkeys(key for _, key in findable))
    chance.shuffle(keys)
    report = {
        "protocol_version": "1.8",
        "outcome": "worked",
        "agent_info": {"model": "none", "framework": "load"},
    }

    def search(number: int) -> Request:
        # Half are known errors in words never sent before, and half are unknown.
        known = _errors.worded(chance.randrange(trails))
        return (
            "POST",
            "/v1/search",
            {"query": _errors.error(known if number % 2 else trails + known, number, wrapped=True)},
        )

    def publish(number: int) -> Request:
        trail = _errors.trail(2 * trails + number)
        trail["solution"]["shell_commands_executed"].append(
            {"command": f"make step{COUNTER}", "purpose": "Keeps it distinct."}
        )
        return "POST", "/v1/trails", trail

    paths: dict[str, Callable[[int], Request]] = {
        "look-up": lambda _: _look_up(chance.choice(findable)[1]),
        # No key comes twice in a turn, so each is read from the store.
        "look-up-new": lambda number: _look_up(keys[number]),
        "search": search,
        "publish": publish,
        "report": lambda _: ("POST", f"/v1/trails/{chance.choice(findable)[0]}/outcomes", report),
        "gateway-miss": lambda number: _chat(f"{COUNTER} {_prompts.text(1000, number % 50)}", temperature=0),
        "gateway-hit": lambda number: _chat(_prompts.text(1000, number % 50), temperature=0),
        "gateway-stream": lambda number: _chat(_prompts.text(1000, number % 50), stream=True),
        "gateway-slow": lambda number: _chat(f"slowly {_prompts.text(1000, number % 50)}", stream=True),
    }
    for name, request in paths.items():
        with open(folder / f"{name}.tsv", "w") as file:
            count = len(keys) if name == "look-up-new" else _REQUESTS_EACH
            for method, path, body in map(request, range(count)):
                file.write(f"{method}\t{path}\t{'' if body is None else json.encode(body).decode()}\n")


def _look_up(key: str) -> Request:
    return "GET", f"/v1/trails/by-fingerprint/{key}", None


def _chat(text: str, **options: object) -> Request:
    return (
        "POST",
        "/v1/chat/completions",
        {"model": "gpt-4o", "max_tokens": 200, "messages": [{"role": "user", "content": text}], **options},
    )
