"""Puts a new task's values into a stored plan."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from msgspec import json

from messor.errors import InputError

_NUMBER = re.compile(r"(0|[1-9][0-9]{0,17})(\.[0-9]{1,17})?")
# A value stands alone: `3` is not part of `13`, `3.5` or `v3`, nor `cart.py` of `test_cart.py`.
_ALONE = r"(?<!\w)(?<!\w[-./:@])(?:{})(?!\w)(?![-./:@]\w)"


def fill(plan: Any, changed: Mapping[str, str]) -> Any:
    """A copy of `plan` with every old value replaced at once. Refuses wherever that would be a guess."""
    if not changed:
        return plan
    pattern = re.compile(_ALONE.format("|".join(map(re.escape, sorted(changed, key=len, reverse=True)))))
    # A float would take a long id for its neighbours.
    numbers = {
        json.decode(old): old
        for old, new in changed.items()
        if _NUMBER.fullmatch(old) and _NUMBER.fullmatch(new)
    }
    uses: Counter[str] = Counter()
    untouched: list[str] = []

    def replace(old: str) -> str:
        uses[old] += 1
        return changed[old]

    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            filled = {walk(key): walk(item) for key, item in value.items()}
            if len(filled) < len(value):
                raise InputError("the plan cannot be filled in: two of its keys would become the same")
            return filled
        if isinstance(value, list):
            return [walk(item) for item in value]
        if isinstance(value, str):
            untouched.append(pattern.sub(" ", value))
            return pattern.sub(lambda match: replace(match[0]), value)
        if type(value) in (int, float) and value in numbers:
            new = replace(numbers[value])
            return float(new) if "." in new else type(value)(new)
        return value

    filled = walk(plan)
    rest = "\n".join(untouched).casefold()
    for old in changed:
        if doubt := _doubt(old, uses[old], rest):
            raise InputError(f"the plan cannot be filled in: {old!r} {doubt}")
    return filled


def _doubt(old: str, uses: int, rest: str) -> str | None:
    if not uses:
        return "is not in it"
    if _NUMBER.fullmatch(old):
        return "is in it more than once, perhaps with another meaning" if uses > 1 else None
    # Names are often derived from a file's stem, as `test_cart` is from `src/cart.py`.
    stem = old.rstrip("/").rpartition("/")[2].partition(".")[0]
    core = stem if len(stem) > 2 and not stem[0].isdigit() else old
    return "is also in it in another form" if core.casefold() in rest else None
