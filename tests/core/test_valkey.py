"""Several machines, each with a state folder of its own, on one server."""

import asyncio
import os
import signal
import threading
import time

import httpx2
import messor
import openai
import pytest
from calling import PLAIN_CLIENT, ask, ask_claude, finished, tool
from messor import state
from messor.errors import InputError, StoreError
from messor.spend import ledger
from serving import CHAT, until
from valkey_server import PASSWORD, LossyLink

pytestmark = pytest.mark.filterwarnings("ignore:messor. .* has spent:messor.errors.MessorWarning")

RACER = """
from concurrent.futures import ThreadPoolExecutor
trails = messor.Trails()
def race(thread):
    for turn in range(1000):
        name = f"pkg_{sys.argv[2]}_{thread}_{turn}"
        try:
            os.write(1, f"{trails.publish(f'ImportError: cannot import name {name}', f'Upgrade {name}').id}\\n".encode())
            post(name)
        except messor.BudgetExceeded as refusal:
            assert "has spent" in str(refusal), refusal
            return
with ThreadPoolExecutor(3) as pool:
    list(pool.map(race, range(3)))
"""


@pytest.fixture
def node(python, tmp_path):
    """Starts a script as another machine would, with no state folder in common."""

    def start(name, script, *arguments):
        own_home = f"import os; os.environ['MESSOR_HOME'] = {str(tmp_path / name)!r}\n"
        return python(own_home + PLAIN_CLIENT + script, *arguments)

    return start


@pytest.fixture
def impatient(valkey, monkeypatch):
    monkeypatch.setenv("MESSOR_STORE", valkey.url(timeout_seconds=1.5, lease_seconds=6))


def test_a_race_with_a_kill_and_a_restart_overspends_nothing_and_loses_no_trail(
    valkey, upstream, node, cli, rows, monkeypatch
):
    monkeypatch.setenv("MESSOR_STORE", valkey.url(timeout_seconds=30, lease_seconds=2))
    restarted = threading.Event()

    def respond(received):
        # However slow this test is, money is left for after the restart.
        restarted.wait(60 if len(upstream.received) > 80 else 0)
        time.sleep(0.05)
        return upstream.default(received, usage=(10, 3000))

    upstream.respond = respond
    cli("budget", "set", "team", "--usd", "3")
    doomed, survivor = (node(name, RACER, upstream.url, name) for name in "ab")
    acknowledged = [doomed.stdout.readline().strip() for _ in range(9)]
    doomed.kill()
    until(lambda: len(upstream.received) >= 40)
    valkey.kill()
    calls_before_restart = len(upstream.received)
    valkey.start()
    restarted.set()
    acknowledged += doomed.stdout.read().split() + finished(survivor).split()
    until(lambda: cli("budget", "status", "team", "--json")["held_usd"] == 0)
    billed, booked = len(upstream.received) * 0.03002, cli("budget", "status", "team", "--json")["spent_usd"]
    assert calls_before_restart < len(upstream.received)
    assert 2.8 < billed <= booked + 1e-9 <= 3
    assert ledger.totals(state.load()[0], "all")[0][0].calls >= len(upstream.received)
    assert set(acknowledged) <= {trail.id for trail in messor.Trails()}
    print(f"billed ${billed:.2f}, booked ${booked:.2f}, {len(acknowledged)} trails")


def test_machines_share_answers_and_the_ledger_but_a_named_home_stays_local(
    valkey, upstream, node, rows, home, cli
):
    for name in "ab":
        finished(node(name, "post(temperature=0)", upstream.url))
    assert ([row.status for row in rows()], len(upstream.received)) == (["ok", "cached"], 1)
    cli("demo")
    assert (len(rows()), list(home.glob("*.db"))) == (2, [])
    assert ledger.rows(state.load(str(home))[0]) == []


def test_narrowed_calls_learn_in_the_shared_store(valkey, upstream, home):
    tools = [tool(f"tool_{number}", "Does a thing. " * 99) for number in range(30)]
    ask(messor.wrap(upstream.openai(), max_tools=3), tools=[*tools, tool("name_river", "Names a river")])
    assert len(upstream.received[0].json["tools"]) < 30
    assert list(home.glob("*.db")) == []


