"""What a call's store work costs on a Valkey server on this machine, beside the local store."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from functools import partial

from messor import state

from ._harness import Case, Suite

_CALL = (0.0, "run", (), "", "", "api", "model")
_NEED = (1000, 10, 1000, 1, 1, 100, True, (0, 0))


@contextmanager
def _server(fsync):
    program = shutil.which("valkey-server") or shutil.which("redis-server")
    if not program:
        raise NotImplementedError("install valkey-server or redis-server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--bind 127.0.0.1 --port {port} --appendonly yes --appendfsync {fsync}".split()
    with subprocess.Popen([program, *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("Ready to accept" in line for line in process.stdout)
            yield f"valkey://127.0.0.1:{port}"
        finally:
            process.kill()


def budgeted_call(store):
    def reserve_and_settle(_):
        hold = store.budgets.reserve(_CALL, [("run:run", 10**15, None)], _NEED, True)[1]
        store.budgets.settle(hold, bytes(150), (1000, 10, 0), 0.0)

    return reserve_and_settle


def cache_hit(store):
    entries = store.entries("cache", 10**6, 10)
    entries.put(bytes(16), bytes(1000), 0, 60)
    return lambda _: entries.get(bytes(16), 1)


def on_both(work, fsync):
    home = os.environ["MESSOR_HOME"]
    with _server(fsync) as url:
        yield {"messor": work(state.Store(home, url)), "local store": work(state.Store(home))}


class SharedStore(Suite):
    cases = (
        Case("Valkey: reserve and settle, fsync always", partial(on_both, budgeted_call, "always")),
        Case("Valkey: reserve and settle, fsync each second", partial(on_both, budgeted_call, "everysec")),
        Case("Valkey: read a 1 KB answer", partial(on_both, cache_hit, "always")),
    )
