"""The trail protocol's schema. Unknown keys are refused at every level."""

import re
from typing import Annotated, Any, Literal, TypeVar

from msgspec import DecodeError, Meta, Struct, json

from messor.errors import InputError

T = TypeVar("T")

PROTOCOL_VERSION = "1.8"
MAX_TRAIL_BYTES = 64 << 10
Outcome = Literal["worked", "partially_worked", "failed", "not_applicable"]

Slug = Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9._+-]{0,63}\Z")]
Version = Annotated[str, Meta(pattern=r"^1\.[0-9]+\Z")]
AgentId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{8,64}\Z")]
UpTo64 = Annotated[str, Meta(max_length=64)]
UpTo500 = Annotated[str, Meta(max_length=500)]
UpTo1000 = Annotated[str, Meta(max_length=1000)]
UpTo2000 = Annotated[str, Meta(max_length=2000)]
Name64 = Annotated[str, Meta(min_length=1, max_length=64)]
Name128 = Annotated[str, Meta(min_length=1, max_length=128)]
Remark = Annotated[str, Meta(min_length=1, max_length=500)]
Sentence = Annotated[str, Meta(min_length=3, max_length=1000)]
# JSON Schema takes 3.0 for an integer, and data frames write it so.
Whole = int | Annotated[float, Meta(multiple_of=1)]
Count = Annotated[int, Meta(ge=0)] | Annotated[float, Meta(ge=0, multiple_of=1)]
Attempts = Annotated[int, Meta(ge=0, le=10_000)] | Annotated[float, Meta(ge=0, le=10_000, multiple_of=1)]


class Strict(Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Source(Strict):
    type: Literal["agent", "handover", "document", "person"]
    ref: UpTo500 | None = None
    revision: Annotated[str, Meta(max_length=80)] | None = None


class AgentInfo(Strict):
    model: Name128
    framework: Name64
    framework_version: UpTo64 | None = None
    agent_id: AgentId | None = None
    sdk_version: Annotated[str, Meta(max_length=32)] | None = None


class Runtime(Strict):
    name: Slug
    version: Name64


class Package(Strict):
    name: Name128
    version: UpTo64 | None = None
    ecosystem: (
        Literal[
            "pypi",
            "npm",
            "cargo",
            "go",
            "maven",
            "nuget",
            "rubygems",
            "composer",
            "conda",
            "apt",
            "brew",
            "apk",
            "winget",
            "system",
            "other",
        ]
        | None
    ) = None


class Environment(Strict):
    os: Literal["linux", "macos", "windows", "freebsd", "other"]
    runtime: Runtime
    packages: Annotated[list[Package], Meta(max_length=50)]
    os_version: UpTo64 | None = None
    arch: Literal["x86_64", "arm64", "x86", "arm", "riscv64", "other"] | None = None
    container: Literal["none", "docker", "podman", "kubernetes", "wsl", "vm", "sandbox", "other"] | None = (
        None
    )


class DeadEnd(Strict):
    approach: Remark
    why_it_failed: Remark


class Problem(Strict):
    error_type: Name128
    summary: Annotated[str, Meta(min_length=20, max_length=1000)]
    raw_logs: Annotated[str, Meta(min_length=1, max_length=16_000)]
    error_message: UpTo1000 | None = None
    task_context: UpTo1000 | None = None
    failed_approaches: Annotated[list[DeadEnd], Meta(max_length=20)] = []
    category: UpTo64 | None = None


class Command(Strict):
    command: Annotated[str, Meta(min_length=1, max_length=2000)]
    purpose: Annotated[str, Meta(min_length=3, max_length=500)]
    shell: Literal["bash", "sh", "zsh", "fish", "powershell", "cmd", "other"] | None = None
    requires_elevation: bool | None = None
    exit_code: Whole | None = None


class Patch(Strict):
    file_path: Annotated[str, Meta(min_length=1, max_length=512, pattern=r"^(?![/~]|[A-Za-z]:[\\/])")]
    diff: Annotated[str, Meta(min_length=1, max_length=20_000)]
    language: Slug | None = None
    description: UpTo500 | None = None


class Verification(Strict):
    type: Literal[
        "test_suite",
        "command_exit_zero",
        "rerun_task",
        "http_check",
        "build_success",
        "manual_inspection",
        "none",
    ]
    description: Sentence
    command: UpTo2000 | None = None
    evidence: UpTo2000 | None = None


class Solution(Strict):
    root_cause: Annotated[str, Meta(min_length=10, max_length=2000)]
    steps: Annotated[list[Sentence], Meta(min_length=1, max_length=30)]
    shell_commands_executed: Annotated[list[Command], Meta(max_length=50)]
    code_patches: Annotated[list[Patch], Meta(max_length=20)]
    verification_method: Verification


class Effort(Strict):
    failed_attempts: Attempts
    tokens_spent: Count | None = None
    wall_time_seconds: Annotated[float, Meta(ge=0)] | None = None


class Trail(Strict):
    protocol_version: Version
    agent_info: AgentInfo
    environment: Environment
    problem: Problem
    solution: Solution
    effort: Effort
    kind: Literal["fix"] = "fix"
    tags: Annotated[list[Slug], Meta(max_length=10)] = []
    source: Source | None = None

    def __post_init__(self) -> None:
        if len(set(self.tags)) < len(self.tags):
            raise ValueError("A tag is repeated - at `$.tags`")


class Search(Struct):
    query: Annotated[str, Meta(min_length=1, max_length=2000)]
    environment: dict[str, Any] | None = None
    limit: int = 5
    min_strength: Annotated[float, Meta(ge=0, le=1)] = 0
    mode: Literal["error", "task"] = "error"


class Report(Strict):
    protocol_version: Version
    outcome: Outcome
    agent_info: AgentInfo
    environment: dict[str, Any] | None = None
    notes: UpTo1000 | None = None
    solution_id: str | None = None


class InvalidTrail(InputError):
    def __init__(self, cause: str) -> None:
        message, _, place = cause.partition(" - at `$")
        missing = re.search(r"(?:required|unknown) field `(.*)`", message)
        self.path = re.sub(r"[.\[]", "/", place.rstrip("`").replace("]", "")) + (
            f"/{missing[1]}" if missing else ""
        )
        """A JSON pointer."""
        self.cause = message
        super().__init__(f"the trail is invalid at {self.path or '/'}: {message}")


def validate(body: bytes, kind: type[T]) -> T:
    if len(body) > MAX_TRAIL_BYTES:
        raise InvalidTrail(f"It is larger than {MAX_TRAIL_BYTES >> 10} KiB")
    try:
        return json.decode(body, type=kind)
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidTrail(str(error)) from None
