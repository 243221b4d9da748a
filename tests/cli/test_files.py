"""Files as editors, Windows and other programs save them."""

import gzip
import io
import json
from pathlib import Path

import messor
import pytest
from calling import tool
from messor import state

RUN = {"messages": [{"role": "user", "content": "Café?"}, {"role": "assistant", "content": "Oui"}]}
LINE = json.dumps(RUN, ensure_ascii=False)


def replayed(cli, *arguments):
    result = cli("replay", *arguments, "--json", "--model", "gpt-4o")
    return result["calls"], result["input_tokens"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("runs.json", json.dumps([RUN, RUN]).encode()),
        ("runs.json", ("\n" + json.dumps([RUN, RUN], indent=2)).encode("utf-8-sig")),
        ("RUNS.JSONL.GZ", gzip.compress(f"{LINE}\r{LINE}".encode())),
    ],
    ids=["array", "indented array", "packed"],
)
def test_records_are_read_in_any_ordinary_form(cli, name, content):
    Path("plain.jsonl").write_text(f"{LINE}\n{LINE}\n", "utf-8")
    Path(name).write_bytes(content)
    assert replayed(cli, name) == replayed(cli, "plain.jsonl") == (2, 12)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (f"\n[\n{LINE},\n{LINE},\n]".encode(), "runs.json, line 5: JSON is malformed: trailing comma"),
        (LINE.encode("utf-16"), "runs.json: it is not UTF-8 text"),
        (LINE.encode("cp1252"), "runs.json: it is not UTF-8 text"),
        (
            b'{"tools": [{"function": {"parameters": {"a": ' + b"[" * 100_000,
            "line 1: it is nested too deeply",
        ),
        (json.dumps(RUN | {"id": "x" * 513}).encode(), "line 1: Expected `str` of length <= 512"),
    ],
    ids=["comma", "utf-16", "cp1252", "nesting", "long id"],
)
def test_wrong_records_are_named_with_their_place(cli, content, complaint):
    Path("runs.json").write_bytes(content)
    assert complaint in cli("replay", "runs.json", status=2)


def test_a_tool_list_may_have_any_providers_shape(cli):
    Path("runs.jsonl").write_text(LINE, "utf-8")
    name, description, schema = (plain := tool("find", city="string"))["function"].values()
    results = set()
    for shape in (
        plain,
        {"name": name, "description": description, "input_schema": schema},
        {"functionDeclarations": [plain["function"]]},
    ):
        Path("tools.json").write_text(json.dumps([shape]))
        results.add(replayed(cli, "runs.jsonl", "--tools", "tools.json"))
    assert len(results) == 1 and results != {replayed(cli, "runs.jsonl")}
    for text, complaint in (
        ("", "it is empty"),
        ('[{"a": 1}]', "no tool"),
        ('[{"name": 1}]', "tool 1 has no name"),
    ):
        Path("tools.json").write_text(text)
        assert complaint in cli("replay", "runs.jsonl", "--tools", "tools.json", status=2)


def test_a_plan_piped_from_windows_is_still_json(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO('["Zürich"]\r\n'.encode("utf-8-sig"))))
    cli("plan", "put", "Go", "-")
    assert messor.Plans().get("Go").plan == ["Zürich"]


def test_a_goldens_output_may_gain_a_mark_and_trimming_is_named(cli):
    cli("golden", "add", "a", "--runs", "1", "--", "echo", "café ")
    Path("goldens/a/stdout.txt").write_bytes("café \r\n".encode("utf-8-sig"))
    cli("golden", "run")
    Path("goldens/a/stdout.txt").write_bytes("café\n".encode())
    [failure] = cli("golden", "run", "--json", status=1)["goldens"][0]["failures"]
    assert failure.startswith("stdout differs only in white space")


def test_a_file_that_is_no_log_is_not_audited_as_free(cli):
    Path("runs.jsonl").write_text(json.dumps([RUN, RUN]))
    assert "no call was found" in cli("audit", "runs.jsonl", status=2)


@pytest.mark.parametrize(
    "text",
    ['[tool."messor"]\nmax_tools = 8', "[tool]\nmessor.max_tools = 8", "[ tool . messor ]\nmax_tools = 8"],
)
def test_pyproject_may_spell_the_table_in_any_way(text):
    Path("messor.toml").unlink()
    Path("pyproject.toml").write_text(text)
    assert state.load()[1]["max_tools"] == 8
    Path("pyproject.toml").write_text("dependencies = ['messor'")
    assert state.load()[1]["max_tools"] is None


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"[tool.messor]\n# caf\xe9", "pyproject.toml, line 2: it is not UTF-8 text"),
        (b"[tool.messor.models.gpt-4.1]\ninput_usd = 2", 'needs quotes, as in [models."gpt-4.1"]'),
        (b"[tool.messor]\nmax_tools = 0", "expected a whole number from 1"),
        (b"[tool.messor]\ntrails = 'yes'", "expected true or false"),
        (b"[tool.messor]\ncache_max_mb = '5'", "expected a number"),
    ],
)
def test_a_wrong_setting_is_put_in_plain_words(cli, content, complaint):
    Path("messor.toml").unlink()
    Path("pyproject.toml").write_bytes(content)
    assert complaint in cli("report", status=2)
