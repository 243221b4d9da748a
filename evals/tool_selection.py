"""Measures `ToolIndex` and `ToolSession` on labelled queries, before and after learning from `train`.

Each folder under DATA holds `tools.json` and `queries.jsonl.gz`, whose rows have `query`, `gold` and `split`.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from statistics import mean, median

from messor import ToolIndex, ToolSession
from messor.display import table
from messor.records import read_records

HEADINGS = ["Set", "Learned", ">@1", ">@5", ">@10", ">Abstains", ">Routed", ">Routed right", ">Median µs"]


def scores(index: ToolIndex, queries: list[dict]) -> list[str]:
    """An abstention counts as a miss."""
    found, seconds, routed = [], [], []
    for row in queries:
        started = time.perf_counter()
        found.append(index.select(row["query"], k=10))
        seconds.append(time.perf_counter() - started)
        if tool := ToolSession(index).route(row["query"]).tool:
            routed.append(tool in row["gold"])
    recalls = [
        mean(
            mean(gold in names[:k] for gold in row["gold"]) for row, names in zip(queries, found, strict=True)
        )
        for k in (1, 5, 10)
    ]
    shares = [*recalls, mean(not names for names in found), len(routed) / len(queries), mean(routed or [0])]
    return [*(f"{share:.1%}" for share in shares), f"{median(seconds) * 1e6:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--embeddings", nargs="?", const=True, default=False, metavar="MODEL")
    options, lines = parser.parse_args(), []
    for registry in sorted(options.data.glob("*/tools.json")):
        rows = list(read_records(str(registry.with_name("queries.jsonl.gz")), dict))
        train, test = ([row for row in rows if row["split"] == split] for split in ("train", "test"))
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            index = ToolIndex(json.loads(registry.read_bytes()), embeddings=options.embeddings, home=home)
            lines.append([registry.parent.name, "no", *scores(index, test)])
            for row in train:
                index.observe(row["query"], row["gold"][0])
            lines.append([registry.parent.name, "yes", *scores(index, test)])
    if not lines:
        parser.error(f"no folder in {options.data} holds a tools.json")
    print(table(HEADINGS, lines))


if __name__ == "__main__":
    main()
