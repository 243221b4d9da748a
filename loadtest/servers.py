"""The servers under test, each pinned to the first core, and a provider that answers at once."""

import asyncio
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx2
import psutil
import uvloop
from messor._core import HttpServer, Wire

from asv_bench.benchmarks import _loopback

SERVER_CORE, GENERATOR_CORE = ["taskset", "-c", "0"], ["taskset", "-c", "1"]
_LITELLM_CONFIG = """
model_list: [{{model_name: gpt-4o, litellm_params: {{model: openai/gpt-4o, api_base: "{}/v1", api_key: made-up}}}}]
general_settings: {{master_key: sk-made-up}}
"""


class Running(NamedTuple):
    url: str
    process: psutil.Process


@contextmanager
def running(
    command: list[str], ready: str, core: list[str] = SERVER_CORE, **environment: str
) -> Iterator[Running]:
    """Starts a command with a free port in place of PORT, and gives its URL once `ready` answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    url, quiet = f"http://127.0.0.1:{port}", subprocess.DEVNULL
    process = subprocess.Popen(
        [*core, *(port if word == "PORT" else word for word in command)],
        env=os.environ | environment,
        stdout=quiet,
        stderr=quiet,
    )
    try:
        while not _answers(url + ready):
            if process.poll() is not None:
                raise SystemExit(f"{command} ended with {process.returncode}")
        yield Running(url, psutil.Process(process.pid))
    finally:
        process.terminate()
        process.wait()


def provider() -> AbstractContextManager[Running]:
    return running([sys.executable, "-m", __name__, "provider", "PORT"], "/", GENERATOR_CORE)


def empty_handler() -> AbstractContextManager[Running]:
    return running([sys.executable, "-m", __name__, "empty", "PORT"], "/")


def messor(upstream: str) -> AbstractContextManager[Running]:
    urls = {f"MESSOR_{name}_URL": upstream for name in ("OPENAI", "ANTHROPIC", "GEMINI")}
    return running([sys.executable, "-m", "messor", "serve", "--port", "PORT"], "/readyz", **urls)


def litellm(command: str, upstream: str, folder: Path) -> AbstractContextManager[Running]:
    (folder / "litellm.yaml").write_text(_LITELLM_CONFIG.format(upstream))
    offline = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "LITELLM_LOG": "ERROR",
    }
    return running(
        [command, "--config", str(folder / "litellm.yaml"), "--host", "127.0.0.1", "--port", "PORT"],
        "/health/liveliness",
        **offline,
    )


def megabytes(process: psutil.Process) -> int:
    return sum(member.memory_info().rss for member in (process, *process.children(recursive=True))) >> 20


def _answers(url: str) -> bool:
    time.sleep(0.1)
    try:
        return httpx2.get(url, trust_env=False).is_success
    except httpx2.HTTPError:
        return False


async def _provide(port: int) -> None:
    """A body that says `slowly` gets its stream over three seconds."""
    whole, stream = (
        _loopback._response(b"application/json", _loopback._chat()),
        _loopback._response(b"text/event-stream", _loopback._chat_stream()),
    )

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
                body = await reader.readexactly(int(length[1]) if length else 0)
                answer = stream if re.search(rb'"stream": ?true', body) else whole
                for start in range(
                    0, len(answer), size := len(answer) // 6 if b"slowly" in body else len(answer)
                ):
                    writer.write(answer[start : start + size])
                    if size < len(answer):
                        await asyncio.sleep(0.5)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    await (await asyncio.start_server(serve, "127.0.0.1", port, backlog=4096)).serve_forever()


async def _answer_nothing(wire: Wire) -> None:
    if wire.head()[0] == "POST":
        await wire.read(1 << 20, 120)
    wire.respond(200, [("content-type", "application/json")], b"{}")


if __name__ == "__main__":
    if sys.argv[1] == "empty":
        HttpServer("127.0.0.1", int(sys.argv[2])).run(_answer_nothing, 0)
    else:
        uvloop.run(_provide(int(sys.argv[2])))
