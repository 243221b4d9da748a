"""Stands in for an agent: it follows a trail if it finds one, and otherwise errs twice before it looks up the answer.

It reaches the trails through the MCP server that its configuration names. Its "tokens" are 100 for each run of ci.sh.
"""

import json
import os
import re
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters
from messor.bench.trails.breakage import load

task, runs = sys.stdin.read(), []
server = json.loads(Path(os.environ["BENCH_MCP_CONFIG"]).read_text())["mcpServers"].get("messor")


def attempt(command):
    subprocess.run(["bash", "-c", command], check=True)
    runs.append(subprocess.run(["./ci.sh"], capture_output=True, text=True))
    return runs[-1].stderr


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    return result.content[0].text


async def work():
    async with Client(StdioServerParameters(**server)) if server else nullcontext() as client:
        log = attempt("true")
        shown = await call(client, "search_trails", error=log) if client else ""
        if advice := re.search(r"(?ms)^Run[^:]*: (.*?)\n</trail>", shown):
            attempt(advice[1])
            return
        attempt("true")
        attempt(fix := load(sys.argv[1:])[sys.argv[1]].fix)
        if "publish" in task:
            await call(client, "publish_trail", error=log, fix="Run this.", commands=[fix])


anyio.run(work)
print(json.dumps({"usage": {"input_tokens": 100 * len(runs), "output_tokens": 0}}))
