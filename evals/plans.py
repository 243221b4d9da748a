"""Planning calls that `messor.Plans` avoids over streams of requests, with the gold tool as the plan.

Usage: python evals/plans.py DATA/tools/bfcl-live [SPLIT ...]

Each stream is one shuffle of a split. A miss stores the gold tool, and a hit is right if it gives one.
"""

import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import messor
from messor.records import read_records

STREAMS = 10


def stream(plans: messor.Plans, queries: list[dict[str, Any]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for query in queries:
        if hit := plans.get(query["query"]):
            counts.update(hits=1, exact=hit.exact, right=hit.plan in query["gold"])
        else:
            plans.put(query["query"], query["gold"][0])
    return counts


def main(folder: Path, splits: list[str]) -> None:
    queries = list(read_records(str(folder / "queries.jsonl.gz"), dict))
    for split in splits:
        rows = [query for query in queries if split in ("all", query["split"])]
        total = STREAMS * len(rows)
        for related in (False, True):
            counts: Counter[str] = Counter()
            for seed in range(STREAMS):
                plans = messor.Plans(f"{split}-{related}-{seed}", related=related)
                counts += stream(plans, random.Random(seed).sample(rows, len(rows)))
            print(
                f"{split}, {len(rows):,} requests, related={related}: avoided {counts['hits'] / total:.1%} "
                f"(exactly {counts['exact'] / total:.1%}), right in {counts['right']} of {counts['hits']} hits "
                f"({counts['right'] / max(counts['hits'], 1):.1%})"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["MESSOR_HOME"] = home
        main(Path(sys.argv[1]), sys.argv[2:] or ["train", "test", "all"])
