"""Indexing and querying Django's installed source.

aider and semble need environments of their own. Name their interpreters in AIDER_PYTHON and SEMBLE_PYTHON.
"""

import os
import shutil
import subprocess
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import messor
from messor import _core

from ._harness import Case, Suite
from .commands import MESSOR, command

QUERY = """QuerySet.bulk_create() crashes when a model has a custom primary key and ignore_conflicts is set.
The insert is split into batches, and on SQLite the second batch fails with an IntegrityError.
It worked before the upgrade, and saving each object on its own still works."""


def django(root="one", copies=1):
    source = Path(find_spec("django").origin).parent
    for copy in range(copies):
        shutil.copytree(
            source, Path(root, f"copy{copy}/django"), ignore=shutil.ignore_patterns("__pycache__")
        )
    return os.path.abspath(root)


def from_nothing(root):
    return lambda number: _core.Repository(root, f"state-{Path(root).name}-{number}").search(
        QUERY, 2000, None
    )


def cold(peer):
    root = django()
    if not (python := os.environ.get(f"{peer.upper()}_PYTHON")):
        yield {"messor": from_nothing(root)}
        return
    arguments = [python, "-P", Path(__file__).with_name("_indexers.py"), peer]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:

        def index(number):
            print(root, file=worker.stdin, flush=True)
            if not int(worker.stdout.readline() or 0):
                raise RuntimeError(f"{peer} indexed nothing")

        yield {"messor": from_nothing(root), peer: index}


def tenfold():
    yield {"messor": from_nothing(django("ten", 10)), "one copy": from_nothing(django())}


def warm():
    root = django()
    yield {"messor": lambda number: messor.hydrate(QUERY, root)}


def as_command():
    run = command(MESSOR, "hydrate", QUERY, "--json", "--root", django())
    yield {"messor": run}


def after_an_edit():
    root = django()
    path = Path(root, "copy0/django/db/models/query.py")
    source = path.read_text()

    def edit_and_ask(number):
        path.write_text(f"{source}\nEDIT = {number}\n")
        messor.hydrate(QUERY, root)

    yield {"messor": edit_and_ask}


class Hydration(Suite):
    cases = (
        Case("Cold index of Django, beside aider's repo map", partial(cold, "aider"), 3, most_seconds=1),
        Case(
            "Cold index of Django, beside semble without embedding",
            partial(cold, "semble"),
            3,
            most_seconds=1,
        ),
        Case("Cold index of ten copies of Django", tenfold, 3, most_ratio=12),
        Case("`messor.hydrate` on Django, warm", warm, 100, most_seconds=0.01),
        Case("`messor hydrate` on Django, warm", as_command, 30, most_seconds=0.06),
        Case("`messor.hydrate` after an edit to Django's `query.py`", after_an_edit, 30, most_seconds=0.03),
    )