def test_a_silent_machine_keeps_its_row_and_is_counted_once(valkey, upstream, node, cli, rows):
    is_booked = threading.Event()
    upstream.respond = lambda received: is_booked.wait(60) and upstream.default(received, usage=(10, 10))
    slow = node("a", "with messor.run('job', budget_usd=1): post()", upstream.url)
    until(lambda: upstream.received)
    slow.send_signal(signal.SIGSTOP)
    booked = until(lambda: cli("budget", "status", "job", "--json")["spent_usd"])
    is_booked.set()
    slow.send_signal(signal.SIGCONT)
    finished(slow)
    assert [row.status for row in rows()] == ["abandoned", "reversed", "ok"]
    total = ledger.totals(state.load()[0], "all")[0][0]
    assert (total.calls, total.cost, total.estimated) == (1, 120_000, 0)
    assert cli("budget", "status", "job", "--json")["spent_usd"] == booked > 0.03


def test_the_heartbeat_keeps_a_long_call_held_and_claimed(valkey, upstream, node, cli, rows, monkeypatch):
    monkeypatch.setenv("MESSOR_STORE", valkey.url(lease_seconds=3))
    upstream.always(delay=8)
    script = "with messor.run('job', budget_usd=1): post(temperature=0)"
    nodes = [node(name, script, upstream.url) for name in "ab"]
    until(lambda: upstream.received)
    until(lambda: cli("budget", "status", "job") and rows())
    list(map(finished, nodes))
    assert sorted(row.status for row in rows()) == ["cached", "ok"]


@pytest.mark.usefixtures("impatient")
def test_a_call_that_ends_during_an_outage_is_settled_after_it(valkey, upstream, cli, rows):
    def respond(received):
        valkey.kill()
        return upstream.default(received, usage=(10, 10))

    upstream.script.append(respond)
    with pytest.warns(messor.MessorWarning, match="if it is back"), messor.run("job", budget_usd=1):
        ask_claude(messor.wrap(upstream.anthropic()))
    valkey.start()
    other = state.Store("unused", valkey.url())
    assert [row.status for row in until(lambda: ledger.rows(other))] == ["ok"]
    status = cli("budget", "status", "job", "--json")
    assert (status["spent_usd"], status["held_usd"]) == (0.00012, 0)


@pytest.mark.usefixtures("impatient")
def test_a_row_that_waits_is_written_at_exit_if_the_server_has_just_come_back(valkey, upstream, node, rows):
    upstream.script.append(lambda received: valkey.kill() or upstream.default(received))
    script = "post(); import signal; signal.raise_signal(signal.SIGSTOP)"
    process = node("a", script, upstream.url)
    os.waitpid(process.pid, os.WUNTRACED)
    valkey.start()
    process.send_signal(signal.SIGCONT)
    finished(process)
    assert [row.status for row in rows()] == ["ok"]


@pytest.mark.filterwarnings("ignore:.*if it is back")
@pytest.mark.parametrize("losses", [1, 10**6])
def test_a_write_whose_reply_is_lost_is_applied_once(valkey, upstream, monkeypatch, rows, losses):
    with LossyLink(valkey.port, b"stream:calls") as link:
        monkeypatch.setenv(
            "MESSOR_STORE", valkey.url(link.server_address[1], timeout_seconds=1, lease_seconds=1)
        )
        client = messor.wrap(upstream.openai())
        ask(client)
        link.losses = losses
        ask(client)
        assert link.losses < losses
        link.losses = 0
        # Several heartbeats, any of which sends a kept write again.
        time.sleep(0.6)
        ask(client)
        assert len(rows()) == 3
        link.shutdown()


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_an_outage_refuses_calls_only_where_a_budget_was_known(valkey, upstream, node, cli, fault):
    finished(node("unaware", "post()", upstream.url))
    cli("budget", "set", "team", "--usd", "5")
    finished(node("aware", "post()", upstream.url))
    valkey.process.send_signal(fault)
    aware, unaware = (node(name, "post()", upstream.url) for name in ("aware", "unaware"))
    refusal = aware.communicate()[1]
    assert f"a budget applies and cannot be checked: valkey://127.0.0.1:{valkey.port}/0" in refusal
    assert PASSWORD not in refusal + unaware.communicate()[1]
    assert (unaware.returncode, len(upstream.received)) == (0, 3)


