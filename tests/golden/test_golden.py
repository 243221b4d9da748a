import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import messor
import pytest
from hypothesis import given
from hypothesis import strategies as st
from messor.golden.files import Golden
from messor.golden.masks import masked

AGENT = """
import sys, messor, openai
client = messor.wrap(openai.OpenAI(max_retries=0))
def ask(text, **options):
    messages = [{"role": "user", "content": text}]
    return client.chat.completions.create(model="model-o", messages=messages, **options)
"""
PLAIN = """
import json, os, urllib.request
body = {"model": "model-o", "messages": [{"role": "user", "content": open("prompt").read()}]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
print(json.load(urllib.request.urlopen(url, json.dumps(body).encode()))["choices"][0]["message"]["content"])
"""


@pytest.fixture
def add(cli):
    def record(name, script, *options, status=0, program="sh"):
        Path(f"{name}.script").write_text(script)
        return cli("golden", "add", name, *options, "--", program, f"{name}.script", status=status)

    return record


@pytest.fixture
def failures(cli):
    def run(*options):
        results = cli("golden", "run", "--json", *options, status=1)["goldens"]
        return {result["name"]: "\n".join(result["failures"]) for result in results}

    return run


def edit(name, **fields):
    path = Path(f"goldens/{name}/golden.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_a_folder_of_the_users_named_answers_is_left_alone(add, cli):
    Path("goldens/quiz/answers").mkdir(parents=True)
    Path("goldens/quiz/answers/first.json").write_text("42")
    add("quiz", "cat goldens/quiz/answers/first.json", "--runs", 1)
    assert "1 of 1 golden passed" in cli("golden", "run")


def test_a_change_fails_with_a_diff_until_it_is_updated(add, cli, failures):
    add("same", "echo steady", "--runs", 1)
    add("greet", "echo one; echo two", "--runs", 1)
    assert "2 of 2 goldens passed" in cli("golden", "run")
    Path("greet.script").write_text(r"echo one; printf '\033[2J<&\n'")
    found = failures("--junit", "out/junit.xml", "--jobs", 2)
    assert "-two\n+\\x1b[2J<&" in found["greet"] and not found["same"]
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert suite.find("testcase/failure").text == found["greet"]
    cli("golden", "update", "greet")
    cli("golden", "run")
    assert list(cli("golden", "list", "--json")) == ["greet", "same"]


def test_status_and_stderr_are_held_too(add, failures):
    assert "exited with 3, not 0\n  oops" in add("bad", "echo oops >&2; exit 3", status=2)
    add("bad", "echo oops >&2; exit 3", "--status", 3, "--stderr")
    Path("bad.script").write_text("echo other >&2; exit 4")
    assert "exited with 4, not 3" in failures()["bad"] and "+other" in failures()["bad"]


def test_volatile_text_and_keys_are_masked(add, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "made-up-token-of-the-tests")
    script = "echo at $(date +%FT%T.%NZ) in $PWD/src, 0.$$s, $SOME_TOKEN, pid $$"
    assert "differs between runs" in add("noisy", script, status=2)
    assert not os.path.exists("goldens")
    add("noisy", script, "--mask", r"(?<=pid )\d+")
    assert (
        Path("goldens/noisy/stdout.txt").read_text()
        == "at <time> in <root>/src, <duration>, <secret>, pid <masked>\n"
    )


@given(st.text("0123456789abx-:. Tms\n"), st.datetimes(), st.uuids())
def test_masking_hides_any_time_and_uuid(text, time, uuid):
    hidden = masked(f"{text}\n{time.isoformat()} {uuid}", Golden(["true"]), "/project", [])
    assert hidden.endswith("\n<time> <uuid>")


def test_an_empty_suite_or_a_placeholder_never_passes(add, cli, failures):
    assert "no goldens" in cli("golden", "run", status=2)
    for script, options in [("true", []), ("echo TODO", []), ("echo $$", ["--mask", ".*"])]:
        assert "placeholder" in add("hollow", script, *options, status=2)
    for name in ("emptied", "unrecorded", "torn", "lost"):
        add(name, "echo text", "--runs", 1)
    Path("emptied.script").write_text("true")
    Path("goldens/emptied/stdout.txt").write_text("")
    edit("unrecorded", recorded=None)
    Path("goldens/torn/golden.json").write_text("{")
    Path("goldens/lost/golden.json").unlink()
    found = failures()
    assert "placeholder" in found["emptied"] and "placeholder" in found["unrecorded"]
    assert "golden.json" in found["torn"] and "golden.json" in found["lost"]


def test_bad_input_gets_one_line_and_writes_nothing(add, cli):
    for arguments, cause in [
        (["../up", "--", "echo", "a"], "a golden's name"),
        (["a", "--mask", "(", "--", "echo", "a"], "regular expression"),
        (["a", "--cost-tolerance", "nan", "--", "echo", "a"], "tolerance.cost"),
        (["a", "--", "no-such-program"], "cannot run"),
        (["a", "--replay", "--", "echo", "a"], "no model call"),
    ]:
        error = cli("golden", "add", *arguments, status=2)
        assert cause in error and error.count("\n") == 1
    assert not os.path.exists("goldens")
    add("a", "echo a")
    assert "exists already" in add("a", "echo b", status=2)
    assert "no golden named b" in cli("golden", "run", "b", status=2)


def test_limits_stop_a_command_with_its_children(add, failures):
    add("hangs", "echo a", "--runs", 1)
    add("floods", "echo a", "--runs", 1)
    os.mkfifo("held")
    held = os.open("held", os.O_RDONLY | os.O_NONBLOCK)
    edit("hangs", timeout_seconds=0.3)
    Path("hangs.script").write_text("sleep 600 > held & wait")
    Path("floods.script").write_text("yes")
    found = failures()
    assert "time limit of 0.3 s" in found["hangs"] and "more than 16 MiB" in found["floods"]
    os.set_blocking(held, True)
    assert os.read(held, 1) == b""
    os.close(held)


def test_latency_fails_only_if_every_repeat_is_slow(add, cli, failures):
    add("slow", "echo >> count; sleep 0.02; echo done", "--runs", 2)
    recorded = {"calls": 0, "tokens": 0, "cost_usd": 0}
    edit("slow", recorded=recorded | {"seconds": 0.001})
    assert "latency rose" in failures()["slow"]
    assert len(Path("count").read_text()) == 2 + 4
    cli("golden", "run", "--skip-latency")
    edit("slow", recorded=recorded | {"seconds": 0.6})
    Path("slow.script").write_text("test -e warm || sleep 1; touch warm; echo done")
    cli("golden", "run")


def test_a_repeat_for_latency_must_be_right_too(add, failures):
    add("slow", "echo done", "--runs", 2)
    edit("slow", recorded={"calls": 0, "tokens": 0, "cost_usd": 0, "seconds": 0.001})
    Path("slow.script").write_text("test -e warm && echo wrong && exit; touch warm; sleep 0.5; echo done")
    assert "+wrong" in failures()["slow"]


@pytest.mark.parametrize(
    "secret", ["-----BEGIN-----\nzebra77\n-----END-----\n", 'zebra77"é\\orchard-77-91\\']
)
def test_a_secret_that_json_escapes_reaches_no_file(add, provider, monkeypatch, secret):
    monkeypatch.setenv("SIGNING_KEY", secret)
    provider.always(text=f"it is {secret}")
    script = """
import json, os
key = os.environ["SIGNING_KEY"]
print(ask(key + json.dumps([key])).choices[0].message.content, [key], json.dumps(key))
print(*(chunk.choices[0].delta.content for chunk in ask("again", stream=True)))
"""
    add("agent", AGENT + script, "--replay", "--runs", 1, program=sys.executable)
    files = [path.read_text() for path in Path("goldens").rglob("*.*")]
    assert len(files) == 4 and not any("zebra77" in text for text in files)


def test_a_secret_in_the_command_is_refused(cli, monkeypatch):
    monkeypatch.setenv("SOME_KEY", key := "made-up-key-of-the-tests")
    for arguments in (["--", "echo", f"Bearer {key}"], ["--mask", key, "--", "echo", "a"]):
        error = cli("golden", "add", "a", *arguments, status=2)
        assert "holds a secret" in error and key not in error and not os.path.exists("goldens")


def test_recorded_answers_replay_on_another_machine_with_no_key(
    add, cli, provider, monkeypatch, tmp_path, failures
):
    script = """
print(ask("hi").choices[0].message.content, ask("hi").choices[0].message.content)
print(*(chunk.choices[0].delta.content for chunk in ask("my key is " + client.api_key, stream=True)))
"""
    add("agent", AGENT + script, "--replay", "--runs", 1, program=sys.executable)
    assert Path("goldens/agent/stdout.txt").read_text() == "answer 1 answer 2\nanswer 3 None\n"
    files = [path.read_text() for path in Path("goldens/agent/answers").iterdir()]
    assert len(files) == 3 and not any("made-up" in text or provider.url in text for text in files)
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "elsewhere"))
    monkeypatch.setenv("MESSOR_HOME", str(tmp_path / "other-state"))
    monkeypatch.setenv("MESSOR_CACHE_TTL_SECONDS", "0")
    monkeypatch.delenv("OPENAI_API_KEY")
    measures = cli("golden", "run", "--json")["goldens"][0]["measures"]
    assert (measures["calls"], measures["tokens"], measures["cost_usd"]) == (3, 3300, 0.0054)

    attempts = f"""
client = client.with_options(base_url="{provider.url}/v1")
for attempt in (lambda: ask("new"), client.models.list, openai.OpenAI(max_retries=0).models.list):
    try: attempt()
    except openai.OpenAIError: pass
"""
    Path("agent.script").write_text(AGENT + script + attempts)
    assert (
        failures()["agent"]
        == "no recorded answer for a request to model-o ('new')\nGET /v1/models cannot be recorded"
    )
    assert len(provider.received) == 3


