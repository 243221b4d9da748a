"""Simulated Claude Code logs, shaped like real ones: about 13 kB and three lines of usage a response."""

import json
import random
import sysconfig
from datetime import UTC, datetime
from pathlib import Path

_MODELS = ("claude-opus-4-5-20251101", "claude-sonnet-4-5-20250929", "claude-haiku-4-5-20251001")


def write_logs(folder, total_bytes):
    """Tool results are pieces of the standard library, so they have the escapes that code has."""
    code = "".join(
        path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    )
    chance = random.Random(0)
    while total_bytes > 0:
        project, session = f"project-{chance.randrange(12)}", f"{chance.getrandbits(128):032x}"
        path = Path(folder, "projects", project, f"{session}.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        shared = {
            "isSidechain": False,
            "cwd": f"/{project}",
            "sessionId": session,
            "version": "2.1.34",
            "gitBranch": "main",
        }
        with path.open("w") as file:
            for at, record in _session(chance, code):
                stamp = f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%S}.000Z"
                ids = {name: f"{chance.getrandbits(128):032x}" for name in ("parentUuid", "uuid")}
                total_bytes -= file.write(
                    json.dumps(ids | shared | record | {"timestamp": stamp}, separators=(",", ":")) + "\n"
                )


def _session(chance, code):
    def text(median):
        start = chance.randrange(len(code))
        return code[start : start + min(int(median * chance.lognormvariate(0, 1.2)), 60_000)]

    at, model = 1.77e9 + chance.uniform(0, 30 * 86_400), chance.choice(_MODELS)
    cached, fresh, steps = 0, 15_000, []
    for _ in range(int(chance.lognormvariate(4, 0.9)) + 1):
        at += (pause := chance.lognormvariate(2.5, 1.6))
        if pause > 300 or cached > 160_000:
            cached, fresh = 0, 20_000 if cached > 160_000 else cached + fresh
        id, kind = f"{chance.getrandbits(96):024x}", chance.random()
        if kind < 0.08 and steps:
            steps.append(chance.choice(steps))
        elif kind < 0.13:
            error = (
                f"Exit code 1\n{text(600)}\nModuleNotFoundError: No module named 'm{chance.randrange(40)}'"
            )
            steps.append(("Bash", {"command": "pytest"}, error))
        elif kind < 0.55:
            steps.append(("Bash", {"command": "pytest" if kind < 0.25 else text(60)}, text(900)))
        else:
            steps.append(("Read", {"file_path": f"/src/{id[:6]}.py"}, text(3000)))
        tool, arguments, output = steps[-1]
        usage = {
            "input_tokens": chance.randrange(1, 12),
            "cache_creation_input_tokens": fresh,
            "cache_read_input_tokens": cached,
            "cache_creation": {"ephemeral_5m_input_tokens": fresh, "ephemeral_1h_input_tokens": 0},
            "output_tokens": chance.randrange(30, 900),
            "service_tier": "standard",
        }
        for block in (
            {"type": "thinking", "thinking": text(300), "signature": id * 12},
            {"type": "text", "text": text(100)},
            {"type": "tool_use", "id": f"toolu_{id}", "name": tool, "input": arguments},
        ):
            message = {
                "model": model,
                "id": f"msg_{id}",
                "role": "assistant",
                "content": [block],
                "usage": usage,
            }
            yield at, {"message": message, "requestId": f"req_{id}", "type": "assistant"}
        result = {
            "type": "tool_result",
            "tool_use_id": f"toolu_{id}",
            "content": output,
            "is_error": output.startswith("Exit code"),
        }
        yield (
            at,
            {
                "type": "user",
                "message": {"role": "user", "content": [result]},
                "toolUseResult": {"stdout": output},
            },
        )
        cached, fresh = cached + fresh, len(output) // 4 + usage["output_tokens"]
