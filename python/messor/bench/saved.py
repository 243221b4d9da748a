"""Benchmark runs, kept as JSON in the state folder."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import json

from messor.bench.result import Result, Section
from messor.errors import InputError
from messor.records import read_document


def file_name(result: Result, extension: str) -> str:
    """Names sort by time."""
    second = time.strftime("%Y%m%d-%H%M%S", time.gmtime(result.at))
    return f"{second}-{int(result.at % 1 * 1e6):06}-{result.kind}.{extension}"


def save(home: str, result: Result) -> None:
    Path(home).mkdir(mode=0o700, parents=True, exist_ok=True)
    Path(home, "bench").mkdir(mode=0o700, exist_ok=True)
    Path(home, "bench", file_name(result, "json")).write_bytes(json.encode(result))


def runs(home: str) -> Iterator[Result]:
    """Newest first. Files that cannot be read are skipped."""
    for path in sorted(Path(home, "bench").glob("*.json"), reverse=True):
        with suppress(InputError):
            yield read_document(str(path), Result)


def compare(home: str, result: Result, path: str | None) -> None:
    """Adds the change from the run in `path`, or else from the latest run of the same benchmark."""
    alike = (run for run in runs(home) if (run.kind, run.title) == (result.kind, result.title))
    earlier = read_document(path, Result) if path else next(alike, None)
    if earlier is None:
        result.notes.append("There is no earlier run of this benchmark to compare with. This one is saved.")
        return
    if earlier.kind != result.kind:
        raise InputError(f"{path} holds a run of kind {earlier.kind!r}, and this one is {result.kind!r}")
    shared = [name for name in result.headline if name in earlier.headline]
    change = {name: round(result.headline[name] - earlier.headline[name], 9) for name in shared}
    rows: list[list[str | int]] = [
        [name, f"{earlier.headline[name]:g}", f"{result.headline[name]:g}", f"{change[name]:+g}"]
        for name in shared
    ]
    result.details["change"] = change
    result.sections.append(
        Section(f"Change since {earlier.when}", ["figure", ">then", ">now", ">change"], rows)
    )