def test_a_live_golden_fails_on_cost_and_tokens_and_bypasses_the_cache(add, provider, failures):
    provider.always(text="yes")
    add("agent", AGENT + "print(ask('hi', temperature=0).choices[0].message.content)", program=sys.executable)
    assert len(provider.received) == 1
    provider.always(text="yes", usage=(1000, 300))
    assert failures()["agent"] == (
        "tokens rose from 1,100 to 1,300, past the tolerance of 10%\n"
        "cost rose from $0.0018 to $0.0034, past the tolerance of 10%"
    )
    Path("agent.script").write_text("print('yes')")
    assert "no model call was metered" in failures()["agent"]


def test_the_gateway_records_a_program_that_is_not_wrapped(add, provider, failures):
    Path("prompt").write_text("hi")
    add("plain", PLAIN, "--replay", "--gateway", "--runs", 1, program=sys.executable)
    assert json.loads(Path("goldens/plain/golden.json").read_text())["recorded"]["cost_usd"] == 0.0018
    Path("prompt").write_text("changed")
    assert "no recorded answer" in failures()["plain"]
    assert len(provider.received) == 1


def test_the_fixture_records_checks_and_loads_nothing_until_used():
    Path("test_user.py").write_text("""
import sys
def test_light():
    assert sorted(name for name in sys.modules if name.startswith("messor")) == ["messor", "messor.golden", "messor.golden.plugin"]
def test_greeting(messor_golden):
    messor_golden("greet", ["cat", "greeting"], runs=1)
""")

    def run(greeting, *options):
        Path("greeting").write_text(greeting)
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--disable-plugin-autoload",
            "-p",
            "messor",
            *options,
        ]
        return subprocess.run(command, capture_output=True, text=True).stdout

    assert "run pytest with --messor-update" in run("hello")
    assert "2 passed" in run("hello", "--messor-update")
    assert "2 passed" in run("hello")
    assert "-hello\n+goodbye" in run("goodbye")


