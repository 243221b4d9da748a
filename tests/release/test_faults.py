"""A wrong clock, a store that cannot be used and a provider gone wrong, through the library and the gateway."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest
from calling import HELLO, PLAIN_CLIENT
from serving import until
from upstream import HANG, Reply

DAY = 86_400
NOON = 20_000 * DAY + DAY // 2
SET_CLOCK = "import time, pathlib; time.time = lambda: float(pathlib.Path('clock').read_text())\n"
LIBRARY = """
import json
print(flush=True)
for line in sys.stdin:
    try:
        print(http.post("/v1/messages", **json.loads(line)).status_code, flush=True)
    except messor.BudgetExceeded:
        print(429, flush=True)
    except httpx2.HTTPError:
        print(502, flush=True)
"""
GATEWAY = "from messor.cli import main; main(['serve', '--port', '0', '--quiet'])"
# Root writes to any file unless it gives this right up.
OBEYING_PERMISSIONS = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


class Caller:
    """Messor in a process of its own. A call that costs $0.003 gives the status that the gateway has for its fate."""

    def __init__(self, way, upstream, prefix):
        script = SET_CLOCK + (GATEWAY if way == "gateway" else PLAIN_CLIENT + LIBRARY)
        self._process = subprocess.Popen(
            [*prefix, sys.executable, "-c", script, upstream.url],
            env=os.environ | {"MESSOR_ANTHROPIC_URL": upstream.url},
            text=True,
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        )
        greeting = self._process.stdout.readline()
        assert greeting, self._process.stderr.read()
        self._gateway, self._upstream = greeting.rpartition(" ")[2].strip(), upstream

    def call(self, hangs=False, **fields):
        """Only a call that `hangs` is given up on, so that a slow machine changes no other's fate."""
        body = {"model": "model-a", "max_tokens": 100, "messages": HELLO} | fields
        if not self._gateway:
            print(
                json.dumps({"json": body, "timeout": 1 if hangs else 60}),
                file=self._process.stdin,
                flush=True,
            )
            return int(self._process.stdout.readline() or pytest.fail(self._process.stderr.read()))
        if hangs:
            return self._leave_gateway(body)
        with suppress(httpx2.HTTPError):
            return httpx2.post(f"{self._gateway}/v1/messages", json=body, timeout=60).status_code
        return 502

    def _leave_gateway(self, body):
        with closing(HTTPConnection(urlsplit(self._gateway).netloc, timeout=60)) as connection:
            connection.request("POST", "/v1/messages", json.dumps(body))
            until(lambda: not self._upstream.script)
            if body["stream"]:
                connection.getresponse().readline()
        return 502

    def stop(self):
        """Gives what it warned of."""
        self._process.kill()
        return self._process.communicate()[1]


def set_clock(now):
    Path("clock").write_text(str(now))


@pytest.fixture(params=["library", "gateway"])
def start(request, upstream):
    set_clock(NOON)
    started = []

    def start(prefix=()):
        started.append(Caller(request.param, upstream, prefix))
        return started[-1]

    yield start
    for caller in started:
        with suppress(ValueError):
            caller.stop()


@pytest.fixture
def one_call_a_day(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: NOON)
        cli("budget", "set", "daily", "--usd", "0.0035", "--per", "day")


def statuses_at(caller, *moments, **fields):
    return [set_clock(now) or caller.call(**fields) for now in moments]


def test_a_clock_that_swings_over_midnight_refills_a_budget_once(start, one_call_a_day):
    moments = NOON, NOON, NOON + DAY, NOON, NOON + DAY, NOON - 400 * DAY
    assert statuses_at(start(), *moments) == [200, 429, 200, 429, 429, 429]


def test_a_budget_recovers_from_a_clock_that_was_far_ahead(start, one_call_a_day):
    assert statuses_at(start(), NOON + 400 * DAY, NOON, NOON + DAY) == [200, 429, 200]


def test_an_answer_expires_when_the_clock_jumps_ahead_and_outlives_a_jump_back(start, rows):
    moments = NOON, NOON - DAY, NOON + 7 * DAY - 1, NOON + 7 * DAY, 0
    assert statuses_at(start(), *moments, temperature=0) == [200] * 5
    assert [row.status for row in rows()] == ["ok", "cached", "cached", "ok", "cached"]
    assert all(row.cost >= 0 and row.baseline >= 0 for row in rows())


