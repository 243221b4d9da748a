import json
import subprocess
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from messor.agents import places
from messor.agents.json_file import JsonText

COMMENTED = """\ufeff// My settings
{
    "theme": "https://example.test/*dark*/", /* é */
    "hooks": {
        "SessionStart": [ // mine
            {"hooks": [{"type": "command", "command": "notify --all"}]}
        ],
        "SessionEnd": [ ],
        "Stop": [ /* none yet */ ]
    },
    "mcpServers": {}
}"""
JSONS = [
    None,
    "",
    "\n",
    "{}",
    "{}\n",
    "{\n}\n",
    '{"a":1,"hooks":{}}',
    COMMENTED,
    COMMENTED.replace("\n", "\r\n"),
]
TOMLS = [None, "", 'model = "x" # mine', '[mcp_servers.other]\r\ncommand = "x"\r\n', "# only a comment\n\n"]


def snapshot(folder):
    paths = (path for path in folder.rglob("*") if "state" not in path.relative_to(folder).parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def write(path, text):
    if text is not None:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
@pytest.mark.parametrize("flags", [[], ["--project"]])
@pytest.mark.parametrize("sample", range(len(JSONS)))
def test_uninstall_restores_every_byte(cli, tmp_path, agent, flags, sample):
    where = places.places(agent, Path.cwd() if flags else None)
    write(where.hooks, JSONS[sample])
    write(where.servers, TOMLS[sample % len(TOMLS)] if agent == "codex" else JSONS[sample])
    before = snapshot(tmp_path)
    assert "hook --agent" in cli("install", agent, *flags, "--dry-run")
    assert not cli("install", agent, *flags, "--uninstall", "--json")["changes"]
    assert snapshot(tmp_path) == before
    assert cli("install", agent, *flags, "--json")["written"]
    assert not cli("install", agent, *flags, "--json")["changes"]
    assert [item["level"] for item in cli("doctor", "--json") if item["subject"] == agent][:2] == ["ok", "ok"]
    cli("install", agent, *flags, "--uninstall")
    assert snapshot(tmp_path) == before


def test_each_agent_gets_its_own_files_units_and_a_command_that_runs(cli, tmp_path, monkeypatch):
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    for agent in ("claude", "codex", "gemini"):
        cli("install", agent)
    claude, codex, gemini, servers = (
        json.loads((tmp_path / name).read_text())
        for name in (
            "CLAUDE_CONFIG_DIR/settings.json",
            "CODEX_HOME/hooks.json",
            "GEMINI_CLI_HOME/.gemini/settings.json",
            "CLAUDE_CONFIG_DIR/.claude.json",
        )
    )
    assert list(claude) == list(codex) == ["hooks"]
    server = tomllib.loads((tmp_path / "CODEX_HOME/config.toml").read_text())["mcp_servers"]["messor"]
    assert server == servers["mcpServers"]["messor"] == gemini["mcpServers"]["messor"]
    assert list(server) == ["command", "args"]
    assert claude["hooks"]["PostToolUseFailure"][0]["hooks"][0]["timeout"] == 10
    [entry] = gemini["hooks"]["BeforeTool"][0]["hooks"]
    assert entry["timeout"] == 10_000
    event = b'{"hook_event_name": "BeforeTool"}'
    assert subprocess.check_output(entry["command"], shell=True, input=event) == b"{}"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("hooks.json", '{\n"a": 1\n"b": 2}', "line 3"),
        ("hooks.json", "[]", "not a JSON object"),
        ("hooks.json", '{"hooks": null}', "`hooks` is not an object"),
        ("hooks.json", '{"hooks": {"Stop": {}}}', "`hooks.Stop` is not a list"),
        ("config.toml", "a = 1\nb = = 2\n", "line 2"),
        ("config.toml", "mcp_servers = { other = {} }", "cannot edit safely"),
    ],
)
def test_a_bad_file_stops_every_change(cli, tmp_path, name, text, cause):
    write(tmp_path / ".codex" / name, text)
    before = snapshot(tmp_path)
    error = cli("install", "codex", status=2)
    assert name in error and cause in error and snapshot(tmp_path) == before


