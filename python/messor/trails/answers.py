"""The fields that Messor reads from a trail server's answers. A server may send more."""

from msgspec import Struct

from messor.trails.schema import Outcome


class _DeadEnd(Struct):
    approach: str
    why_it_failed: str


class _Problem(Struct):
    error_type: str
    failed_approaches: list[_DeadEnd] | None = None


class _Command(Struct):
    command: str


class _Patch(Struct):
    file_path: str
    diff: str


class _Verification(Struct):
    command: str | None = None


class _Solution(Struct):
    root_cause: str
    steps: list[str]
    shell_commands_executed: list[_Command]
    code_patches: list[_Patch]
    verification_method: _Verification


class _Trail(Struct):
    problem: _Problem
    solution: _Solution


class _Outcomes(Struct):
    worked: int
    failed: int


class _Caveat(Struct):
    outcome: Outcome
    note: str


class _Result(Struct):
    trail_id: str
    trail: _Trail
    strength: float
    outcomes: _Outcomes
    caveats: list[_Caveat] = []


class Search(Struct):
    results: list[_Result]


class Feed(Struct):
    items: list[_Result]
    next_cursor: str | None = None


class Status(Struct):
    trail_id: str
    status: str
    merged_into: str | None = None
    reasons: list[str] = []
    trail: _Trail | None = None


class Report(Struct):
    counted: bool
    strength: float
