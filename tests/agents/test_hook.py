import io
import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import messor
import pytest
from hypothesis import given
from hypothesis import strategies as st
from messor.agents.events import MOMENTS
from serving import until

MISSING = """Traceback (most recent call last):
  File "app.py", line 1, in <module>
    import yaml
ModuleNotFoundError: No module named 'yaml'"""
SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
AGENTS = pytest.mark.parametrize("agent", MOMENTS)


class Conversation:
    """Sends events in the shapes that each agent documents."""

    def __init__(self, feed, agent):
        self.feed, self.agent, self.extra = feed, agent, {}
        self.serials = itertools.count(4000)

    def send(self, moment, **fields):
        name = next(name for name, meaning in MOMENTS[self.agent].items() if meaning == moment)
        own = {
            "codex": {"turn_id": "t1", "model": "model-o"},
            "gemini": {"timestamp": "2026-01-01T00:00:00Z"},
        }
        common = {
            "session_id": "s1",
            "cwd": str(Path.cwd()),
            "transcript_path": None,
            "hook_event_name": name,
        }
        output = self.feed(json.dumps(common | own.get(self.agent, {}) | self.extra | fields).encode())
        assert output.err == ""
        assert output.out or self.agent != "gemini"
        return json.loads(output.out or "{}")

    def before(self, command):
        return self.send("before_tool", **self._call(command))

    def ran(self, command, output="", status=0):
        if self.agent == "gemini":
            text = f"Output: {output}\nExit Code: {status}\nProcess Group PGID: {next(self.serials)}"
            result = {"tool_response": {"llmContent": text, "returnDisplay": output}}
        elif self.agent == "codex":
            result = {"tool_response": output}
        elif status:
            result = {"hook_event_name": "PostToolUseFailure", "error": f"Exit code {status}\n{output}"}
        else:
            result = {"tool_response": {"stdout": output, "stderr": "", "interrupted": False}}
        return self.send("after_tool", **self._call(command), **result)

    def _call(self, command):
        arguments = {"command": command, "description": f"Try {next(self.serials)}"}
        return {
            "tool_name": "run_shell_command" if self.agent == "gemini" else "Bash",
            "tool_input": arguments,
        }


@pytest.fixture(autouse=True)
def user_settings(home):
    home.mkdir(exist_ok=True)
    return Path("messor.toml").rename(home / "messor.toml")


@pytest.fixture
def feed(monkeypatch, capsys):
    def run(raw, *flags):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(raw)))
        capsys.readouterr()
        assert messor.cli.main(["hook", *flags]) == 0
        return capsys.readouterr()

    return run


@pytest.fixture
def talk(feed):
    return lambda agent="claude": Conversation(feed, agent)


def context(answer):
    return answer["hookSpecificOutput"]["additionalContext"]


def is_denied(answer):
    return "deny" in (answer.get("decision"), answer.get("hookSpecificOutput", {}).get("permissionDecision"))


@AGENTS
def test_no_command_is_allowed_or_rewritten(talk, agent, cli, monkeypatch):
    commands = ["git reset --hard", "npm publish", "git status && npm publish"]
    monkeypatch.setenv("MESSOR_MAX_REPEATS", "4")
    cli("budget", "set", "daily", "--usd", "5")
    assert [talk(agent).before(command) for command in commands] == [{}, {}, {}]
    cli("budget", "set", "daily", "--usd", "0")
    for answer in map(talk(agent).before, commands):
        assert is_denied(answer)
        assert "allow" not in json.dumps(answer) and "updatedInput" not in json.dumps(answer)


@AGENTS
def test_a_spent_budget_refuses_tools_and_prompts(talk, agent, cli):
    cli("budget", "set", "elsewhere", "--usd", "0", "--run", "nightly")
    assert talk(agent).before("ls") == {}
    cli("budget", "set", "mine", "--usd", "0", "--run", agent)
    answer = talk(agent).before("ls")
    assert is_denied(answer) and "budget set 'mine'" in answer["systemMessage"]
    assert answer.get("continue") is (None if agent == "codex" else False)
    assert talk(agent).send("prompt", prompt="go on")["decision"] == (
        "deny" if agent == "gemini" else "block"
    )
    assert talk(agent).send("turn_end") == {}


