"""Rewrites the trails that Messor ships, each from a breakage that was provoked, fixed and checked.

Usage: python evals/ship_trails.py [BREAKAGE ...]
"""

import json
import sys
import uuid
from pathlib import Path

from messor import _core
from messor.bench.trails.breakage import Breakage, load
from messor.bench.trails.workshop import throwaway, toolchain, workshop
from messor.trails.compose import Json, compose, prepare
from messor.trails.local import SHIPPED


def verified_line(name: str, breakage: Breakage, cache: Path) -> Json:
    versions, advice = toolchain(breakage, cache), breakage.trail
    with workshop(breakage, cache, 0) as place, place.provoked() as log:
        if fault := place.mend():
            sys.exit(f"{name}: {fault}")
    error = _core.find_error(log, False)
    assert error, f"{name}: its log shows no error"
    # The rest of a log is full of this machine's paths.
    trail = compose(
        error["text"].replace(_core.redact(str(place.project)), "/app"),
        advice.steps,
        commands=advice.commands,
        root_cause=advice.cause,
    )
    trail["tags"] = [name, "any-subject"] if advice.any_subject else [name]
    trail["solution"]["verification_method"] = {
        "type": "rerun_task",
        "description": "Run the command that failed again.",
        "evidence": f"The check of `messor bench trails {name}` passed after the fix, with {versions}.",
    }
    assert not prepare(trail).redactions, name
    # A store keeps what it has under an id, so other advice needs another id.
    content = json.dumps([name, repr(advice), error["fingerprint"]])
    return {"trail_id": str(uuid.uuid5(uuid.NAMESPACE_OID, content)), "trail": trail}


def main(names: list[str]) -> None:
    path = Path(SHIPPED)
    lines = {line["trail"]["tags"][0]: line for line in map(json.loads, path.read_text().splitlines())}
    with throwaway() as cache:
        for name, breakage in load(names).items():
            lines[name] = verified_line(name, breakage, cache)
            print(name, "passed", flush=True)
    path.write_text("".join(json.dumps(lines[name]) + "\n" for name in load() if name in lines))


if __name__ == "__main__":
    main(sys.argv[1:])
