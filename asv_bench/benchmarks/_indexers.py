"""Builds a peer's index from nothing, for each folder named on standard input: `_indexers.py PEER`.

It runs in the peer's own environment. Imports happen once, so they stay out of the timings.
"""

import io
import os
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace


def aider(root):
    from aider.io import InputOutput
    from aider.repomap import RepoMap

    files = [str(path) for path in Path(root).rglob("*") if path.suffix in (".py", ".js")]
    model = SimpleNamespace(token_count=lambda text: len(text) // 4)
    repo_map = RepoMap(2000, root, model, InputOutput(yes=True, pretty=False, fancy_input=False))
    text = repo_map.get_repo_map([], files)
    shutil.rmtree(Path(root, repo_map.TAGS_CACHE_DIR))
    return len(text)


def semble(root):
    """Its embedding model is replaced by one that takes no time, which favours semble."""
    import numpy as np
    from semble.index import index

    model = SimpleNamespace(dim=256, encode=lambda texts, **_: np.ones((len(texts), 256), np.float32))
    index.load_model = lambda path=None: (model, "none")
    return index.SembleIndex.from_path(root).stats.indexed_files


if __name__ == "__main__":
    # As semble's own command does; its library would use one core.
    os.environ.setdefault("SEMBLE_INDEX_WORKERS", "4")
    os.environ["SEMBLE_CACHE_LOCATION"] = os.path.abspath("semble-cache")
    for line in sys.stdin:
        with redirect_stdout(io.StringIO()):
            size = {"aider": aider, "semble": semble}[sys.argv[1]](line.rstrip("\n"))
        print(size, flush=True)
