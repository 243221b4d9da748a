import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from messor import _core
from messor.agents.mcp_server import build

ERROR = "ModuleNotFoundError: No module named 'yaml'"


@pytest.fixture(autouse=True)
def project(home):
    Path("billing.py").write_text("def refund_invoice(invoice):\n    return -invoice.total\n")


def ask(tool, server=None, mode="auto", fails=False, **arguments):
    async def call():
        async with Client(server or build(str(Path.cwd())), mode=mode) as client:
            return await client.call_tool(tool, arguments)

    result = anyio.run(call)
    assert result.is_error == fails, result
    return result.content[0].text


def test_the_schemas_stay_under_800_tokens():
    async def listed():
        async with Client(build(".")) as client:
            return (await client.list_tools()).tools

    tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in anyio.run(listed)]
    assert len(tools) == 7 and _core.count_tokens(json.dumps(tools)) < 800


def test_trails_plans_and_spend(cli):
    assert ask("search_trails", error=ERROR) == "No trail is known."
    trail = ask("publish_trail", error=ERROR, fix="Install PyYAML.", commands=["pip install pyyaml"]).split()[
        -1
    ][:-1]
    assert "Run: pip install pyyaml" in ask("search_trails", error=ERROR)
    ask("report_trail", id=trail, outcome="failed")
    assert 'failed="1"' in ask("search_trails", error=ERROR)
    assert ask("get_plan", task="Refund order 1234") == "No plan is stored."
    ask("put_plan", task="Refund order 1234", plan="Look up 1234, then refund it.")
    assert json.loads(ask("get_plan", task="Refund order 5678"))["values_to_replace"] == {"1234": "5678"}
    cli("budget", "set", "daily", "--usd", "5")
    assert "'daily' has spent $0.00 of $5.00" in ask("spend")


def test_bad_calls_name_their_cause():
    assert "`query`" in ask("hydrate", fails=True)
    assert "empty" in ask("hydrate", fails=True, query=" ")
    assert "no trail" in ask("report_trail", fails=True, id="nothing", outcome="worked")
    assert "no tool" in ask("raise_budget", fails=True)


def test_hydrate_reads_nothing_outside_the_root(tmp_path):
    outside = tmp_path / "outside.py"
    outside.write_text("def hidden_thing():\n    return 'private'\n")
    Path("link.py").symlink_to(outside)
    Path("up").symlink_to(tmp_path)
    for query in (
        "hidden_thing",
        "../outside.py:2",
        "link.py:2",
        f'File "{outside}", line 2, in hidden_thing',
    ):
        assert "private" not in ask("hydrate", query=query)
    assert "unknown field `root`" in ask("hydrate", fails=True, query="hidden_thing", root="..")


def test_hydrate_refuses_a_folder_that_is_no_repository(tmp_path):
    (tmp_path / ".git").mkdir()
    server = StdioServerParameters(command=sys.executable, args=["-m", "messor", "mcp"], env=dict(os.environ))
    assert "--root" in ask("hydrate", server, fails=True, query="refund_invoice")


def test_stdio_with_the_older_handshake():
    Path(".git").mkdir()
    server = StdioServerParameters(command=sys.executable, args=["-m", "messor", "mcp"], env=dict(os.environ))
    assert "-invoice.total" in ask("hydrate", server, "legacy", query="refund_invoice")


def test_http_answers_only_its_own_host_and_origin():
    command = [sys.executable, "-m", "messor", "mcp", "--http", "--port", "0", "--root", "."]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert "-invoice.total" in ask("hydrate", url, query="refund_invoice")
            for headers in (
                {"host": "other.test"},
                {"origin": "http://other.test"},
                {"origin": "http://localhost:1"},
            ):
                assert httpx2.post(url, json={}, headers=headers).status_code in (403, 421)
        finally:
            server.send_signal(signal.SIGINT)
