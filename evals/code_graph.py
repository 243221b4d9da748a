"""Checks the code graph against Universal Ctags: `python evals/code_graph.py ROOT...`.

For a sample of the functions and types that Ctags lists, it asks whether the symbol mode gives the
same file. Ctags knows no calls, so this says nothing about callers and callees.
"""

import json
import os
import random
import subprocess
import sys
from tempfile import TemporaryDirectory

import messor
from messor.display import table

SAMPLE = 300
LANGUAGES = "Python,JavaScript,TypeScript,Go,Rust,Java,C,C++"
KINDS = {"function", "func", "method", "class", "struct", "interface", "enum"}


def definitions(root: str) -> list[tuple[str, str]]:
    command = ["ctags", "--recurse", "--output-format=json", f"--languages={LANGUAGES}", "-f", "-"]
    listed = subprocess.run([*command, "--extras=-{anonymous}"], cwd=root, capture_output=True, check=True)
    tags = [tag for tag in map(json.loads, listed.stdout.splitlines()) if tag.get("kind") in KINDS]
    return sorted({(tag["path"], tag["name"]) for tag in tags if tag["name"].isidentifier()})


def check(root: str) -> list[object]:
    listed = definitions(root)
    sample = random.Random(0).sample(listed, min(SAMPLE, len(listed)))
    found = 0
    for path, name in sample:
        answer = messor.hydrate(name, root, 10**7, mode="symbol")
        found += f"\n{path}:" in answer.text
    return [root, answer.indexed, len(sample), f"{100 * found / len(sample):.1f}"]


if __name__ == "__main__":
    with TemporaryDirectory() as os.environ["MESSOR_HOME"]:
        print(table(["root", ">files", ">sampled", ">found %"], map(check, sys.argv[1:])))