def log_call(path, name, model="model-a", age=0):
    """Costs $0.03 on model-a. Claude Code writes a line for each block of a response."""
    message = {
        "id": name,
        "model": model,
        "content": [],
        "usage": {"input_tokens": 10_000, "output_tokens": 1000},
    }
    at = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(time.time() - age))
    line = {"type": "assistant", "sessionId": "s1", "requestId": name, "timestamp": at, "message": message}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(f"{json.dumps(line)}\n" * 2)


@pytest.fixture
def logged(talk, tmp_path):
    chat = talk()
    chat.log = tmp_path / "logs" / "s1.jsonl"
    chat.extra = {"transcript_path": str(chat.log)}
    return chat


def test_the_transcript_uses_up_a_budget(logged, cli, monkeypatch):
    cli("budget", "set", "coding", "--usd", "0.08", "--run", "claude")
    log_call(logged.log, "before-the-budget", age=3600)
    assert logged.send("prompt", prompt="go") == {}
    log_call(logged.log, "first")
    assert logged.before("ls") == logged.before("pwd") == {}
    log_call(logged.log.with_suffix("") / "subagents" / "agent-1.jsonl", "second")
    assert logged.send("turn_end") == {}
    status = cli("budget", "status", "coding", "--json")
    assert (status["spent_usd"], status["spent_tokens"]) == (0.06, 22_000)
    log_call(logged.log, "third")
    monkeypatch.setenv("MESSOR_HOOK_COUNTS_SPEND", "false")
    assert logged.before("ls") == {}
    monkeypatch.delenv("MESSOR_HOOK_COUNTS_SPEND")
    assert "$0.09 of $0.08" in logged.before("ls")["stopReason"]


@pytest.mark.parametrize(
    "text",
    [
        "hook_counts_spend = false",
        "[models.claude-sonnet-4-5]\nlocal = true",
        "[models.claude-sonnet-4-5]\ninput_usd = 0\noutput_usd = 0",
        "cahce = 'off'",
        "store = 'elsewhere'",
    ],
)
def test_a_project_cannot_lift_a_budget(logged, cli, text):
    cli("budget", "set", "coding", "--usd", "0.02")
    logged.send("prompt", prompt="go")
    log_call(logged.log, "first", model="claude-sonnet-4-5")
    Path("messor.toml").write_text(text)
    assert " of $0.02" in logged.before("ls")["stopReason"]
    assert logged.send("prompt", prompt="go on")["decision"] == "block"


def test_money_that_is_only_held_halts_nothing(talk, cli, upstream):
    cli("budget", "set", "daily", "--usd", "0.01")
    messages = [{"role": "user", "content": "hi"}]
    with messor.wrap(upstream.openai()).chat.completions.create(
        model="model-o", messages=messages, stream=True
    ):
        assert cli("budget", "status", "daily", "--json")["held_usd"] > 0
        cli("budget", "set", "daily", "--usd", "0.0001")
        assert talk().before("ls") == {}


@pytest.mark.parametrize(
    ("price", "second_usd"),
    [
        ("input_usd = 0.2\noutput_usd = 1", 0.003),
        ("input_usd = 20\noutput_usd = 100", 0.3),
        (
            "input_usd = 2\noutput_usd = 10\nlong_context = {above_tokens = 9, input_usd = 4, output_usd = 20}",
            0.06,
        ),
    ],
)
def test_a_new_price_is_for_new_calls_only(logged, cli, user_settings, price, second_usd):
    def spent():
        logged.before("ls")
        return cli("budget", "status", "coding", "--json")["spent_usd"]

    cli("budget", "set", "coding", "--usd", "5")
    assert spent() == 0
    log_call(logged.log, "first")
    assert spent() == 0.03
    user_settings.write_text(f"[models.model-a]\n{price}")
    assert spent() == 0.03
    log_call(logged.log, "second")
    assert spent() == pytest.approx(0.03 + second_usd)


