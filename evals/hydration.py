"""Recall, size and confidence of `messor.hydrate`: `python evals/hydration.py DATA WHEELS`.

WHEELS holds the wheel of each package and version in DATA/code. Weights and thresholds were fitted on
the rows whose id has a SHA-256 that starts with an even byte; the others are held out.
"""

import hashlib
import os
import sys
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import messor
from messor._core import count_tokens
from messor.display import table
from messor.records import read_records

OFF_TOPIC_PROMPTS = 500


@dataclass
class Outcome:
    is_held_out: bool
    rank: int | None
    is_shown: bool
    confident: bool
    tokens: int
    top_five_tokens: int


def is_held_out(name: str) -> bool:
    return hashlib.sha256(name.encode()).digest()[0] % 2 == 1


def unpack(wheels: Path, name: str, into: Path) -> Path:
    if not (into / name).exists():
        found = [wheel for wheel in wheels.glob("*.whl") if wheel.name.lower().startswith(f"{name}-")]
        if not found:
            sys.exit(f"{wheels} has no wheel of {name}")
        with zipfile.ZipFile(found[0]) as wheel:
            wheel.extractall(into / name)
    return into / name


def ask(issue: dict[str, Any], query: str, root: Path) -> Outcome:
    found, right = messor.hydrate(query, root), issue["gold_files"][0]
    return Outcome(
        is_held_out(issue["id"]),
        found.files.index(right) if right in found.files else None,
        # A heading starts its line, so a caller's signature from the right file does not count.
        f"\n{right}:" in found.text,
        found.confident,
        count_tokens(found.text),
        sum(count_tokens((root / file).read_text(errors="replace")) for file in found.files[:5]),
    )


def share(flags: Iterable[bool]) -> str:
    values = list(flags)
    return f"{100 * sum(values) / len(values):.1f}" if values else "-"


def summarise(outcomes: list[Outcome]) -> list[object]:
    tokens, whole = sum(one.tokens for one in outcomes), sum(one.top_five_tokens for one in outcomes)
    sure = [one for one in outcomes if one.confident]
    return [
        len(outcomes),
        "/".join(share(one.rank is not None and one.rank < k for one in outcomes) for k in (1, 5, 10)),
        share(one.is_shown for one in outcomes),
        tokens // len(outcomes),
        max(one.tokens for one in outcomes),
        f"{100 * (1 - tokens / whole):.1f}",
        len(sure),
        share(one.rank == 0 for one in sure),
        share(one.is_shown for one in sure),
    ]


def off_topic(data: Path) -> list[str]:
    """What an airline's simulated customers wrote, which no code answers."""
    runs = read_records(str(data / "traces/tau-airline.jsonl.gz"), dict[str, Any])
    said = {message["content"] for run in runs for message in run["messages"] if message["role"] == "user"}
    return sorted(filter(is_held_out, said), key=lambda text: hashlib.sha256(text.encode()).digest())


def main(data: Path, wheels: Path, scratch: Path) -> None:
    os.environ["MESSOR_HOME"] = str(scratch / "state")
    outcomes: dict[str, list[Outcome]] = {"report": [], "title": []}
    roots = set()
    for issue in read_records(str(data / "code/swebench-lite.jsonl.gz"), dict[str, Any]):
        roots.add(root := unpack(wheels, f"{issue['package']}-{issue['version']}", scratch))
        outcomes["report"].append(ask(issue, issue["query"], root))
        outcomes["title"].append(ask(issue, issue["query"].partition("\n")[0], root))
    rows = [
        [query, label, *summarise([one for one in found if one.is_held_out in halves])]
        for query, found in outcomes.items()
        for label, halves in [("all", (False, True)), ("tuned", (False,)), ("held out", (True,))]
    ]
    numbers = "n,recall@1/5/10,shown %,tokens,longest,% fewer,confident,of those: first %,shown %"
    print(table(["query", "rows", *(f">{heading}" for heading in numbers.split(","))], rows))
    prompts = off_topic(data)[:OFF_TOPIC_PROMPTS]
    false_alarms = sum(
        messor.hydrate(prompt, root).confident
        for at, root in enumerate(sorted(roots))
        for prompt in prompts[at :: len(roots)]
    )
    print(f"Confident on {false_alarms} of {len(prompts)} held-out off-topic prompts.")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(folder))
