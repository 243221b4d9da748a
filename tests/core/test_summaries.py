"""Sums that are kept beside the ledger and the cache always equal those of what they hold."""

import math
import random
import resource
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from messor import state
from messor.spend import ledger
from messor.spend.usage import Usage
from msgspec import msgpack

DAY = 86_400
STATUSES = ["ok", "ok", "cached", "failed", "abandoned", "reversed", "refused"]
FILTERS = [
    {},
    {"since": 3 * DAY},
    {"until": 9 * DAY},
    {"since": 1024 * 300, "until": 2048 * 300},
    {"since": 99 * DAY},
    {"run": "job-3"},
    {"run": "job-3/step-1", "since": DAY},
    {"run": ""},
    {"run": "job"},
    {"key": "red"},
]


def record(store, numbers):
    def write(number):
        pick = random.Random(number).choice
        # A clock that is wrong now and then puts a row among those of other days.
        at = number * 300.0 if number % 2500 else 4.0 * DAY
        run = pick([f"job-{number // 300}", f"job-{number // 300}/step-1/try", ""])
        row = ledger.Row(at, run, (), pick("ab"), pick(["", "red"]), "api", pick("xyz"), pick(STATUSES))
        row.usage, row.cost, row.baseline = Usage(number, 2, 3), pick([None, number]), number * 2
        row.estimated, row.latency_us, row.waste_cause, row.waste = (
            pick([True, False]),
            7,
            pick(["", "cold"]),
            5,
        )
        store.ledger.append("calls", msgpack.encode(row))

    with ThreadPoolExecutor(8 if store.server else 1) as pool:
        list(pool.map(write, numbers))


def check(store):
    """A reader that starts past a position goes by no summary. The first row passes no filter."""

    def sums(**only):
        found = ledger.totals(store, "all", "model", "tool", "key", "day", "status", "waste", **only)
        return [{group.name: group for group in groups} for groups in found]

    for only in FILTERS:
        only = {"since": 0} | only
        assert sums(**only) == sums(after=1, **only)
        assert ledger.rows(store, **only) == ledger.rows(store, after=1, **only)
    assert {group.name: group.calls + group.refused for group in ledger.totals(store, "status")[0]}[
        "cached"
    ] == Counter(row.status for row in ledger.rows(store))["cached"]


@pytest.mark.usefixtures("either_store")
def test_ledger_summaries_agree_with_the_rows_as_more_come():
    store = state.load()[0]
    record(store, [-1])
    for numbers, blocks in ((range(2047), 2), (range(2047, 3300), 3)):
        record(store, numbers)
        readers = [state.Store(store.home, state.load()[1]["store"]) for _ in range(4)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda reader: ledger.totals(reader, "all"), readers))
        assert store.ledger.position("summaries") == blocks
        check(store)


def test_a_ledger_on_a_full_disk_is_summed_all_the_same():
    store, limits = state.load()[0], resource.getrlimit(resource.RLIMIT_FSIZE)
    record(store, range(-1, 2100))
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        check(store)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert store.ledger.position("summaries") == 0


@pytest.mark.parametrize("seed", range(3))
def test_the_contents_of_the_cache_are_exact_through_any_changes(seed):
    entries, choose, made = state.load()[0].entries("test", 10**9, 1500), random.Random(seed), {}
    for now in range(6000):
        key = choose.randrange(max(now - 1200, 0), now + 1) if choose.random() < 0.2 else now
        ttl = 10 if choose.random() < 0.002 else 1000
        entries.put(key.to_bytes(16), bytes(choose.randrange(99)), now, ttl)
        made[key] = now + ttl
        if choose.random() < 0.1:
            entries.remove(choose.choice([key, choose.randrange(now + 1)]).to_bytes(16))
        if now in (2500, 4000):
            entries.prune(now if now == 2500 else math.inf)
        if now % 250 == 0:
            held = {key: value for key in made if (value := entries.get(key.to_bytes(16), -1)) is not None}
            for then in (0, now, now + 600, math.inf):
                assert entries.contents(then) == {
                    "entries": len(held),
                    "expired": sum(made[key] <= then for key in held),
                    "bytes": sum(map(len, held.values())),
                }