def test_a_stuck_hook_does_not_lift_a_spent_budget(logged, cli, home, monkeypatch, feed, python):
    monkeypatch.setattr("messor.agents.session._WAIT_SECONDS", 0.01)
    cli("budget", "set", "coding", "--usd", "0")
    script = "import sys, time; from messor.agents.session import Notes; (notes := Notes(sys.argv[1])).lock('meter claude/s1'); print(flush=True); time.sleep(100)"
    python(script, home).stdout.readline()
    assert is_denied(logged.before("ls"))
    cli("budget", "set", "coding", "--usd", "1")
    output = feed(json.dumps({"session_id": "s1", "hook_event_name": "PreToolUse", **logged.extra}).encode())
    assert (output.out, "taking too long" in output.err) == ("", True)
    assert "taking too long" in cli("doctor")


def test_a_dollar_budget_refuses_a_model_without_a_price(logged, cli):
    cli("budget", "set", "coding", "--usd", "5")
    logged.send("prompt", prompt="go")
    log_call(logged.log, "first", model="model-new")
    assert '[models."model-new"]' in logged.before("ls")["systemMessage"]
    log_call(logged.log, "second")
    assert logged.before("ls") == {}


def test_added_text_is_priced_by_the_model_in_the_transcript(logged, rows):
    messor.Trails().publish(MISSING, "Install PyYAML.")
    log_call(logged.log, "first")
    logged.ran("python app.py", MISSING, 1)
    logged.send("end")
    assert [(row.model, row.cost > 0) for row in rows()] == [("model-a", True)]


@AGENTS
def test_a_loop_is_denied_and_a_new_call_is_not(talk, agent, monkeypatch):
    monkeypatch.setenv("MESSOR_MAX_REPEATS", "2")
    chat = talk(agent)
    for number in range(4):
        chat.ran("make", f"step {number}")
    for _ in range(3):
        assert chat.before("make") == {}
        chat.ran("make", "nothing to do")
    assert is_denied(chat.before("make"))
    assert chat.before("make clean") == {}
    assert chat.send("before_tool", **chat._call("make"), agent_id="subagent") == {}
    chat.send("prompt", prompt="once more")
    assert chat.before("make") == {}


@AGENTS
@pytest.mark.parametrize(("rerun", "outcome"), [(("ok", 0), "worked"), ((MISSING, 1), "failed")])
def test_a_trail_is_shown_once_and_judged_by_the_rerun(talk, agent, rerun, outcome):
    trail = messor.Trails().publish(MISSING, "Install PyYAML.", commands=["pip install pyyaml"])
    chat = talk(agent)
    assert chat.ran("python other.py", MISSING.replace("yaml", "lxml"), 1) == {}
    assert "pip install pyyaml" in context(chat.ran("python app.py", MISSING, 1))
    assert chat.ran("python app.py", *rerun) == {}
    assert chat.send("turn_end").keys() <= {"systemMessage"}
    assert messor.Trails().get(trail.id).data["outcomes"][outcome] == trail.data["outcomes"][outcome] + 1


def test_added_text_is_a_cost_on_every_later_call(talk, rows):
    messor.Trails().publish(MISSING, "Install PyYAML.")
    chat = talk()
    chat.send("start", source="startup", model="model-a")
    tokens = len(context(chat.ran("python app.py", MISSING, 1))) // 3
    chat.ran("ls")
    chat.ran("pwd")
    chat.send("turn_end")
    chat.send("start", source="compact")
    chat.ran("ls")
    chat.send("turn_end")
    [row] = rows()
    assert (row.run, row.cost, row.baseline, row.estimated) == (
        "claude/s1",
        tokens * (2500 + 2 * 200),
        0,
        True,
    )