def make_newer(home):
    for path in home.glob("*.db"):
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 99")
    return []


def make_read_only(home):
    if IS_ROOT and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to obey permissions")
    for path in [*home.rglob("*"), home]:
        path.chmod(0o500 if path.is_dir() else 0o400)
    return OBEYING_PERMISSIONS if IS_ROOT else []


@pytest.mark.parametrize(
    ("spoil", "cause"), [(make_newer, "upgrade Messor"), (make_read_only, "ermission denied")]
)
@pytest.mark.parametrize("has_budget", [False, True])
def test_an_unusable_store_is_left_as_it_is_and_stops_only_budgeted_calls(
    start, home, upstream, spoil, cause, has_budget
):
    def command(*arguments, prefix=()):
        return subprocess.run(
            [*prefix, sys.executable, "-m", "messor", *arguments], capture_output=True, text=True
        )

    first = start()
    assert first.call(temperature=0) == 200
    first.stop()
    if has_budget:
        command("budget", "set", "team", "--usd", "1")
    prefix = spoil(home)
    before = {path: path.read_bytes() for path in home.glob("*.db")}
    caller = start(prefix)
    assert [caller.call(temperature=0) for _ in range(2)] == [429 if has_budget else 200] * 2
    assert len(upstream.received) == (1 if has_budget else 3)
    assert cause in caller.stop()
    refused = command("budget", "set", "team", "--usd", "2", prefix=prefix)
    assert (refused.returncode, refused.stderr.count("\n"), cause in refused.stderr) == (3, 1, True)
    assert {path: path.read_bytes() for path in home.glob("*.db")} == before


USAGE = 'data: {"type": "message_start", "message": {"usage": {"input_tokens": %s}}}\n\n'
# Each with whether a stream was asked for, the status that the caller sees, and the row's.
WRONG_REPLIES = {
    "a hang": (Reply({}, delay=HANG), False, 502, "abandoned"),
    "a hang in a stream": (Reply([USAGE % 10], event_delay=HANG), True, 502, "abandoned"),
    "a body cut short": (Reply(b"{", headers={"content-length": 50, "connection": "close"}), False, 502, "abandoned"),
    "a stream cut short": (Reply([USAGE % 10, None]), True, 502, "abandoned"),
    "a dropped connection": (lambda received: 1 / 0, False, 502, "abandoned"),
    "a false encoding": (Reply(b"\xff\x00", headers={"content-encoding": "gzip"}), False, 502, "abandoned"),
    "a page": (Reply(b"<html>Sign in</html>", headers={"content-type": "text/html"}), False, 200, "abandoned"),
    "a proxy's error": (Reply(b"<html>Bad gateway</html>", 503), False, 503, "failed"),
    "endless nesting": (Reply(b'{"content": ' + b"[" * 100_000), False, 200, "abandoned"),
    "no events": (Reply(["\x00\x01", "data: [[[\n\n"]), True, 200, "abandoned"),
    "a negative count": (Reply([USAGE % -(10**9)]), True, 200, "abandoned"),
    "an enormous count": (Reply([USAGE % 10**30]), True, 200, "abandoned"),
}  # fmt: skip


def test_a_provider_gone_wrong_leaves_a_row_holds_nothing_and_spoils_no_later_call(
    start, upstream, cli, rows
):
    cli("budget", "set", "team", "--usd", "1")
    caller, seen = start(), {}
    for name, (reply, is_stream, _, _) in WRONG_REPLIES.items():
        upstream.script.append(reply)
        request = {"temperature": 0, "stream": is_stream, "system": name}
        first = caller.call(hangs="hang" in name, **request)
        until(lambda: not upstream.script)
        seen[name] = [first, caller.call(**request)]
    assert seen == {name: [status, 200] for name, (_, _, status, _) in WRONG_REPLIES.items()}
    booked = rows()
    assert dict(zip(WRONG_REPLIES, (row.status for row in booked[::2]), strict=True)) == {
        name: status for name, (*_, status) in WRONG_REPLIES.items()
    }
    assert {row.status for row in booked[1::2]} == {"ok"}
    budget = cli("budget", "status", "team", "--json")
    assert (budget["held_usd"], budget["spent_usd"]) == (0, sum(row.cost for row in booked) / 1e9)
    assert min(row.cost for row in booked) == 0 and "Traceback" not in caller.stop()
