"""What the golden runner adds to the commands that it runs."""

import subprocess

from messor.golden import suite
from messor.golden.files import Folder, Golden

from ._harness import Case, Suite

COMMAND = ["echo", "hello"]


def one_golden():
    with suite.Suite(Folder("goldens")) as goldens:
        goldens.record("hello", Golden(COMMAND, runs=1))

        def check(number):
            assert not goldens.check(["hello"], jobs=1)[0].failures

        yield {"messor": check, "bare": lambda number: subprocess.run(COMMAND, stdout=subprocess.DEVNULL)}


class Goldens(Suite):
    cases = (Case("A golden, beyond running its command", one_golden, 500, most_seconds=0.001),)