def test_no_caller_tests_a_server_that_is_away(valkey, monkeypatch):
    monkeypatch.setenv("MESSOR_STORE", valkey.url(timeout_seconds=1))
    journal = state.load()[0].ledger
    journal.set("table", "name", b"kept")

    def read():
        try:
            return journal.get("table", "name")
        except StoreError as error:
            assert "it does not answer" in str(error)

    valkey.command("CLIENT PAUSE 600000 WRITE")
    with pytest.raises(StoreError, match="it does not answer"):
        journal.append("events", b"")
    # Any of these would be answered if it were sent, and together they outlast several probes.
    for _ in range(25):
        assert read() is None
        time.sleep(0.1)
    valkey.command("CLIENT UNPAUSE")
    assert until(read) == b"kept"
    assert journal.position("events") <= 1


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_the_service_answers_through_an_outage_and_catches_up(valkey, serve, rows, fault):
    with httpx2.Client(base_url=serve().url, headers={"authorization": "Bearer key-red"}, timeout=60) as http:

        def statuses():
            budget = {"x-messor-run": "job", "x-messor-budget-usd": "1"}
            calls = [http.post("/v1/chat/completions", json=CHAT, headers=more) for more in ({}, budget)]
            return [reply.status_code for reply in (*calls, http.get("/healthz"), http.get("/readyz"))]

        valkey.process.send_signal(fault)
        assert [statuses() for _ in range(10)] == [[200, 429, 200, 503]] * 10
        valkey.kill()
        valkey.start()
        until(lambda: http.get("/readyz").is_success)
        assert statuses() == [200] * 4
        until(lambda: [row.status for row in rows()] == ["ok"] * 12)


@pytest.mark.usefixtures("impatient")
def test_an_async_client_goes_on_while_the_server_hangs(valkey, upstream):
    async def call_many():
        async with messor.wrap(
            openai.AsyncOpenAI(api_key="key-red", base_url=f"{upstream.url}/v1")
        ) as client:
            await asyncio.gather(*(ask(client, f"Question {number}", temperature=0) for number in range(20)))
            with messor.run(budget_usd=1), pytest.raises(messor.BudgetExceeded, match="does not answer"):
                await ask(client)

    valkey.process.send_signal(signal.SIGSTOP)
    with pytest.warns(messor.MessorWarning, match="does not answer"):
        asyncio.run(call_many())
    valkey.process.send_signal(signal.SIGCONT)
    other = state.Store("unused", valkey.url())
    until(lambda: len(ledger.rows(other)) == len(upstream.received) == 20)


def test_a_forked_child_has_no_connection_or_claim_of_its_parent(valkey, node, upstream):
    script = """
import stat
def sockets():
    return [path for name in os.listdir("/dev/fd") if os.path.exists(path := f"/dev/fd/{name}") and stat.S_ISSOCK(os.stat(path).st_mode)]
before, entries = sockets(), state.load()[0].entries("test", 1, 1)
assert entries.claim(bytes(16)) and sockets() != before
if not os.fork():
    assert sockets() == before
    entries.release(bytes(16))
    print(entries.claim(bytes(16)), flush=True)
    os._exit(0)
os.wait()
"""
    assert finished(node("a", script, upstream.url)) == "False\n"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("SET messor:format 99", 'format "99"'),
        ("CONFIG SET maxmemory 1gb maxmemory-policy allkeys-lru", "noeviction"),
        ("CONFIG SET requirepass other", "WRONGPASS|uthentication"),
        ("CONFIG SET maxmemory 1", "OOM"),
    ],
)
def test_an_unfit_server_is_named_with_the_cause(valkey, command, cause):
    valkey.command(command)
    with pytest.raises(StoreError, match=f"^valkey://127.0.0.1:{valkey.port}/0: .*({cause})") as raised:
        state.load()[0].ledger.append("calls", b"")
    assert PASSWORD not in str(raised.value)


@pytest.mark.parametrize(
    "url",
    [
        "http://:{}@host",
        "valkeys://:{}@host#insecure",
        "valkeys://host?ca_file={}",
        "valkeys://:{}@host?ca_file=messor.toml",
        "valkey://:{}@host?ca_file=messor.toml",
        "valkey://:{}@",
        "valkey://me:1/{}@host",
        "valkey://me:1?{}@host",
        "valkey://me:1#{}@host",
        "redis://:{}@host?lease_seconds=nan",
        "{}",
    ],
)
def test_a_wrong_url_is_refused_without_being_quoted(monkeypatch, url):
    monkeypatch.setenv("MESSOR_STORE", url.format(PASSWORD))
    with pytest.raises(InputError, match="`store` setting") as raised:
        state.load()
    assert PASSWORD not in str(raised.value)


def test_a_project_cannot_name_the_store(tmp_path):
    (tmp_path / "project/messor.toml").write_text('store = "valkey://host"')
    with pytest.raises(InputError, match="`store` decides where"):
        state.load()
