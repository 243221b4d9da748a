"""Prints docs/reference.md from the docstrings and the command line: `make docs`."""

import argparse
import inspect
import os
import re
from collections.abc import Iterator

import messor
from messor.cli.commands import build

HEAD = """# Reference

`make docs` writes this page from the code. [Settings](settings.md) has its own.
"""
EXIT_CODES = """Exit codes are 0 for success, 1 for "no" (no room in a budget, no trail, a failed check), 2 for bad input
and 3 for a fault in the store. `--json` prints a result as JSON.
"""


def signature(name: str, function: object) -> str:
    """Without annotations, whose spelling differs between Python versions."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
    ]
    return f"`{name}{inspect.Signature([parameter for parameter in parameters if parameter.name != 'self'])}`"


def summary(thing: object) -> str:
    return " ".join((thing.__doc__ or "").split("\n\n")[0].split())


def names() -> Iterator[str]:
    errors = [
        name
        for name in messor.__all__
        if isinstance(thing := getattr(messor, name), type) and issubclass(thing, Exception)
    ]
    for name in sorted(set(messor.__all__) - set(errors), key=lambda name: (name.lower(), name)):
        thing = getattr(messor, name)
        yield f"### {name}\n"
        yield f"{signature(f'messor.{name}', thing) if name not in ('Run', 'Receipt') else ''}\n\n{summary(thing)}\n".lstrip()
        members = vars(thing).items() if isinstance(thing, type) else ()
        for member in (
            member
            for member, value in members
            if not member.startswith("_") and inspect.isfunction(value) and value.__doc__
        ):
            yield f"- {signature(member, getattr(thing, member))}: {summary(getattr(thing, member))}"
        yield ""
    yield "### Errors\n"
    yield from (f"- `{name}`: {summary(getattr(messor, name))}" for name in errors)


def commands(command: argparse.ArgumentParser) -> Iterator[str]:
    if command.get_default("handler"):
        usage = " ".join(command.format_usage().split()).removeprefix("usage: ").replace(" [-h]", "")
        yield f"- `{usage}`  \n  {' '.join((command.description or '').split())}"
    for action in command._actions:
        for child in action.choices.values() if isinstance(action, argparse._SubParsersAction) else ():
            yield from commands(child)


os.environ["COLUMNS"] = "1000"
page = "\n".join([HEAD, "## Python\n", *names(), "\n## Commands\n", EXIT_CODES, *commands(build())])
print(re.sub(r"\n{3,}", "\n\n", page))
