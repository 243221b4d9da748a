"""Compares `messor audit` with ccusage on copies of the same logs.

Usage: python evals/audit_totals.py LOGS, where LOGS has the folders claude-code, codex and gemini-cli,
and ccusage is on the PATH.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile

from messor.display import table

FOLDERS = {
    "claude": ("claude-code", ".claude/projects/sample"),
    "codex": ("codex", ".codex/sessions"),
    "gemini": ("gemini-cli", ".gemini/tmp/sample/chats"),
}
COUNTS = {
    "input_tokens": "inputTokens",
    "cache_write_tokens": "cacheCreationTokens",
    "cache_read_tokens": "cacheReadTokens",
    "output_tokens": "outputTokens",
}


def run(home, *command):
    return json.loads(
        subprocess.check_output(
            [*command, "--json"], env={"HOME": home, "PATH": os.environ["PATH"]}, cwd=home
        )
    )


def rows(logs):
    for agent, (source, target) in FOLDERS.items():
        with tempfile.TemporaryDirectory() as home:
            shutil.copytree(os.path.join(logs, source), os.path.join(home, target))
            ours = run(home, sys.executable, "-m", "messor", "audit")["total"]
            theirs = run(home, "ccusage", agent, "daily", "--offline")["totals"]
        yield agent, "messor", *(ours[name] for name in COUNTS), f"{ours['cost_usd']:.8f}"
        cost = theirs.get("totalCost", theirs.get("costUSD"))
        yield agent, "ccusage", *(theirs[name] for name in COUNTS.values()), f"{cost:.8f}"


if __name__ == "__main__":
    print(table(["logs", "read by", *(f">{name}" for name in COUNTS), ">dollars"], rows(sys.argv[1])))