def test_links_permissions_and_later_edits_are_kept(cli, tmp_path):
    real, link, config = (
        tmp_path / "dotfiles.json",
        tmp_path / ".codex/hooks.json",
        tmp_path / ".codex/config.toml",
    )
    write(real, "{}")
    write(config, "a = 1")
    real.chmod(0o640)
    link.symlink_to(real)
    cli("install", "codex")
    edited, mine = json.loads(real.read_text()), {"type": "command", "command": "messor report"}
    edited["hooks"]["Stop"][0]["hooks"].insert(0, mine)
    real.write_text(json.dumps(edited, indent=1))
    config.write_text(config.read_text() + "\n# mine\n[later]\nb = 2\n")
    cli("install", "codex", "--uninstall")
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert json.loads(real.read_text()) == {"hooks": {"Stop": [{"hooks": [mine]}]}}
    assert config.read_text() == "a = 1\n\n# mine\n[later]\nb = 2\n"


@pytest.mark.parametrize(
    "command",
    ["~/bin/guard.sh && messor hook", "guard;/bin/messor hook", "A=1 messor hook", "guard\nmessor hook"],
)
def test_a_hook_of_the_users_that_runs_messor_is_kept(cli, tmp_path, command):
    text = json.dumps({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]}})
    write(path := tmp_path / ".claude/settings.json", text)
    cli("install", "claude")
    assert json.dumps(command) in path.read_text()
    cli("install", "claude", "--uninstall")
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("agent", "text"),
    [
        ("claude", '{"mcpServers": {"messor": {"command": "messor", "args": ["mcp"], "env": {"A": "b"}}}}'),
        (
            "codex",
            '[mcp_servers.messor]\ncommand = "messor" # c\nargs = ["mcp"]\n[mcp_servers.messor.env]\nA = "b"',
        ),
    ],
)
def test_the_users_settings_for_the_server_are_kept(cli, agent, text):
    write(path := places.places(agent, None).servers, text)
    cli("install", agent)
    assert path.read_text() == text.replace('"messor",', "@,").replace('"messor" #', "@ #").replace(
        "@", json.dumps(places.own_command()[0])
    )
    assert "settings of yours" in cli("install", agent, "--uninstall")
    assert path.read_text() == text


def test_the_change_that_is_shown_holds_nothing_else_of_the_file(cli):
    mine = {"hooks": [{"type": "command", "command": "notify --token zebra"}]}
    settings = {"hooks": {"BeforeTool": [mine]}, "mcpServers": {"other": {"env": {"TOKEN": "zebra"}}}}
    write(places.places("gemini", None).hooks, json.dumps(settings))
    for flags, sign in ([], "+"), (["--uninstall"], "-"):
        shown = cli("install", "gemini", *flags)
        assert f"{sign} mcpServers.messor: " in shown and "zebra" not in shown


def hook_by_hand(command, **group):
    entry = {"type": "command", "command": command, "timeout": 5}
    return json.dumps({"hooks": {"PreToolUse": [group | {"hooks": [entry]}]}})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hooks.json", hook_by_hand("messor hook")),
        ("hooks.json", hook_by_hand("/bin/messor hook --agent codex", matcher="Bash")),
        ("config.toml", '[[hooks.PreToolUse]]\nhooks = [{ type = "command", command = "messor hook" }]\n'),
        ("config.toml", "[mcp_servers]\n  [mcp_servers.messor]\n  command = 'messor'\n  args = ['mcp']\n"),
        ("config.toml", '[mcp_servers.messor]\ncommand = "/bin/messor"\nargs = ["mcp"]\n'),
        ("config.toml", "[mcp_servers.messor]\ncommand = {command}\nargs = {args}\n"),
    ],
)
def test_what_the_user_wrote_for_messor_is_neither_doubled_nor_deleted(cli, tmp_path, name, text):
    for field, value in places.server_entry().items():
        text = text.replace(f"{{{field}}}", json.dumps(value))
    write(tmp_path / ".codex" / name, text)
    before = snapshot(tmp_path)
    for flags in [], ["--no-mcp"], []:
        cli("install", "codex", *flags)
        assert sum(path.read_text().count("PreToolUse") for path in (tmp_path / ".codex").iterdir()) == 1
    for _twice in range(2):
        assert "stays in" in cli("install", "codex", "--uninstall")
        assert snapshot(tmp_path) == before