@AGENTS
def test_a_solved_error_becomes_a_draft_without_its_secrets(talk, agent, home):
    chat, noise = talk(agent), "collecting things\n" * 2000
    chat.ran("python app.py", f"{noise}token {SECRET}\n{MISSING}\n", 1)
    chat.ran(f"GITHUB_TOKEN={SECRET} pip install pyyaml", "Successfully installed")
    patch = "*** Begin Patch\n*** Update File: app.py\n-a\n+b\n*** End Patch"
    edit = {"file_path": "/work/app.py", "old_string": "a", "new_string": "b"}
    tool = {"claude": "Edit", "codex": "apply_patch", "gemini": "replace"}[agent]
    chat.send("after_tool", tool_name=tool, tool_input={"command": patch} if agent == "codex" else edit)
    chat.ran("cat .env", "PLAIN=swordfish")
    chat.ran("cat > .env <<EOF\nPLAIN=swordfish\nEOF")
    chat.send(
        "after_tool", tool_name="Write", tool_input={"file_path": "/work/.env", "content": "PLAIN=swordfish"}
    )
    chat.ran("python app.py", "fine")
    kept = b"".join(file.read_bytes() for file in home.glob("hooks.db*"))
    assert b"pyyaml" in kept and SECRET.encode() not in kept and b"swordfish" not in kept
    assert list(chat.send("turn_end")) == ["systemMessage"]
    [draft] = messor.Trails().drafts().values()
    assert "No module named 'yaml'" in draft["problem"]["error_message"]
    assert draft["solution"]["shell_commands_executed"][0]["command"].endswith("pip install pyyaml")
    assert draft["solution"]["code_patches"][0]["file_path"] == "app.py"


def test_what_is_kept_is_erased_after_a_day(talk, home, monkeypatch):
    def is_kept():
        return any(b"python app.py" in file.read_bytes() for file in home.glob("hooks.db*"))

    talk().ran("python app.py", MISSING, 1)
    assert is_kept()
    monkeypatch.setattr(time, "time", lambda later=time.time() + 86_401: later)  # noqa: B008
    talk().send("start", session_id="s2")
    assert not is_kept()


def test_code_is_added_once_the_index_is_built_and_only_when_confident(talk, home, monkeypatch):
    monkeypatch.setattr("messor.agents.context._PATIENCE_SECONDS", 60)
    Path(".git").mkdir()
    Path("billing.py").write_text("def refund_invoice(invoice):\n    return -invoice.total\n")
    Path("messor.py").write_text("raise SystemExit('the project must not be imported')\n")
    chat, prompt = talk(), "why does refund_invoice in billing.py give a negative total?"
    assert chat.send("prompt", prompt=prompt) == {}
    until(lambda: list(home.glob("code/*.index")))
    assert chat.send("prompt", prompt="thanks, that is all for today") == {}
    assert "return -invoice.total" in context(chat.send("prompt", prompt=prompt))
    assert chat.send("prompt", prompt=prompt) == {}
    monkeypatch.setenv("MESSOR_HOOK_CONTEXT_TOKENS", "0")
    assert chat.send("prompt", prompt=prompt, session_id="s2") == {}


@pytest.mark.parametrize("flags", [["--new-flag"], ["--agent"], ["--agent", "other"]])
def test_a_bad_flag_lets_the_agent_go_on(feed, flags):
    output = feed(b"{}", *flags)
    assert output.out == "" and "takes only --agent" in output.err


def test_faults_let_the_agent_go_on(feed, home):
    event = b'{"hook_event_name": "AfterTool"}'
    assert feed(b"{torn", "--agent=gemini").out == "{}"
    assert "not a JSON object" in feed(b"[]").err
    Path("messor.toml").write_text("nonsense")
    output = feed(event, "--agent", "gemini")
    assert output.out == "{}" and "messor.toml, line 1" in output.err


def test_half_a_surrogate_pair_does_not_lose_the_event(talk):
    messor.Trails().publish(MISSING, "Install PyYAML.")
    assert "PyYAML" in context(talk().ran("python app.py", f"cut \ud83d\n{MISSING}", 1))


VALUES = st.recursive(
    st.none() | st.integers() | st.text() | st.just(MISSING),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["command", "stdout", "error"]), inner),
    max_leaves=4,
)


@given(
    st.sampled_from(list(MOMENTS["claude"])),
    st.dictionaries(
        st.sampled_from(["session_id", "tool_input", "tool_response", "error", "prompt"]), VALUES
    ),
)
def test_fields_of_any_shape_are_no_fault(feed, name, fields):
    output = feed(json.dumps({"hook_event_name": name, "tool_name": "Bash", **fields}).encode())
    assert output.err == ""


