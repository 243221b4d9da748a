"""Hits and false hits of `cache="similar"` on pairs of requests.

Usage: python evals/similar.py DATA/pairs

Pairs are split by a hash of their first text. The rules were written against the tuning half only.
"""

import hashlib
import json
import sys
from pathlib import Path

from messor._core import Request
from messor.records import read_records


def key(text: str) -> bytes:
    request = Request(json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode())
    return request.rewording_key(bytes(16)) or request.key(bytes(16), 0)


def main(folder: Path) -> None:
    for path in sorted(folder.glob("*.jsonl.gz")):
        pairs = list(read_records(str(path), dict))
        for parity, half in enumerate(("tuning", "held out")):
            rows = [pair for pair in pairs if hashlib.sha256(pair["a"].encode()).digest()[0] % 2 == parity]
            cells = []
            for label, same in (("hits", True), ("false hits", False)):
                hits = [key(pair["a"]) == key(pair["b"]) for pair in rows if pair["same"] == same]
                cells.append(f"{label} {sum(hits)}/{len(hits)} ({sum(hits) / len(hits):.1%})")
            print(f"{path.name.partition('.')[0]:10} {half:9}", ", ".join(cells))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
