import runpy
from pathlib import Path

import pytest
from upstream import chat, responses

EXAMPLES = Path(__file__).parents[2] / "examples"
CALL = {"name": "order_status", "arguments": '{"order": 42}'}


def call_the_tool(received):
    if received.path.endswith("responses"):
        return responses(
            received.json, output=[{"type": "function_call", "id": "f1", "call_id": "c1"} | CALL]
        )
    calls = [{"id": "c1", "type": "function", "function": CALL}]
    return chat(received.json, None, finish="tool_calls", message={"tool_calls": calls})


@pytest.mark.parametrize("example", ["openai_agents_sdk", "langchain_tools", "pydantic_ai_agent"])
def test_an_example_uses_its_tool_and_is_metered(example, provider, monkeypatch, capsys, rows):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    provider.script.append(call_the_tool)
    provider.always(text="It has shipped.")
    run = runpy.run_path(str(EXAMPLES / f"{example}.py"))["run"]
    assert b"Order 42 has shipped." in provider.received[1].raw
    assert [row.run for row in rows()] == [run.name] * 2
    assert run.receipt().cost_usd == pytest.approx(2 * (1000 * 0.15 + 100 * 0.6) / 1e6)
    assert "It has shipped.\n" in capsys.readouterr().out
