"""Stands in for an agent: it follows a trail if it finds one, and otherwise errs twice before it looks up the answer.

It opens the store that its MCP configuration names. Its "tokens" are 100 for each run of ci.sh.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import messor
from messor.bench.trails.breakage import load

task, runs = sys.stdin.read(), []
server = json.loads(Path(os.environ["BENCH_MCP_CONFIG"]).read_text())["mcpServers"].get("messor")
trails = server and messor.Trails(home=server["env"]["MESSOR_HOME"])


def attempt(*commands):
    for command in commands:
        subprocess.run(["bash", "-c", command], check=True)
    runs.append(subprocess.run(["./ci.sh"], capture_output=True, text=True))
    return runs[-1].stderr


log = attempt()
if found := trails and trails.search(log):
    attempt(*found[0].commands)
else:
    attempt("true")
    fix = load(sys.argv[1:])[sys.argv[1]].fix
    attempt(fix)
    if "publish" in task:
        trails.publish(log, "Run this.", commands=[fix])
print(json.dumps({"usage": {"input_tokens": 100 * len(runs), "output_tokens": 0}}))
