"""`messor audit` on 1 GB of simulated logs, beside ccusage if it is on the PATH."""

import os
import shutil
from functools import partial

from ._agent_logs import write_logs
from ._harness import Case, Suite
from .commands import MESSOR, command


def audit(*, is_first):
    # The harness puts the environment back. Neither program may find the user's own logs.
    for name in [name for name in os.environ if name.startswith(("CLAUDE", "CODEX", "GEMINI", "XDG_"))]:
        del os.environ[name]
    os.environ["HOME"] = os.getcwd()
    write_logs(".claude", 10**9)

    def messor(number):
        if is_first:
            shutil.rmtree(os.path.join(os.environ["MESSOR_HOME"], "audit"), ignore_errors=True)
        command(MESSOR, "audit")(number)

    has_peer = is_first and shutil.which("ccusage")
    yield {"messor": messor} | (
        {"ccusage": command("ccusage", "claude", "daily", "--offline")} if has_peer else {}
    )


class Audit(Suite):
    cases = (
        Case("`messor audit`, 1 GB of logs", partial(audit, is_first=True), 5, most_ratio=0.5),
        Case("`messor audit`, the same logs again", partial(audit, is_first=False), 9, most_seconds=0.3),
    )
