"""What every back end of the store promises."""

import math
from concurrent.futures import ThreadPoolExecutor

import messor
import pytest
from calling import finished
from messor import state
from messor.spend import ledger
from msgspec import msgpack
from serving import until

pytestmark = pytest.mark.usefixtures("either_store")
KEYS = [bytes([number]) * 16 for number in range(5)]


def test_records_are_set_listed_and_deleted():
    store = state.load()[0]
    for name, value in {"b": b"\x00\xff", "a": b"", "é:c": b"gone"}.items():
        store.learned.set("table", name, value)
    store.learned.set("table", "é:c", None)
    assert store.learned.records("table") == [("a", b""), ("b", b"\x00\xff")]
    assert [store.learned.get("table", name) for name in ("a", "é:c")] == [b"", None]
    assert store.ledger.records("table") == store.learned.records("other") == []


def test_positions_count_the_events_of_all_threads():
    journal = state.load()[0].ledger
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: journal.append("events", b"x"), range(200)))
    assert (journal.position("events"), journal.position("none")) == (200, 0)


def test_long_streams_and_tables_are_read_whole():
    store = state.load()[0]

    def write(number):
        store.ledger.append("calls", msgpack.encode(ledger.Row(number, "", [], "", "", "api", "model", "ok")))
        store.ledger.set("table", str(number), b"")

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(write, range(1500)))
    assert sorted(row.at for row in ledger.rows(store)) == list(range(1500))
    assert len(store.ledger.records("table")) == 1500


def test_entries_expire_and_the_oldest_leave_first():
    entries = state.load()[0].entries("test", 100, 3)
    for number, key in enumerate(KEYS[:4]):
        entries.put(key, b"x" * 10, 1000.5, 10 * number)
    assert [entries.get(key, 1010.5) for key in KEYS] == [None, None, b"x" * 10, b"x" * 10, None]
    assert entries.contents(1010.5) == {"entries": 3, "expired": 1, "bytes": 30}
    assert entries.prune(1010.5) == 1
    entries.put(KEYS[4], b"x" * 101, 1000, 60)
    entries.put(KEYS[0], b"x" * 85, 1000, 60)
    assert entries.contents(1000) == {"entries": 2, "expired": 0, "bytes": 95}
    entries.put(KEYS[0], b"", 1000, 60)
    entries.remove(KEYS[0])
    assert (entries.prune(math.inf), entries.contents(0)["bytes"]) == (1, 0)


def test_a_claim_has_one_owner_and_ends_with_its_process(python):
    entries = state.load()[0].entries("test", 100, 3)
    assert [entries.claim(KEYS[0]), entries.claim(KEYS[0]), entries.release(KEYS[0])] == [True, False, None]
    script = "from messor import state; import time; print(state.load()[0].entries('test', 1, 1).claim(bytes(16)), flush=True); time.sleep(99)"
    owner = python(script)
    assert owner.stdout.readline() == "True\n"
    entries.release(KEYS[0])
    assert not entries.claim(KEYS[0])
    owner.kill()
    until(lambda: entries.claim(KEYS[0]))


def test_a_plan_that_one_process_stored_is_found_by_another(python):
    finished(python("import messor; messor.Plans().put('Restart the billing service', ['restart'])"))
    assert messor.Plans().get("Restart the billing service").plan == ["restart"]
