"""Fills the store in MESSOR_HOME with varied synthetic trails: `python -m loadtest.populate 100000`."""

import sys

from messor import _core, state
from messor.trails.local import LocalTrails
from msgspec import json

from asv_bench.benchmarks import _errors

_BATCH = 2000


def populate(count: int) -> list[tuple[str, str]]:
    """Gives each trail's id and protocol key, for those that the key finds."""
    trails, findable = LocalTrails(state.load()[0]), []
    for start in range(0, count, _BATCH):
        batch = [
            (_core.PreparedTrail(json.encode(_errors.trail(number))), {})
            for number in range(start, min(start + _BATCH, count))
        ]
        statuses = map(json.decode, trails.publish_all(batch))
        findable += [
            (status["trail_id"], status["fingerprint"])
            for status in statuses
            if status["status"] == "indexed"
        ]
    return [(trail_id, key) for trail_id, key in findable if trails.by_key(key) != b"[]"]


if __name__ == "__main__":
    print(f"{len(populate(int(sys.argv[1]))):,} trails can be found by their protocol key")