SLOW_IMPORTS = {"argparse", "collections", "json", "msgspec", "re", "typing"}


def start_hook():
    """It ends by listing its modules on stderr. Without `site`, coverage adds none of its own to them."""
    script = """
import sys, messor.agents.session, messor.cli
messor.agents.session._WAIT_SECONDS = 60
messor.cli.main(["hook"])
print(*sys.modules, file=sys.stderr)"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    environment = os.environ | {"PYTHONPATH": str(Path(messor.__file__).parents[1])}
    return subprocess.Popen([sys.executable, "-S", "-c", script], env=environment, text=True, **pipes)


def test_under_a_budget_the_hook_imports_nothing_slow_and_follows_a_new_price(logged, cli, user_settings):
    cli("budget", "set", "coding", "--usd", "5")
    logged.before("ls")
    log_call(logged.log, "first")
    logged.before("ls")
    log_call(logged.log, "second")
    event = {"session_id": "s1", "hook_event_name": "PreToolUse", **logged.extra}
    assert not SLOW_IMPORTS & set(start_hook().communicate(json.dumps(event))[1].split())
    assert cli("budget", "status", "coding", "--json")["spent_usd"] == 0.06
    log_call(logged.log, "third", model="model-new")
    assert is_denied(logged.before("ls"))
    with user_settings.open("a") as settings:
        settings.write("[models.model-new]\ninput_usd = 1\noutput_usd = 10\n")
    assert logged.before("ls") == {}
    assert cli("budget", "status", "coding", "--json")["spent_usd"] == 0.08


def test_parallel_hooks_lose_no_call_and_import_nothing_slow(talk, monkeypatch):
    monkeypatch.setenv("MESSOR_MAX_REPEATS", "3")
    messor.Trails().publish(MISSING, "Install PyYAML.")
    event = {
        "session_id": "s1",
        "hook_event_name": "PostToolUseFailure",
        "error": MISSING,
        **talk()._call("make"),
    }
    hooks = [start_hook() for _ in range(4)]
    for hook in hooks:
        hook.stdin.write(json.dumps(event))
        hook.stdin.close()
    assert sum("PyYAML" in hook.stdout.read() for hook in hooks) == 1
    for hook in hooks:
        assert not SLOW_IMPORTS & set(hook.stderr.read().split())
        assert hook.wait() == 0
    assert is_denied(talk().before("make"))


def test_an_event_reads_the_settings_once(logged, cli, monkeypatch):
    cli("budget", "set", "coding", "--usd", "5")
    folders, load = [], messor._core.load_settings
    monkeypatch.setattr("messor._core.load_settings", lambda *place: folders.append(place) or load(*place))
    logged.before("ls")
    assert len(folders) == 1


def test_codex_subagents_are_charged_once_whichever_hook_sees_them(talk, cli, tmp_path):
    def rollout(name, day, tokens, parent=None):
        source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}} if parent else "cli"
        usage = {"input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens}
        payloads = {
            "session_meta": {"id": name, "source": source},
            "turn_context": {"model": "model-o"},
            "event_msg": {"type": "token_count", "info": {"total_token_usage": usage}},
        }
        at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 3600))
        path = tmp_path / f"sessions/2026/01/{day}/rollout-0-{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = [{"timestamp": at, "type": kind, "payload": payload} for kind, payload in payloads.items()]
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        return str(path)

    cli("budget", "set", "all", "--tokens", "100000")
    codex, own = talk("codex"), rollout("s1", "04", 1)
    codex.send("before_tool", transcript_path=own)
    rollout("s2", "04", 20, "s1"), rollout("stranger", "05", 4000)
    inner = rollout("s3", "05", 300, "s2")
    Path(inner).with_name("rollout-torn.jsonl").write_text("{")
    for session, path in ("s1", own), ("s3", inner), ("s1", inner), ("s1", own):
        codex.send("before_tool", transcript_path=path, session_id=session)
        assert cli("budget", "status", "all", "--json")["spent_tokens"] == 321
