"""How well errors are found, told apart and matched with trails, on real build logs.

Usage: python evals/trails.py DATA/errors

With `myrmo` installed, this also compares the protocol's key with that package's.
"""

import os
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from hashlib import sha256
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from typing import Any

import messor
from messor import _core
from messor.records import read_records

Row = dict[str, Any]


def read(path: Path) -> list[Row]:
    return list(read_records(str(path), Row))


def halves(rows: list[Row], field: str) -> dict[str, list[Row]]:
    """By the hash's last byte, since its first chose the groups that are in the file."""
    held_out = [row for row in rows if sha256(row[field].encode()).digest()[-1] % 2]
    return {"held-out half": held_out, "all": rows}


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / max(whole, 1):.2%})"


def fingerprints(rows: list[Row]) -> None:
    keyed = [(row, messor.fingerprint("\n".join(row["log"]))) for row in rows]
    groups, collisions = defaultdict(list), []
    for (one, key), (other, other_key) in combinations(keyed, 2):
        if one["group"] == other["group"] and one["project"] != other["project"]:
            groups[one["group"]].append(key == other_key)
        elif one["cause"] != other["cause"]:
            collisions.append(key == other_key)
    mean = statistics.mean(map(statistics.mean, groups.values()))
    print(f"  one group in different projects shares a fingerprint: {mean:.1%}, mean of {len(groups)} groups")
    print(f"  different causes share one: {share(sum(collisions), len(collisions))}")


def fits(stored: Row, query: Row) -> bool:
    """An unspecific cause is a fit only within its group."""
    same_group = stored["group"] == query["group"]
    return stored["cause"] == query["cause"] and (same_group or not query["cause"].startswith("unspecific"))


def searches(rows: list[Row]) -> None:
    """Each project searches a store that holds a trail for every row of the other projects."""
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as home:
        trails = messor.Trails(home=home)

        def publish(row: Row) -> str:
            return trails.publish("\n".join(row["log"]), f"Apply the fix of {row['id']}").id

        stored = {publish(row): row for row in rows}
        for project in sorted({row["project"] for row in rows}):
            own = [trail_id for trail_id, row in stored.items() if row["project"] == project]
            for trail_id in own:
                trails.withdraw(trail_id)
            queries = [stored.pop(trail_id) for trail_id in own]
            for query in queries:
                found = trails.search("\n".join(query["log"]))
                # A trail that is not from the data is a shipped one, and only that for class files can fit.
                right = [
                    fits(stored[trail.id], query)
                    if trail.id in stored
                    else query["cause"] == "class-file-too-new" and "class file" in trail.error
                    for trail in found
                ]
                can_hit = any(fits(row, query) for row in stored.values())
                counts.update(wrong=not all(right), can_hit=can_hit, hit=can_hit and right[:1] == [True])
            stored |= {publish(row): row for row in queries}
    print(f"  queries that get any trail of another cause: {share(counts['wrong'], len(rows))}")
    print(f"  queries with a fitting trail that get one first: {share(counts['hit'], counts['can_hit'])}")


def chosen_lines(rows: list[Row]) -> None:
    found = [_core.find_error("\n".join(row["fail_log"]), False) for row in rows]
    for marks in ("marks", "marks2"):
        inside = sum(
            any(first <= error["line_index"] + 1 <= last for first, last in row[marks]["error"])
            for row, error in zip(rows, found, strict=True)
            if error
        )
        print(f"  the chosen line is in a range of `{marks}`: {share(inside, len(rows))}")
    quiet = [_core.find_error("\n".join(row["pass_log"]), False) is None for row in rows if row["pass_log"]]
    print(f"  passing logs in which no error is found: {share(sum(quiet), len(quiet))}")


def protocol_keys(lines: list[str]) -> None:
    if not find_spec("myrmo"):
        print("fp2: skipped, since myrmo is not installed")
        return
    from myrmo import fingerprint2

    keys, seconds = [], []
    for key in (_core.protocol_key, fingerprint2):
        started = time.process_time()
        keys.append(list(map(key, lines)))
        seconds.append(time.process_time() - started)
    equal = sum(ours == theirs for ours, theirs in zip(*keys, strict=True))
    print(f"fp2 equals myrmo's: {share(equal, len(lines))}, {seconds[1] / seconds[0]:.1f} times as fast")


def main(folder: Path) -> None:
    bump, cidiff = read(folder / "bump.jsonl.gz"), read(folder / "cidiff.jsonl.gz")
    for name, rows in halves(bump, "group").items():
        print(f"bump, {name}: {len(rows)} logs")
        fingerprints(rows)
        searches(rows)
    for name, rows in halves(cidiff, "id").items():
        print(f"cidiff, {name}: {len(rows)} logs")
        chosen_lines(rows)
    protocol_keys(
        [line for row in bump for line in [*row["log"], row["error_line"]]]
        + [line for row in cidiff for line in row["fail_log"] + (row["pass_log"] or [])]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(MESSOR_HOME=scratch, MESSOR_TRAILS_URL="")
        # Left to itself, myrmo's client talks to a public host and writes in the home folder.
        os.environ.update(
            MYRMO_URL="http://127.0.0.1:9", MYRMO_CONFIG=f"{scratch}/myrmo", MYRMO_PUBLISH="off"
        )
        os.environ["NO_PROXY"] = "127.0.0.1"
        main(Path(sys.argv[1]))
