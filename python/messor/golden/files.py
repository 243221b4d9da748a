"""A golden, and the files that hold it."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, convert, field, json, structs

from messor.cache.recordings import RECORDINGS
from messor.errors import InputError
from messor.records import read_document

_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)
_Amount = Annotated[float, Meta(ge=0, le=1e9)]


class Tolerance(Struct, forbid_unknown_fields=True):
    """How far each measure may rise, as a share of the recorded one."""

    cost: _Amount = 0.1
    tokens: _Amount = 0.1
    latency: _Amount = 0.5


class Measures(Struct, forbid_unknown_fields=True):
    calls: int
    tokens: int
    cost_usd: _Amount | None
    """None if a model had no price."""
    seconds: _Amount | None
    """The fastest run. None if latency is not judged."""


class Golden(Struct, forbid_unknown_fields=True):
    command: Annotated[list[str], Meta(min_length=1)]
    status: int = 0
    replay: bool = False
    gateway: bool = False
    stderr: bool = False
    masks: list[str] = []
    default_masks: bool = True
    timeout_seconds: Annotated[float, Meta(gt=0, le=1e6)] = 120.0
    runs: Annotated[int, Meta(ge=1, le=100)] | None = None
    tolerance: Tolerance = field(default_factory=Tolerance)
    recorded: Measures | None = None

    def __post_init__(self) -> None:
        for mask in self.masks:
            try:
                re.compile(mask)
            except re.error as error:
                raise ValueError(f"the mask {mask!r} is not a regular expression: {error}") from None

    @classmethod
    def of(cls, **fields: Any) -> Golden:
        try:
            return convert(fields, cls)
        except ValidationError as error:
            cause, _, place = str(error).partition(" - at `$.")
            raise InputError(f"{place.rstrip('`')}: {cause}" if place else cause) from None

    @property
    def streams(self) -> tuple[str, ...]:
        return ("stdout", "stderr") if self.stderr else ("stdout",)

    def unrecorded(self) -> Golden:
        return structs.replace(self, recorded=None)


class Folder:
    """Holds a folder for each golden. Commands run in the folder above it."""

    def __init__(self, path: str | Path) -> None:
        self.path = os.path.abspath(path)
        self.root = os.path.dirname(self.path)

    def names(self) -> list[str]:
        """Any folder counts, so that a golden that has lost its files fails and does not vanish."""
        if not os.path.isdir(self.path):
            return []
        return sorted(
            entry.name for entry in os.scandir(self.path) if entry.is_dir() and entry.name[0] != "."
        )

    def place(self, name: str) -> str:
        if not _NAME.fullmatch(name):
            raise InputError(
                f"a golden's name is up to 100 letters, digits, `_`, `-` and `.`, not {name!r:.80}"
            )
        return os.path.join(self.path, name)

    def read(self, name: str) -> Golden:
        return read_document(os.path.join(self.place(name), "golden.json"), Golden)

    def expected(self, name: str, stream: str) -> str:
        path = os.path.join(self.place(name), f"{stream}.txt")
        try:
            with open(path, "rb") as file:
                return as_text(file.read())
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None

    def save(self, name: str, golden: Golden, output: Mapping[str, str], answers: str) -> None:
        """Other files in the golden's folder, such as its inputs, are left alone."""
        place = Path(self.place(name))
        place.mkdir(parents=True, exist_ok=True)
        for earlier in place.glob(f"answers/{RECORDINGS}"):
            earlier.unlink()
        if os.path.isdir(answers):
            shutil.copytree(answers, place / "answers", dirs_exist_ok=True)
        (place / "stderr.txt").unlink(missing_ok=True)
        for stream, text in output.items():
            (place / f"{stream}.txt").write_bytes(text.encode())
        (place / "golden.json").write_bytes(json.format(json.encode(golden)) + b"\n")


def as_text(raw: bytes) -> str:
    """Line ends and byte-order marks are levelled, since git and Windows change them."""
    return raw.decode("utf-8-sig", "backslashreplace").replace("\r\n", "\n")
