"""Reads JSON files into typed records, and says where a wrong one is wrong."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, TypeVar

from msgspec import DecodeError, json

from messor.errors import InputError

T = TypeVar("T")

MAX_CHARS = 256 << 20
"""Of a line, or of a file that is one value."""


def read_records(path: str, kind: type[T]) -> Iterator[T]:
    """Takes one record a line, or an array of them. Blank lines are skipped."""
    is_first = True
    with _opened(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_CHARS + 1), ""), 1):
            if line.isspace():
                continue
            if is_first and line.lstrip().startswith("["):
                text = "\n" * (number - 1) + line + file.read(MAX_CHARS + 1 - len(line))
                yield from _decoded(text, list[kind], path)  # type: ignore[valid-type]
                return
            is_first = False
            yield _decoded(line.removesuffix("\n"), kind, f"{path}, line {number}")


def read_document(path: str, kind: type[T]) -> T:
    with _opened(path) as file:
        document: T = _decoded(file.read(MAX_CHARS + 1), kind, path)
    return document


@contextmanager
def _opened(path: str) -> Iterator[IO[str]]:
    opener = gzip.open if path.lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeError:
        raise InputError(f"{path}: it is not UTF-8 text. Save it as that") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _decoded(text: str, kind: Any, place: str) -> Any:
    if len(text) > MAX_CHARS:
        raise InputError(f"{place}: it is over {MAX_CHARS:,} characters")
    if not text or text.isspace():
        raise InputError(f"{place}: it is empty")
    try:
        return json.decode(text, type=kind, strict=False)
    except RecursionError:
        raise InputError(f"{place}: it is nested too deeply") from None
    except DecodeError as error:
        cause = str(error)
    # An editor goes to a line, not to a byte.
    if "\n" in text and (byte := re.search(r" \(byte (\d+)\)$", cause)):
        number = text.encode().count(b"\n", 0, int(byte[1])) + 1
        place, cause = f"{place}, line {number}", cause[: byte.start()]
    raise InputError(f"{place}: {cause}")
