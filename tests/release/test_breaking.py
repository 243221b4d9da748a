"""What happens when processes, disks and providers fail. MESSOR_KILLS sets how many times to kill."""

import os
import sqlite3
import sys
from contextlib import closing

import messor
import openai
import pytest
from calling import PLAIN_CLIENT, ask, finished
from upstream import HANG, Reply

KILLS = int(os.environ.get("MESSOR_KILLS", 40))
KILLER = """
import os, random, signal, time, warnings
warnings.simplefilter("ignore")
trails, router, plans = messor.Trails(), messor.Router(["model-a", "model-o"]), messor.Plans()
acknowledged = os.open("acknowledged", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

def answer(request):
    os.write(acknowledged, b"billed %s\\n" % request.headers["x-run"].encode())
    return httpx2.Response(200, json={"content": [], "stop_reason": "end_turn", "usage": {"input_tokens": 10, "output_tokens": 3000}})

def work(worker):
    for step in range(10**6):
        name, run = f"job_{worker}_{step}", f"run-{worker // 4}"
        http.headers["x-run"] = run
        with messor.run(run, budget_usd=0.5) as current, current.tool(name):
            try:
                post(name, temperature=0)
                os.write(acknowledged, f"call {name}\\n".encode())
            except messor.BudgetExceeded:
                pass
        trail = trails.publish(f"ModuleNotFoundError: No module named '{name}'", "Install it")
        os.write(acknowledged, f"trail {trail.id}\\n".encode())
        router.observe(name, "model-o", 1), plans.put(name, [step])

http._transport.inner = httpx2.MockTransport(answer)
http.headers["x-run"] = "warm-up"
post(), trails.publish("KeyError: 'warm_up'", "Nothing"), messor._core.count_tokens("a")
workers, chance = [], random.Random(0)
for worker in range(int(sys.argv[2])):
    if not (child := os.fork()):
        try:
            work(worker)
        finally:
            os._exit(1)
    workers.append(child)
    # On a slow machine, every worker might be killed before it had anything to lose.
    while worker == 0 and b"trail" not in open("acknowledged", "rb").read():
        assert os.waitpid(child, os.WNOHANG) == (0, 0)
        time.sleep(0.01)
    time.sleep(chance.uniform(0, 0.04))
    while len(workers) > (0 if worker + 1 == int(sys.argv[2]) else 2):
        os.kill(victim := workers.pop(chance.randrange(len(workers))), signal.SIGKILL)
        assert os.waitpid(victim, 0)[1] == signal.SIGKILL
"""


def test_killing_at_random_loses_nothing_acknowledged_and_overspends_nothing(python, rows, cli, home):
    killer = python(PLAIN_CLIENT + KILLER, "http://127.0.0.1", KILLS)
    assert (killer.communicate()[1], killer.returncode) == ("", 0)
    said = {"call": [], "trail": [], "billed": []}
    with open("acknowledged") as lines:
        for kind, name in map(str.split, lines):
            said[kind].append(name)
    assert said["call"] and set(said["call"]) <= {row.tool for row in rows() if row.status == "ok"}
    assert said["trail"] and set(said["trail"]) <= {trail.id for trail in messor.Trails()}
    for run in set(said["billed"]) - {"warm-up"}:
        status = cli("budget", "status", run, "--json")
        assert said["billed"].count(run) * 0.03002 - 1e-9 <= status["spent_usd"] <= 0.5
        assert status["held_usd"] == 0
    for path in home.glob("*.db"):
        with closing(sqlite3.connect(path)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)], path


@pytest.mark.skipif(sys.platform == "win32", reason="it limits the size of files")
def test_on_a_full_disk_calls_go_on_unless_a_budget_applies_and_the_store_recovers(upstream, python, rows):
    script = (
        PLAIN_CLIENT
        + """
import resource, warnings
post("before")
resource.setrlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
with warnings.catch_warnings(record=True) as warned:
    for number in range(3):
        post(f"{number} " * 3000, temperature=0)
    try:
        with messor.run(budget_usd=1):
            post()
    except messor.BudgetExceeded:
        print("refused", len(warned))
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
post("after")
"""
    )
    assert finished(python(script, upstream.url)) == "refused 2\n"
    assert (len(upstream.received), len(rows())) == (5, 5)


def test_with_no_state_folder_every_feature_lets_calls_through(upstream, home):
    home.write_text("a file where the folder should be")
    with pytest.warns(messor.MessorWarning), messor.run() as run:
        client = messor.wrap(
            upstream.openai(), cache="similar", router=messor.Router(["model-o"]), max_tools=1, trails=True
        )
        history = [
            {"role": "user", "content": "Go"},
            {"role": "assistant", "content": "```sh\nmake\n```"},
            {"role": "user", "content": "KeyError: 'a_b'"},
        ]
        assert ask(client, model="messor/auto", temperature=0).choices
        assert ask(client, model="messor/auto", messages=history).choices
        run.outcome(True)


@pytest.mark.parametrize(
    "reply",
    [
        Reply(b"", headers={"content-length": 50, "connection": "close"}),
        Reply({}, delay=HANG),
        Reply(b"\xff\x00", headers={"content-encoding": "gzip"}),
    ],
)
def test_a_provider_that_resets_hangs_or_garbles_leaves_one_row_and_nothing_held(upstream, rows, cli, reply):
    upstream.script.append(reply)
    with messor.run("job", budget_usd=1), pytest.raises(openai.APIConnectionError):
        ask(messor.wrap(upstream.openai(timeout=0.5)), max_tokens=100)
    assert ([row.status for row in rows()], cli("budget", "status", "job", "--json")["held_usd"]) == (
        ["abandoned"],
        0,
    )
