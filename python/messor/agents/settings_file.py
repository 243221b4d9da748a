"""One of an agent's settings files: read, changed in memory, and written whole."""

import json
import os
import re
import shutil
import tempfile
import tomllib
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any

from messor.agents.json_file import JsonText, Place
from messor.errors import InputError

MAX_BYTES = 64 << 20


class SettingsFile(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.original = self._read()
        """None if there is no file."""
        self.undo: dict[str, str | None] = {}
        """For each empty file, object or list that Messor filled and each field that it replaced, its text.

        None for what Messor made.
        """
        self._changes: list[str] = []
        try:
            self._parse(self.original or "")
        except (InputError, tomllib.TOMLDecodeError) as error:
            raise InputError(f"{path}: {error}") from None
        except RecursionError:
            raise InputError(f"{path}: it is nested too deeply") from None

    @abstractmethod
    def get(self, *place: str) -> Any: ...

    @abstractmethod
    def put(self, container: tuple[str, ...], key: str, value: dict[str, Any]) -> None: ...

    def replace(self, place: tuple[str, ...], source: str) -> str:
        """Changes one field of an entry, leaves the rest as it is written, and gives the field's old text."""
        self._note("-", place, self.get(*place))
        old = self._replace(place, source)
        self._note("+", place, self.get(*place))
        return old

    @abstractmethod
    def _replace(self, place: tuple[str, ...], source: str) -> str: ...

    @abstractmethod
    def remove(self, place: Place) -> None: ...

    @abstractmethod
    def _parse(self, text: str) -> None: ...

    @abstractmethod
    def _edited(self) -> str: ...

    def result(self) -> str | None:
        """The file as it is to be."""
        text = self._edited()
        return text or (None if self.original is None or self.undo.get("file", "") is None else "")

    def diff(self) -> str:
        """By entries and not by lines, since the rest of a line may hold another server's key."""
        return "\n".join([str(self.path), *self._changes])

    def write(self) -> None:
        """A link stays a link, and a file keeps its permissions."""
        text, target = self.result(), self.path.resolve()
        if self._read() != self.original:
            raise InputError(f"{self.path} changed just now; run this again")
        if text is None:
            target.unlink()
            if "folder" in self.undo:
                with suppress(OSError):
                    target.parent.rmdir()
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        try:
            with open(handle, "wb") as file:
                file.write(text.encode(errors="surrogateescape"))
                file.flush()
                os.fsync(handle)
            if self.original is not None:
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            Path(draft).unlink(missing_ok=True)

    def _read(self) -> str | None:
        try:
            with self.path.open("rb") as file:
                raw = file.read(MAX_BYTES + 1)
        except FileNotFoundError:
            return None
        if len(raw) > MAX_BYTES:
            raise InputError(f"{self.path}: it is over {MAX_BYTES >> 20} MiB")
        return raw.decode(errors="surrogateescape")

    def _note(self, sign: str, place: Place, value: object) -> None:
        name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
        self._changes.append(f"{sign} {name[1:]}: {json.dumps(value, ensure_ascii=False, default=str)}")

    def _note_origin(self) -> None:
        if not (self.original or "").strip():
            self.undo["file"] = self.original
        if not self.path.parent.exists():
            self.undo["folder"] = None


class JsonFile(SettingsFile):
    _BLANK = "{}\n"

    def get(self, *place: str) -> Any:
        return self._json.get(place)

    def put(self, container: tuple[str, ...], key: str, value: dict[str, Any]) -> None:
        self._add(container, key, value)
        self._note("+", (*container, key), value)

    def _replace(self, place: tuple[str, ...], source: str) -> str:
        old = self._json.source(place)
        self._json.replace(place, source)
        return old

    def prepend(self, container: tuple[str, ...], value: object) -> None:
        self._add(container, None, value)
        self._note("+", container, value)

    def remove(self, place: Place) -> None:
        self._note("-", place, self._json.get(place))
        self._remove(place)

    def _remove(self, place: Place) -> None:
        """Also takes away the objects and lists that were there only to hold it."""
        self._json.remove(place)
        container = place[:-1]
        if self._json.get(container) or self._json.source(container)[1:-1].strip():
            return
        name = json.dumps(container)
        # A group of hooks means nothing once it has none.
        if len(container) > 1 and isinstance(container[-2], int):
            self._remove(container[:-1])
        elif source := self.undo.pop(name, None):
            self._json.replace(container, source)
        elif container:
            self._remove(container)

    def _add(self, container: tuple[str, ...], key: str | None, value: object) -> None:
        self._note_origin()
        kind, found = list if key is None else dict, self._json.get(container)
        parent = self._json.get(container[:-1])
        if found is None and not (isinstance(parent, dict) and container[-1] in parent):
            self._add(container[:-1], container[-1], kind())
        elif not isinstance(found, kind):
            raise InputError(
                f"{self.path}: `{'.'.join(container)}` is not {'an object' if key else 'a list'}"
            )
        elif not found:
            self.undo[json.dumps(container)] = self._json.source(container)
        self._json.add(container, key, value)

    def _parse(self, text: str) -> None:
        self._json = JsonText(text if text.strip() else self._BLANK)
        if not isinstance(self._json.get(()), dict):
            raise InputError("line 1: the settings are not a JSON object")

    def _edited(self) -> str:
        if self._json.text == self._BLANK and ("file" in self.undo or not (self.original or "").strip()):
            return self.undo.get("file", self.original) or ""
        return self._json.text


class TomlFile(SettingsFile):
    """Tables are added at the end. Each edit is parsed again, to be sure that it changed nothing else."""

    def get(self, *place: str) -> Any:
        value: Any = self._data
        for key in place:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def put(self, container: tuple[str, ...], key: str, value: dict[str, Any]) -> None:
        self._note_origin()
        lines = [f"{name} = {json.dumps(field, ensure_ascii=False)}" for name, field in value.items()]
        newline = "\r\n" if "\r\n" in self._text else "\n"
        table = newline.join([f"[{container[0]}.{key}]", *lines, ""])
        self._change(self._text + newline * bool(self._text) + table, container[0], key, value)
        self._note("+", (*container, key), value)

    def _replace(self, place: tuple[str, ...], source: str) -> str:
        section, key, name = place
        lead = rf"^[ \t]*\[{section}\.{key}\].*\n(?:(?![ \t]*\[).*\n)*?[ \t]*{name}[ \t]*=[ \t]*"
        old = r"""("(?:[^"\\]|\\.)*"|'[^']*'|\[[^\]]*\])"""
        if not (found := re.search(lead + old, self._text, flags=re.MULTILINE)):
            raise self._unsafe(section)
        text = self._text[: found.start(1)] + source + self._text[found.end(1) :]
        self._change(text, section, key, self.get(section, key) | tomllib.loads(f"{name} = {source}"))
        return found[1]

    def remove(self, place: Place) -> None:
        section, key = map(str, place)
        self._note("-", place, self.get(section, key))
        # Comments and blank lines belong to the table only if one of its fields follows them.
        field = r"(?:[ \t]*(?:#[^\r\n]*)?\r?\n)*+[ \t]*[^\[#\s].*(?:\n|\Z)"
        table = rf"[ \t]*\[{section}\.{key}(?:\.\w+)*\].*\n(?:{field})*+"
        text = re.sub(rf"(?:\r?\n|\A){table}\Z|(?:^\r?\n|^){table}", "", self._text, flags=re.MULTILINE)
        self._change(text, section, key, None)

    def _change(self, text: str, section: str, key: str, value: object) -> None:
        def others() -> object:
            return self._data | {section: {**(self.get(section) or {}), key: None}}

        with suppress(tomllib.TOMLDecodeError, TypeError):
            before = others()
            self._parse(text)
            if others() == before and self.get(section, key) == value:
                return
        raise self._unsafe(section)

    def _unsafe(self, section: str) -> InputError:
        return InputError(f"{self.path}: `{section}` is laid out in a way that Messor cannot edit safely")

    def _parse(self, text: str) -> None:
        self._text, self._data = text, tomllib.loads(text.removeprefix("\ufeff"))

    def _edited(self) -> str:
        return self._text
