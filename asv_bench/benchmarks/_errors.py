"""Synthetic errors and their trails. Each number always gives the same one, with a cause of its own.

Usage: python asv_bench/benchmarks/_errors.py COUNT > trails.jsonl, for `messor trails import`
"""

import json
import random
import sys

from messor.trails.compose import compose

_SYLLABLES = [consonant + vowel for consonant in "bdgklmnprstvz" for vowel in "aeiou"]
_THINGS = """cache index schema socket queue bucket session token worker plugin driver manifest snapshot channel
    cursor buffer registry template volume partition policy route handler stream segment bundle lease""".split()  # noqa: SIM905
_VERBS = "open decode resolve acquire validate mount flush register parse upgrade attach compact".split()  # noqa: SIM905
_STATES = "stale corrupt locked read-only truncated expired detached unsigned oversized deprecated".split()  # noqa: SIM905
_WELL_KNOWN = (
    'Traceback (most recent call last):\n  File "{folder}/main.py", line {line}, in <module>\n'
    "ModuleNotFoundError: No module named '{name}'",
    "Error: Cannot find module '{name}'\n    at Module._load (node:internal/modules/cjs/loader:{line}:27)",
    "java.lang.NoClassDefFoundError: org/{name}/{Thing}\n\tat org.example.Main.main(Main.java:{line})",
    "{folder}/main.go:{line}:2: no required module provides package example.com/{thing}/{name}; to add it:",
    "{folder}/main.c:{line}: undefined reference to `{name}_{verb}'",
)
_WORDED = (
    "{Thing}Error: {wrapper}cannot {verb} {other} '{name}' because its {thing} is {state}",
    "error: {wrapper}{state} {thing} '{name}' blocks the {rare} {other}",
    "fatal: {wrapper}unable to {verb} {rare} {thing} for '{name}'",
    "org.{rare}.{Thing}Exception: {wrapper}{other} '{name}' was {state} after {line} ms",
    "panic: {wrapper}{thing} '{name}' rejected the {state} {other} of {rare}",
)
_COMMANDS = (
    "pip install {name}",
    "npm install {name}",
    "go get example.com/{name}",
    "make {verb}-{thing}",
    "./tools/{verb} --{thing} {name}",
)
_KINDS = len(_WELL_KNOWN) + len(_WORDED)


def error(number, seen=0, wrapped=False):
    """Each `seen` has other paths and positions. Only text search finds a `worded` error that is `wrapped`."""
    template = (_WELL_KNOWN + _WORDED)[number % _KINDS]
    varying = {"folder": f"/srv/build-{seen}/app", "line": 10 + (number + seen * 37) % 900}
    return template.format(**_words(number), **varying, wrapper="deploy aborted: " * wrapped)


def worded(number):
    """A number near this one whose error is not well known."""
    return number - number % _KINDS + len(_WELL_KNOWN) + number % len(_WORDED)


def trail(number):
    """In the trail protocol's shape."""
    words, chance = _words(number), random.Random(-number)
    return compose(
        error(number),
        "Replace the {state} {thing} of {name}, then {verb} the {other} again.".format(**words),
        commands=[command.format(**words) for command in chance.sample(_COMMANDS, chance.randint(1, 2))],
        root_cause="An upgrade of {rare} left the {thing} of {name} {state}.".format(**words),
        dead_ends={"Restarting the {other}".format(**words): "The error stayed."} if number % 3 else {},
        check="make test",
        environment={"os": chance.choice(["linux", "macos", "windows"])},
    )


def log(size):
    """The log of a build that is `size` bytes long, mentions errors in passing, and ends in one."""
    lines = (
        "2026-03-01T10:00:{second:02}Z [INFO] Downloading org/{rare}/{name}/1.{second}/{name}-1.{second}.jar",
        "2026-03-01T10:00:{second:02}Z [WARNING] src/{name}/{Thing}.java:[{second},8] {verb}() is deprecated",
        "tests/test_{thing}.py::test_{verb}_{name}_error PASSED [ {second}%]",
        "\x1b[32m   Compiling\x1b[0m {name} v0.{second}.0",
        "\tat org.{rare}.{Thing}.{verb}({Thing}.java:{second})",
    )
    block = "".join(
        random.Random(number).choice(lines).format(**_words(number), second=number % 60) + "\n"
        for number in range(5000)
    )
    return (block * (size // len(block) + 1))[:size].rpartition("\n")[0] + "\n" + error(0)


def _words(number):
    chance = random.Random(number)
    thing, other = chance.sample(_THINGS, 2)
    return {
        "name": _word(number, 4),
        # As in real text, a few of these words are frequent and most are rare.
        "rare": _word(int(5000 ** chance.random()), 3),
        "thing": thing,
        "Thing": thing.title(),
        "other": other,
        "verb": chance.choice(_VERBS),
        "state": chance.choice(_STATES),
    }


def _word(number, syllables):
    return "".join(
        _SYLLABLES[number // len(_SYLLABLES) ** place % len(_SYLLABLES)] for place in range(syllables)
    )


def export_lines(count):
    return (json.dumps({"trail": trail(number)}) + "\n" for number in range(count))


if __name__ == "__main__":
    sys.stdout.writelines(export_lines(int(sys.argv[1])))
