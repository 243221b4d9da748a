"""Reads files that hold one JSON record a line."""

import gzip
import zlib
from collections.abc import Iterator
from typing import TypeVar

from msgspec import DecodeError, json

from messor.errors import InputError

T = TypeVar("T")

MAX_LINE_CHARS = 256 << 20


def read_records(path: str, kind: type[T]) -> Iterator[T]:
    """Blank lines are skipped, and a name that ends in `.gz` is unpacked."""
    decode, number = json.Decoder(kind, strict=False).decode, 0
    opener = gzip.open if path.lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS), ""), 1):  # noqa: B007
                if line.strip():
                    yield decode(line)
    except (DecodeError, RecursionError) as error:
        raise InputError(f"{path}, line {number}: {error}") from None
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def read_document(path: str, kind: type[T]) -> T:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return json.decode(file.read(), type=kind, strict=False)
    except (DecodeError, RecursionError, OSError, UnicodeError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