def test_anthropic_and_gemini_replay_streams_and_async_calls(add, provider):
    script = """
import asyncio, anthropic, messor
from google import genai
claude, gemini = messor.wrap(anthropic.AsyncAnthropic()), messor.wrap(genai.Client(), observe=True)
async def ask():
    async with claude.messages.stream(model="model-a", max_tokens=9, messages=[{"role": "user", "content": "hi"}]) as stream:
        return await stream.get_final_text()
print(asyncio.run(ask()))
print(*(chunk.text for chunk in gemini.models.generate_content_stream(model="model-a", contents="hi")))
for model in ("model-a", "model-o"):
    print(gemini.models.generate_content(model=model, contents="hi").text)
"""
    add("others", script, "--replay", "--runs", 1, program=sys.executable)
    assert Path("goldens/others/stdout.txt").read_text() == "answer 1\nanswer 2\nanswer 3\nanswer 4\n"
    assert len(provider.received) == 4


def test_a_key_that_the_program_loads_itself_is_hidden(add, provider):
    Path(".env").write_text("made-up-key-from-a-file")
    load = "import os; os.environ['OPENAI_API_KEY'] = key = open('.env').read(); print('key', key)"
    add("agent", load + AGENT + "ask('hi')", "--replay", "--runs", 1, program=sys.executable)
    assert Path("goldens/agent/stdout.txt").read_text() == "key <secret>\n"


def test_a_golden_shares_only_real_spend_and_budgets_with_its_user(add, cli, provider, rows):
    messor.Plans().put("refund 42", "the user's")
    script = """
with messor.run("ticket") as run:
    print(messor.Plans().get("refund 42"), ask("hi").choices[0].message.content)
    messor.Plans().put("refund 42", "the golden's")
    run.outcome(True)
"""
    add("agent", AGENT + script, "--replay", "--runs", 1, program=sys.executable)
    assert Path("goldens/agent/stdout.txt").read_text() == "None answer 1\n"
    assert messor.Plans().get("refund 42").plan == "the user's"
    assert [row.status for row in rows()] == ["ok"] and cli("report", "--json")["runs_solved"] == 1
    cli("budget", "set", "tickets", "--usd", "0", "--run", "ticket")
    assert "budget 'tickets' has spent" in cli("golden", "update", "agent", status=2)
    assert len(provider.received) == 1
