"""The export format: one trail a line, with its id and its record."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from msgspec import Meta, Raw, Struct, json, to_builtins

from messor import _core
from messor.records import read_records
from messor.trails.schema import Outcome, Trail, validate

_EXPORTED = ("trail_id", "created_at", "last_success_at", "outcomes", "caveats", "amends", "trail")
Count = Annotated[int, Meta(ge=0, le=10**9)]


class _Outcomes(Struct, frozen=True):
    worked: Count = 0
    partially_worked: Count = 0
    failed: Count = 0
    not_applicable: Count = 0


class _Caveat(Struct):
    outcome: Outcome
    note: str
    environment: str = ""
    at: str = ""
    risk: str | None = None


class _Line(Struct):
    trail: Raw
    trail_id: UUID | None = None
    created_at: datetime | None = None
    last_success_at: datetime | None = None
    outcomes: _Outcomes = _Outcomes()
    caveats: list[_Caveat] = []
    amends: UUID | None = None

    def __post_init__(self) -> None:
        self.trail = Raw(json.encode(validate(bytes(self.trail), Trail)))


def export_line(item: Mapping[str, Any]) -> bytes:
    return json.encode({name: item[name] for name in _EXPORTED if item.get(name)}) + b"\n"


def read_export(path: str) -> list[tuple[_core.PreparedTrail, dict[str, object]]]:
    """Checks every line before any is used."""
    return [
        (_core.PreparedTrail(bytes(line.trail)), _publication(line)) for line in read_records(path, _Line)
    ]


def _publication(line: _Line) -> dict[str, object]:
    times = {
        name: moment.timestamp()
        for name in ("created_at", "last_success_at")
        if (moment := getattr(line, name))
    }
    return times | {
        name: to_builtins(getattr(line, name)) for name in ("trail_id", "outcomes", "caveats", "amends")
    }
