import json
from pathlib import Path

import pytest


def write(*messages, **fields):
    Path("runs.jsonl").write_text(f"{json.dumps({'messages': messages} | fields)}\n" * 2)


def tool_use(arguments, **nulls):
    call = {"id": "c", "function": {"name": "f", "arguments": arguments}}
    return [
        {"role": "user", "content": "Hi"} | nulls,
        {"role": "assistant", "tool_calls": [call]} | nulls,
        {"role": "tool", "tool_call_id": "c", "content": "done"},
        {"role": "assistant", "content": "Bye"} | nulls,
    ]


@pytest.mark.parametrize("model", ["claude-sonnet-4-6", "gpt-4o"])
def test_nulls_and_parsed_arguments_cost_what_the_plain_form_does(cli, model):
    write(*tool_use('{"a":1}'), tools=[{"function": {"name": "f"}}])
    plain = cli("replay", "runs.jsonl", "--json", "--model", model)
    tools = [{"function": {"name": "f", "description": None, "parameters": None}}]
    write(*tool_use({"a": 1}, tool_call_id=None), id=None, tools=tools)
    assert cli("replay", "runs.jsonl", "--json", "--model", model)["cost_usd"] == plain["cost_usd"]


def test_another_formats_blocks_are_not_billed_as_empty_text(cli):
    write({"role": "assistant", "content": [{"type": "tool_use", "name": "f", "input": {}}]})
    assert "line 1: Invalid enum value 'tool_use'" in cli("replay", "runs.jsonl", status=2)


def test_the_users_cache_mode_does_not_change_the_recorded_answers(cli, monkeypatch):
    monkeypatch.setenv("MESSOR_CACHE", "replay")
    write(*tool_use("{}"))
    assert cli("replay", "runs.jsonl", "--json")["cache_hits"] == 0


def test_simulated_dollars_never_join_a_ledger(cli, home):
    cli("budget", "set", "team", "--usd", "5")
    assert "already holds a ledger" in cli("demo", "--keep", home, status=2)
    assert cli("budget", "status", "team", "--json")["spent_usd"] == 0


def test_without_the_sdk_the_bill_is_the_same(cli, monkeypatch):
    write(*tool_use("not JSON"))
    with_sdk = cli("replay", "runs.jsonl", "--json")
    monkeypatch.setattr("messor.replay.replay.find_spec", lambda name: None)
    without = cli("replay", "runs.jsonl", "--json")
    assert (without["client"].startswith("plain HTTP"), without["cost_usd"]) == (True, with_sdk["cost_usd"])


def test_messages_of_one_side_in_a_row_and_in_parts_are_all_billed(cli):
    parts = [{"type": "text", "text": "two "}, {"type": "text", "text": "three"}]
    write(
        {"role": "user", "content": "one"},
        {"role": "user", "content": parts},
        {"role": "assistant", "content": "Hi"},
    )
    # Each of the two runs has three words, and three tokens of framing for each of two blocks.
    assert cli("replay", "runs.jsonl", "--json")["input_tokens"] == 2 * (3 + 2 * 3)


def test_a_trace_with_no_answer_is_refused(cli):
    write({"role": "user", "content": "Hi"})
    assert "no call to replay" in cli("replay", "runs.jsonl", status=2)
