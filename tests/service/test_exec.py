import json
import signal
import subprocess
import sys

import pytest

EXEC = [sys.executable, "-m", "messor", "exec"]
ASK = """
import json, os, urllib.error, urllib.request
def ask(text):
    body = {"model": "model-o", "max_tokens": 100, "messages": [{"role": "user", "content": text}]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    try:
        return urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode())).status
    except urllib.error.HTTPError as error:
        return error.code
"""
CALL_USD = 0.0018


def execute(script, *options):
    command = [*EXEC, "--json", *options, "--", sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr.endswith("}\n"), done.stderr
    return done, json.loads(done.stderr.splitlines()[-1])


def test_a_budget_stops_a_program_that_knows_nothing_of_messor(provider):
    done, receipt = execute(ASK + "print(ask('a'), ask('b')); exit(7)", "--budget-usd", "0.002")
    assert (done.returncode, done.stdout) == (7, "200 429\n")
    assert (receipt["calls"], receipt["refused"], receipt["cost_usd"]) == (1, 1, CALL_USD)
    assert [received.path for received in provider.received] == ["/v1/chat/completions"]


def test_each_sdk_is_counted_once_whether_wrapped_or_not(provider, rows):
    script = """
import anthropic, messor, openai
from google import genai
hello = {"model": "model-o", "max_tokens": 100, "messages": [{"role": "user", "content": "hi"}]}
for wrap in (lambda client: client, messor.wrap):
    clients = wrap(openai.OpenAI()), wrap(anthropic.Anthropic()), wrap(genai.Client())
    clients[0].chat.completions.create(**hello)
    clients[1].messages.create(**hello)
    with messor.run("inner"):
        clients[2].models.generate_content(model="model-o", contents="hi")
"""
    done, receipt = execute(script, "--name", "job")
    assert done.returncode == 0, done.stderr
    assert receipt["calls"] == len(provider.received) == 6
    assert [row.run for row in rows()] == ["job"] * 5 + ["job/inner"]


def test_a_wrapped_client_and_the_gateway_draw_once_on_one_budget(provider):
    script = """
import messor, openai
from concurrent.futures import ThreadPoolExecutor
client = messor.wrap(openai.OpenAI())
def wrapped():
    client.chat.completions.create(model="model-o", max_tokens=100, messages=[{"role": "user", "content": "hi"}])
wrapped()
print(ask("a"), type(ThreadPoolExecutor().submit(wrapped).exception()).__name__)
"""
    done, receipt = execute(ASK + script, "--budget-usd", "0.004")
    assert done.stdout == "200 BudgetExceeded\n"
    assert receipt["cost_usd"] == 2 * CALL_USD


def test_one_exec_inside_another_counts_once_and_keeps_the_outer_budget(provider, rows):
    inner = [*EXEC, "--name", "inner", "--", sys.executable, "-c", ASK + "print(ask('a'), ask('b'))"]
    done, receipt = execute(
        f"import subprocess; subprocess.run({inner})", "--name", "outer", "--budget-usd", "0.002"
    )
    assert (done.stdout, receipt["calls"]) == ("200 429\n", 1)
    assert {row.run for row in rows()} == {"outer/inner"}


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, 9)])
def test_signals_reach_the_program(provider, number, status):
    script = "import signal, time; signal.signal(2, lambda *_: exit(9)); print(flush=True); time.sleep(60)"
    with subprocess.Popen(
        [*EXEC, "--", sys.executable, "-c", script],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.communicate()[1] == b"messor: no model calls reached Messor\n"
    assert process.returncode == status


def test_a_signal_that_comes_as_the_program_starts_is_not_lost(provider):
    command = [*EXEC, "--quiet", "--", "sh", "-c", "kill -TERM $PPID; exec sleep 20"]
    assert [subprocess.run(command).returncode for _ in range(3)] == [143] * 3


def test_bad_input_gets_one_line(provider, cli):
    assert "name a program" in cli("exec", "--", status=2)
    assert "--budget-usd" in cli("exec", "--budget-usd", "-1", "--", "true", status=2)
    done = subprocess.run([*EXEC, "--", "no-such-program"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (
        127,
        "messor: cannot run no-such-program: No such file or directory\n",
    )
