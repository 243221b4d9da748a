"""Answers kept as files beside a golden. They never expire, and do not depend on a key or a host."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Mapping
from json import dumps
from pathlib import Path
from typing import Any, Literal, NoReturn

from msgspec import DecodeError, Struct, json

from messor.errors import InputError
from messor.records import read_document, read_records

RECORDINGS = f"{'[0-9a-f]' * 16}-[0-9]*.json"
"""Matches the names of their files."""
VARIABLE = "MESSOR_GOLDEN"
_SECRET_NAME = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
# Shorter values are stand-ins such as "not-needed", which may well be words of a prompt.
_SHORTEST_SECRET = 16

Mode = Literal["live", "record", "replay"]


class Recording(Struct):
    endpoint: str
    model: str
    cost_usd: float | None
    tokens: int
    request: Any
    """Only for the reader: a recording is found by its file's name."""
    content_type: str
    answer: dict[str, Any] | list[str]
    """A JSON object, or else the lines of the text."""

    def body(self) -> bytes:
        return "\n".join(self.answer).encode() if isinstance(self.answer, list) else json.encode(self.answer)


class Use(Struct):
    """What one call cost or would have cost, or why it got no answer."""

    cost_usd: float | None = 0
    tokens: int = 0
    fault: str = ""


class Take(Struct):
    """One execution of a golden's command, as all of its processes share it."""

    mode: Mode
    answers: str
    scratch: str
    """A folder that the first call makes."""

    @classmethod
    def from_environment(cls) -> Take | None:
        try:
            return json.decode(text, type=cls) if (text := os.environ.get(VARIABLE)) else None
        except DecodeError as error:
            raise InputError(f"{VARIABLE} is not as `messor golden` sets it: {error}") from None

    def variables(self) -> dict[str, str]:
        return {VARIABLE: json.encode(self).decode()}

    def claim(self, digest: str) -> str:
        """Names the recording for a request: the n-th like it, in any process, gets the n-th answer."""
        os.makedirs(self.scratch, exist_ok=True)
        names = (f"{digest}-{repeat}.json" for repeat in itertools.count(1))
        return next(name for name in names if _create(Path(self.scratch, name)))

    def release(self, name: str) -> None:
        Path(self.scratch, name).unlink(missing_ok=True)

    def get(self, name: str) -> Recording | None:
        path = os.path.join(self.answers, name)
        try:
            return read_document(path, Recording) if os.path.exists(path) else None
        except InputError as error:
            self.refuse(str(error))

    def put(self, name: str, recording: Recording) -> None:
        os.makedirs(self.answers, exist_ok=True)
        Path(self.answers, name).write_bytes(json.format(json.encode(recording)) + b"\n")

    def note(self, use: Use) -> None:
        self._append("uses.jsonl", use)

    def uses(self) -> list[Use]:
        path = os.path.join(self.scratch, "uses.jsonl")
        return list(read_records(path, Use)) if os.path.exists(path) else []

    def note_secret(self, secret: str) -> None:
        """The program may have loaded it from a file, and the runner must hide it in the output."""
        self._append("secrets.jsonl", os.fsencode(secret))

    def take_secrets(self) -> list[str]:
        """Leaves no copy behind."""
        path = os.path.join(self.scratch, "secrets.jsonl")
        secrets = (
            [os.fsdecode(secret) for secret in read_records(path, bytes)] if os.path.exists(path) else []
        )
        Path(path).unlink(missing_ok=True)
        return secrets

    def _append(self, name: str, record: object) -> None:
        os.makedirs(self.scratch, exist_ok=True)
        with open(os.path.join(self.scratch, name), "ab", buffering=0) as log:
            log.write(json.encode(record) + b"\n")

    def refuse(self, cause: str) -> NoReturn:
        """The fault is noted too, so that the golden fails even if the program catches the error."""
        self.note(Use(fault=cause))
        raise InputError(f"{cause}, and a golden that replays never calls a provider")


def _create(path: Path) -> bool:
    """True for the one process that makes the file."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def secrets_in(environment: Mapping[str, str], more: Iterable[str] = ()) -> list[str]:
    """Each in every spelling, the longest first."""
    values = {value for name, value in environment.items() if _SECRET_NAME.search(name)}.union(more)
    values |= {value.strip().replace("\r\n", "\n") for value in values}
    found = {value for value in values if len(value) >= _SHORTEST_SECRET}
    # A program prints one inside JSON or a repr, and a tool call's arguments are JSON inside JSON.
    for _depth in range(2):
        found |= {
            quoted[1:-1]
            for value in found
            for quoted in (dumps(value), dumps(value, ensure_ascii=False), repr(value))
        }
    return sorted(found, key=lambda value: (-len(value), value))


def without(secrets: Iterable[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, "<secret>")
    return text


def data_without(secrets: list[str], data: Any) -> Any:
    """For decoded JSON, in which no choice of escapes can hide a secret."""
    if isinstance(data, dict):
        return {without(secrets, key): data_without(secrets, value) for key, value in data.items()}
    if isinstance(data, list):
        return [data_without(secrets, value) for value in data]
    return without(secrets, data) if isinstance(data, str) else data