def test_an_install_from_a_place_that_moved_is_still_taken_out(cli, tmp_path, monkeypatch):
    before = snapshot(tmp_path)
    with monkeypatch.context() as moved:
        moved.setattr(places, "own_command", lambda: [str(tmp_path / "old env" / "messor")])
        cli("install", "codex")
    cli("install", "codex")
    cli("install", "codex", "--uninstall")
    assert snapshot(tmp_path) == before


def test_later_tables_in_codexs_settings_are_seen_and_kept(cli, tmp_path):
    cli("install", "codex")
    command = json.dumps(places.hook_entries("codex")["Stop"]["command"])
    later = f'  # mine\n  [[hooks.Stop]]\n  hooks = [{{ type = "command", command = {command} }}]\n'
    (path := tmp_path / ".codex/config.toml").write_text(path.read_text() + later)
    assert "The Stop hook runs twice" in str(cli("doctor", "--json", status=1))
    cli("install", "codex")
    cli("doctor")
    cli("install", "codex", "--uninstall")
    assert path.read_text() == later


def test_doctor_names_each_problem_and_its_fix_works(cli, tmp_path, monkeypatch):
    def problems():
        return str([item for item in cli("doctor", "--json", status=1) if item["level"] == "problem"])

    write(tmp_path / ".claude/settings.json", '{"disableAllHooks": true, "env": {"ANTHROPIC_BASE_URL": "x"}}')
    write(tmp_path / ".codex/config.toml", "[features]\nhooks = false\n")
    write(tmp_path / ".gemini/settings.json", "{\n,}")
    with monkeypatch.context() as moved:
        moved.setattr(places, "own_command", lambda: [str(tmp_path / "old env" / "messor")])
        cli("install", "claude")
    cli("install", "claude", "--project")
    cli("install", "codex")
    for text in (
        "hook's program is gone",
        "server's program is gone",
        "and for this project",
        "disableAllHooks",
        "ENABLE_TOOL_SEARCH",
        "features.hooks",
        "line 2",
    ):
        assert text in problems()
    cli("install", "claude")
    cli("install", "claude", "--project", "--uninstall")
    assert "gone" not in problems() and "this project" not in problems()


def test_doctor_finds_an_event_that_lost_its_hook(cli, tmp_path):
    cli("install", "gemini")
    settings = json.loads((path := tmp_path / ".gemini/settings.json").read_text())
    del settings["hooks"]["BeforeTool"]
    path.write_text(json.dumps(settings))
    assert "There is no hook for BeforeTool." in str(cli("doctor", "--json", status=1))


JSON = st.recursive(
    st.none() | st.integers() | st.text('a"\\/*,{]\n é'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('b"/,}'), inner),
    max_leaves=8,
)


@settings(max_examples=100)
@given(st.dictionaries(st.text('b"/,}'), JSON, min_size=1), st.sampled_from([None, 2, "\t"]), JSON, st.data())
def test_edits_agree_with_the_standard_parser(document, indent, value, data):
    original = json.dumps(document, indent=indent).replace(
        "\n", data.draw(st.sampled_from(["\n", " // a, }\n"]))
    )
    text = JsonText(original)
    text.add((), "new", value)
    assert text.get(()) == {"new": value, **document}
    text.remove(("new",))
    assert text.text == original
    key = data.draw(st.sampled_from(list(document)))
    text.remove((key,))
    assert text.get(()) == {name: field for name, field in document.items() if name != key}
