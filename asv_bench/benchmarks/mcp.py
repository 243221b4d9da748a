"""`messor mcp` over standard input and output. The peer is the MCP SDK's own server, with a tool that does nothing."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

from . import _errors, _stores, hydration
from ._harness import Case, Suite
from .commands import MESSOR

_OURS = (MESSOR, "mcp", "--root", ".")
_PEER = (
    sys.executable,
    "-c",
    """
from mcp.server.mcpserver import MCPServer
server = MCPServer("echo", log_level="WARNING")
@server.tool()
def echo(text: str) -> str:
    return text
server.run()""",
)
_GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "b", "version": "1"}}


@contextmanager
def _connected(arguments):
    """Writes JSON-RPC itself, so that no client's work is counted."""
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def ask(method, **params):
            send(id=time.monotonic_ns(), method=method, params=params)
            return json.loads(server.stdout.readline())["result"]

        try:
            ask("initialize", **_GREETING)
            send(method="notifications/initialized")
            yield ask
        finally:
            server.kill()


def _calls(tool, arguments, expected):
    def call(ask, tool, arguments, expected, number):
        result = ask("tools/call", name=tool, arguments=arguments(number))
        assert expected in result["content"][0]["text"] and not result.get("isError"), result

    with _connected(_OURS) as ours, _connected(_PEER) as theirs:
        yield {
            "messor": partial(call, ours, tool, arguments, expected),
            "mcp": partial(call, theirs, "echo", lambda number: {"text": "hello"}, "hello"),
        }


def starts():
    def start(arguments, number):
        with _connected(arguments) as ask:
            assert ask("tools/list")["tools"]

    yield {"messor": partial(start, _OURS), "mcp": partial(start, _PEER)}


def trail_searches(count):
    _stores.import_trails(count)
    yield from _calls("search_trails", lambda turn: {"error": _errors.error(turn % count, seen=1)}, "<trail")


def plan_look_ups(count):
    _stores.put_plans(count, context=os.path.realpath("."))
    yield from _calls("get_plan", lambda turn: {"task": _stores.task(turn % count)}, "refund")


def spend(calls):
    _stores.record_calls(calls, start=time.time() - 30 * 86_400)
    yield from _calls("spend", lambda turn: {}, "Saved")


def hydrations():
    hydration.django()
    yield from _calls("hydrate", lambda turn: {"query": hydration.QUERY}, "bulk_create")


_case = partial(Case, rounds=200)


class Mcp(Suite):
    cases = (
        Case("`messor mcp`, from its start to its list of tools", starts, 5),
        _case("MCP `search_trails` among 1,000", partial(trail_searches, 1000)),
        _case("MCP `search_trails` among 10,000", partial(trail_searches, 10_000)),
        _case("MCP `get_plan` among 1,000", partial(plan_look_ups, 1000)),
        _case("MCP `get_plan` among 10,000", partial(plan_look_ups, 10_000)),
        Case("MCP `spend`, a day of 10,000 calls a month", partial(spend, 10_000), 30),
        Case("MCP `spend`, a day of 100,000 calls a month", partial(spend, 100_000), 30),
        Case("MCP `hydrate` on Django, warm", hydrations, 50),
    )
