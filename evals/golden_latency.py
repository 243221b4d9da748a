"""How often a golden's latency check fails an unchanged command, and how often it catches a doubled one."""

import argparse
import os
import tempfile
from pathlib import Path

from messor.golden.files import Folder, Golden
from messor.golden.suite import Suite

# Each does twice the work when the file `scale` holds 2.
COMMANDS = {
    "waiting": 'read n < scale; sleep "0.0$((n * 4))"; echo done',
    "computing": "read n < scale; i=0; while [ $i -lt $((n * 15000)) ]; do i=$((i + 1)); done; echo done",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, default=20)
    parser.add_argument("--checks", type=int, default=10, help="unchanged checks of each recording")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root, Suite(Folder(Path(root, "goldens"))) as suite:

        def fails(name: str, scale: int) -> bool:
            Path(root, "scale").write_text(f"{scale}\n")
            return bool(suite.check([name], jobs=1)[0].failures)

        for name, script in COMMANDS.items():
            alarms = caught = 0
            for _ in range(options.recordings):
                Path(root, "scale").write_text("1\n")
                suite.record(name, Golden(["sh", "-c", script]))
                alarms += sum(fails(name, 1) for _ in range(options.checks))
                caught += fails(name, 2)
            print(
                f"{name}: {alarms} false alarms in {options.recordings * options.checks} checks; "
                f"caught {caught} of {options.recordings} doublings; load {os.getloadavg()[0]:.1f}"
            )


if __name__ == "__main__":
    main()
