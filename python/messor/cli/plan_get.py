"""`messor plan get`, with no import that it can do without."""

import sys

from messor import _core
from messor.display import printable
from messor.errors import StoreError
from messor.plans.shelf import Shelf, checked_text

DEFAULT_NAME = "default"


def get_plainly(arguments: list[str]) -> int | None:
    """Handles `TASK` where a plan was stored for that very text. None leaves all else to the full parser."""
    if len(arguments) != 1 or arguments[0].startswith("-"):
        return None
    try:
        found = Shelf(DEFAULT_NAME, "").core.get(checked_text(arguments[0], "task"), "", False)
    except StoreError:
        return None
    if found is None or found[1] != arguments[0]:
        return None
    print(as_text(found[2]))
    return 0


def as_text(plan_json: str) -> str:
    """Text as it is. Other data is JSON, which is indented for a person and is one line for a program."""
    text = plan_json
    if plan_json.startswith('"'):
        text = _core.from_json(plan_json.encode()).rstrip("\n")
    elif sys.stdout.isatty():
        import json

        text = json.dumps(json.loads(plan_json), indent=2, ensure_ascii=False)
    return "\n".join(map(printable, text.split("\n")))
