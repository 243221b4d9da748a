import fcntl
import sqlite3
import stat
import time
from contextlib import closing

import messor
import pytest
from calling import PLAIN_CLIENT, ask, finished, ours
from messor import state
from messor.errors import StoreError
from serving import until


@pytest.mark.usefixtures("either_store")
def test_forking_is_safe(upstream, python, rows):
    script = (
        PLAIN_CLIENT
        + """
import os
with messor.run("family", budget_usd=5) as run:
    post("parent", temperature=0)
    http._transport.inner.close()
    children = []
    for worker in range(4):
        if not (child := os.fork()):
            inherited = [os.path.realpath(f"/dev/fd/{number}") for number in os.listdir("/dev/fd")]
            assert not [path for path in inherited if ".db" in path or "processes" in path], inherited
            for call in range(5):
                post(f"{worker} {call}", temperature=0)
            os._exit(0)
        children.append(child)
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * 4
print(run.receipt().calls)
"""
    )
    assert (finished(python(script, upstream.url)), len(rows())) == ("21\n", 21)


def test_a_spawned_worker_inherits_the_run(tmp_path, python):
    (tmp_path / "project/job.py").write_text("import messor\ndef name(): return messor.run('inner').name")
    script = """
import concurrent.futures, multiprocessing, job, messor
with messor.run("outer", budget_usd=1), concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
    print(pool.submit(job.name).result())
"""
    assert finished(python(script)) == "outer/inner\n"


def test_a_busy_new_store_loses_nothing(upstream, python, rows, home):
    processes = [python(PLAIN_CLIENT + "for _ in range(50): post()", upstream.url) for _ in range(8)]
    until(lambda: len(upstream.received) >= 10)
    with closing(sqlite3.connect(home / "ledger.db", timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        time.sleep(1)
    assert [process.communicate()[1] for process in processes] == [""] * 8
    assert len(rows()) == 400


def test_other_code_opening_the_file_does_not_lose_commits(upstream, python, home):
    client = messor.wrap(upstream.openai())
    count = (
        "from messor import state; from messor.spend import ledger; print(len(ledger.rows(state.load()[0])))"
    )
    for calls in (1, 2, 3):
        ask(client)
        for path in home.glob("ledger.db*"):
            path.read_bytes()
        assert finished(python(count)) == f"{calls}\n"


def test_the_log_does_not_grow_without_end(home):
    journal = state.load()[0].ledger
    for _ in range(60_000):
        journal.append("calls", b"x" * 100)
    assert (home / "ledger.db-wal").stat().st_size < 80e6
    assert journal.position("calls") == 60_000


def test_a_writer_that_is_stopped_holds_up_no_reader_and_no_writer_for_ever(home):
    journal = state.load()[0].ledger
    journal.set("table", "name", b"old")
    with open(home / "ledger.db-queue") as queue:
        fcntl.flock(queue, fcntl.LOCK_EX)
        assert state.Store(str(home)).ledger.get("table", "name") == b"old"
        with pytest.raises(StoreError, match="may be stopped"):
            journal.set("table", "name", b"lost")
    journal.set("table", "name", b"new")
    assert journal.get("table", "name") == b"new"


def test_a_running_process_follows_a_ledger_that_is_replaced(upstream, home, python):
    client = messor.wrap(upstream.openai())
    ask(client)
    for path in home.glob("ledger.db*"):
        path.unlink()
    finished(python("from messor.cli import main; main(['budget', 'set', 'team', '--usd', '0'])"))
    time.sleep(0.2)
    with pytest.raises(messor.BudgetExceeded, match="team"):
        ask(client)
    assert (
        finished(python("from messor import state; print(state.load()[0].ledger.position('calls'))")) == "1\n"
    )


def test_a_restored_copy_gets_its_log_back(home, tmp_path):
    state.load()[0].ledger.set("table", "name", b"kept")
    (tmp_path / "restored").mkdir()
    with closing(sqlite3.connect(home / "ledger.db")) as original:
        original.execute("VACUUM INTO ?", [str(tmp_path / "restored/ledger.db")])
    journal = state.Store(str(tmp_path / "restored")).ledger
    journal.append("events", b"")
    assert (journal.get("table", "name"), (tmp_path / "restored/ledger.db-wal").exists()) == (b"kept", True)


def test_the_state_is_private_and_holds_no_prompt_or_key(upstream, home):
    with messor.run(budget_usd=1):
        ask(messor.wrap(upstream.openai()), "my private question " * 500, temperature=0)
    for path in [home, *home.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
        assert path.is_dir() or not (b"private" in path.read_bytes() or b"key-red" in path.read_bytes()), path


@pytest.mark.parametrize("damage", ["garbage", "newer"])
def test_a_broken_ledger_is_kept_and_calls_go_on_unless_a_budget_applies(upstream, home, python, damage):
    def run_command(*arguments):
        finished(python(f"from messor.cli import main; main({list(arguments)})"))

    run_command("report")
    if damage == "garbage":
        (home / "ledger.db").write_bytes(b"garbage" * 999)
    else:
        with closing(sqlite3.connect(home / "ledger.db")) as other:
            other.execute("PRAGMA user_version = 99")
    before, client = (home / "ledger.db").read_bytes(), messor.wrap(upstream.openai())
    with pytest.warns(messor.MessorWarning, match="ledger.db") as warnings:
        ask(client), ask(client)
    with messor.run(budget_usd=1), pytest.raises(messor.BudgetExceeded, match=r"ledger\.db"):
        ask(client)
    (home / "budgets-in-force").mkdir()
    with pytest.raises(messor.BudgetExceeded):
        ask(client)
    assert (len(ours(warnings)), len(upstream.received), (home / "ledger.db").read_bytes()) == (1, 2, before)
