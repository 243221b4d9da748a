"""Finding a trail among 100,000, and fingerprints."""

import os
import tempfile
from functools import cache, partial
from pathlib import Path

import messor
from messor import _core, state
from messor.trails.local import NONE_FOUND, LocalTrails

from . import _errors
from ._harness import Case, Suite

TRAILS = 100_000
_ASKED = 2000


@cache
def _filled():
    folder = tempfile.TemporaryDirectory(prefix="messor-bench-")
    export = Path(folder.name, "trails.jsonl")
    with export.open("w") as file:
        file.writelines(_errors.export_lines(TRAILS))
    trails = messor.Trails(home=f"{folder.name}/home")
    assert trails.import_file(str(export)) == {"indexed": TRAILS}
    return trails, folder


def searches(query, is_known=True):
    """Each search starts from an error's text, and asks for another trail than those before it."""
    trails, _ = _filled()
    texts = [query(turn * 7919 % TRAILS) for turn in range(_ASKED)]

    def search(number):
        assert bool(trails.search(texts[number % _ASKED])) == is_known

    yield {"messor": search}


def look_ups():
    """The store's part of a search: from a key to the trails' JSON."""
    _, folder = _filled()
    trails = LocalTrails(state.load(f"{folder.name}/home")[0])
    keys = (_core.protocol_key(_errors.error(_errors.worded(turn * 7919 % TRAILS))) for turn in range(_ASKED))
    found = [key for key in keys if trails.by_key(key) != NONE_FOUND]
    yield {"messor": lambda number: trails.by_key(found[number % len(found)])}


def long_log():
    log, expected = _errors.log(10**7), messor.fingerprint(_errors.error(0))

    def fingerprint(_):
        assert messor.fingerprint(log) == expected

    yield {"messor": fingerprint}


def protocol_keys():
    # Left to itself, myrmo's client talks to a public host and writes in the home folder.
    os.environ.update(
        MYRMO_URL="http://127.0.0.1:9", MYRMO_CONFIG=os.path.abspath("myrmo"), MYRMO_PUBLISH="off"
    )
    from myrmo import fingerprint2

    lines = _errors.log(20_000).splitlines()[-100:]
    yield {
        "messor": lambda _: list(map(_core.protocol_key, lines)),
        "myrmo": lambda _: list(map(fingerprint2, lines)),
    }


class Trails(Suite):
    cases = (
        Case("Trail by its key, among 100,000", look_ups, most_seconds=20e-6),
        Case(
            "Trail by fingerprint, from the error's text",
            partial(searches, partial(_errors.error, seen=1)),
            most_seconds=20e-6,
        ),
        Case(
            "Trail by a wrapped error's text",
            partial(searches, lambda number: _errors.error(_errors.worded(number), wrapped=True)),
            most_seconds=0.5e-3,
        ),
        Case(
            "No trail, among 100,000",
            partial(searches, lambda number: _errors.error(TRAILS + number), is_known=False),
            most_seconds=0.5e-3,
        ),
        Case("Fingerprint of a 10 MB log", long_log, 20, most_seconds=0.05),
        Case("The trail protocol's key", protocol_keys, 100, batch=100, most_ratio=0.1),
    )
