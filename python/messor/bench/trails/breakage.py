"""What a breakage is made of. Each is a TOML file of bash scripts in `breakages/`."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, toml

from messor.errors import InputError

FOLDER = Path(__file__).parent / "breakages"


class Advice(Struct, forbid_unknown_fields=True):
    """The words of the trail that Messor ships."""

    cause: str
    steps: list[str]
    commands: list[str] = []
    any_subject: bool = False


class Breakage(Struct, forbid_unknown_fields=True):
    goal: str
    command: str
    """What `ci.sh` runs. It fails until the breakage is fixed."""
    versions: str
    """Runs once. It fetches and names the toolchain, or fails with what is missing."""
    setup: str
    check: str
    """Runs after `ci.sh` has passed, and catches a fix that only silences it. The agent is not shown it."""
    fix: str
    trail: Advice
    service: str | None = None
    """A server that runs for as long as a trial."""
    ready: str = "true"


def load(names: Sequence[str] = ()) -> dict[str, Breakage]:
    """The named breakages, or all."""
    paths = {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}
    if unknown := set(names) - paths.keys():
        raise InputError(f"there is no breakage {min(unknown)!r}; there are {', '.join(paths)}")
    return {name: toml.decode(paths[name].read_bytes(), type=Breakage) for name in names or paths}
