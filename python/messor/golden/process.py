"""Runs commands within limits on time and output, and leaves none of their processes behind."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

from msgspec import Struct

from messor.errors import InputError
from messor.golden.files import as_text

MAX_OUTPUT_BYTES = 16 << 20
_WATCH_SECONDS = 0.05


class Finished(Struct):
    status: int
    output: dict[str, str]
    seconds: float
    overrun: str
    """The limit that it broke, if any."""


class _Running(Struct, eq=False):
    process: subprocess.Popen[bytes]
    files: tuple[IO[bytes], ...]
    started: float
    timeout: float
    overrun: str = ""

    def prints_too_much(self) -> bool:
        return any(os.fstat(file.fileno()).st_size > MAX_OUTPUT_BYTES for file in self.files)

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self.process.kill()
            else:
                os.killpg(self.process.pid, signal.SIGKILL)


class Processes:
    """One thread watches them all. Waiting with a timeout polls, which would blur a short command's latency."""

    def __init__(self) -> None:
        self._running: set[_Running] = set()
        self._lock, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def run(self, command: Sequence[str], folder: str, env: Mapping[str, str], timeout: float) -> Finished:
        # A pipe would stay open for as long as any process that the command left running.
        with tempfile.TemporaryFile(buffering=0) as out, tempfile.TemporaryFile(buffering=0) as err:
            started = time.perf_counter()
            try:
                process = subprocess.Popen(
                    command,
                    cwd=folder,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=err,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                raise InputError(f"cannot run {command[0]}: {getattr(error, 'strerror', error)}") from None
            running = _Running(process, (out, err), started, timeout)
            try:
                with self._lock:
                    self._running.add(running)
                seconds = 0 if self._closed.is_set() else _await_exit(process, started)
            finally:
                with self._lock:
                    self._running.discard(running)
                running.kill()
                status = process.wait()
            if running.prints_too_much():
                return Finished(status, {}, seconds, f"it printed more than {MAX_OUTPUT_BYTES >> 20} MiB")
            output = {"stdout": _read(out), "stderr": _read(err)}
            return Finished(status if status >= 0 else 128 - status, output, seconds, running.overrun)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            for running in self._running:
                running.kill()

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            with self._lock:
                for running in self._running:
                    if time.perf_counter() - running.started > running.timeout:
                        running.overrun = f"it was stopped at its time limit of {running.timeout:g} s"
                    if running.overrun or running.prints_too_much():
                        running.kill()


def _await_exit(process: subprocess.Popen[bytes], started: float) -> float:
    """Gives the seconds that it took, less those that Linux says a busy machine kept it from a core."""
    if sys.platform != "linux":
        process.wait()
        return time.perf_counter() - started
    # Its figures go when it is reaped, so it is left a zombie for now.
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    seconds = time.perf_counter() - started
    with suppress(OSError), open(f"/proc/{process.pid}/schedstat", "rb", buffering=0) as figures:
        seconds -= int(figures.read(100).split()[1]) / 1e9
    return max(seconds, 0)


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    return as_text(file.read())
