"""Edits JSON, with or without comments, and leaves every other character where it was."""

import json
import re
from typing import Any, NamedTuple

from messor.errors import InputError

Place = tuple[str | int, ...]

# Without possessive repeats, the matcher keeps a way back for each character of a string.
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]++|\\.)*+")|//[^\r\n]*|/\*.*?\*/|\A\ufeff', re.DOTALL)
_SEPARATORS = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


class _Item(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


class JsonText:
    """An addition goes first in its object or list, so that it takes one splice and no old line changes."""

    def __init__(self, text: str) -> None:
        self._load(text)

    def get(self, place: Place) -> Any:
        value = self._data
        for key in place:
            if isinstance(key, int):
                value = value[key]
            else:
                value = value.get(key) if isinstance(value, dict) else None
        return value

    def source(self, place: Place) -> str:
        found = self._find(place)
        return self.text[found.value_start : found.end]

    def replace(self, place: Place, source: str) -> None:
        found = self._find(place)
        self._load(self.text[: found.value_start] + source + self.text[found.end :])

    def add(self, container: Place, key: str | None, value: object) -> None:
        opening = self._find(container).value_start
        items, inside = self._items(opening), opening + 1
        newline = "\r\n" if "\r\n" in self.text else "\n"
        step = found[1] if (found := re.search(r'\n([ \t]+)"', self._bare)) else "  "
        if items and "\n" not in self._bare[inside : items[0].start]:
            lead, source = "", json.dumps(value, ensure_ascii=False)
        else:
            lead = newline + (self._indent(items[0].start) if items else self._indent(opening) + step)
            source = json.dumps(value, ensure_ascii=False, indent=step).replace("\n", lead)
        label = "" if key is None else f"{json.dumps(key, ensure_ascii=False)}: "
        closing = newline + self._indent(opening) if self.text[inside] in "]}" else ""
        tail = "," if items else closing
        self._load(self.text[:inside] + lead + label + source + tail + self.text[inside:])

    def remove(self, place: Place) -> None:
        item, items = self._find(place), self._items(self._find(place[:-1]).value_start)
        before, after = self.text[: item.start], self.text[item.end :]
        # A line comment needs the line break that ends it.
        ends_in_comment = len(before.rstrip()) != len(self._bare[: item.start].rstrip())
        before = before.rstrip(" \t") if ends_in_comment else before.rstrip()
        if item != items[-1]:
            comma = self._bare.index(",", item.end) - item.end
            after = after[:comma] + after[comma + 1 :]
        elif len(items) > 1:
            comma = self._bare.index(",", items[-2].end)
            before = before[:comma] + before[comma + 1 :]
        self._load(before + after)

    def _load(self, text: str) -> None:
        # With comments blanked, the standard parser gives positions that hold for the text itself.
        bare = _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)
        try:
            self._data = json.loads(bare)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno}: {error.msg}") from None
        self.text, self._bare = text, bare

    def _find(self, place: Place) -> _Item:
        start = self._skip(0)
        found = _Item("", start, start, len(self._bare.rstrip()))
        for key in place:
            found = {item.key: item for item in self._items(found.value_start)}[key]
        return found

    def _items(self, opening: int) -> list[_Item]:
        items: list[_Item] = []
        start = self._skip(opening + 1)
        while self._bare[start] not in "]}":
            key, key_end = _decode(self._bare, start) if self._bare[opening] == "{" else (len(items), start)
            value_start = self._skip(key_end)
            items.append(_Item(key, start, value_start, _decode(self._bare, value_start)[1]))
            start = self._skip(items[-1].end)
        return items

    def _skip(self, at: int) -> int:
        found = _SEPARATORS.match(self._bare, at)
        assert found
        return found.end()

    def _indent(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]
