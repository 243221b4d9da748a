"""Runs the service on granian, in this process."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

from granian.constants import Interfaces
from granian.server.embed.asyncio import Server

from messor.errors import InputError
from messor.service.app import App

T = TypeVar("T")

DRAIN_SECONDS = 30
_MAX_CONNECTIONS = 16_384


def run(main: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, on uvloop where there is one."""
    new_loop: Callable[[], asyncio.AbstractEventLoop] | None = (
        import_module("uvloop").new_event_loop if find_spec("uvloop") else None
    )
    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(main)


@asynccontextmanager
async def serving(app: App, host: str, port: int) -> AsyncIterator[str]:
    """Gives the service's URL once it answers. Port 0 takes a free one. On the way out, calls in flight may finish."""
    try:
        address, port = _free_address(host, port)
        server = Server(
            app,
            address=address,
            port=port,
            interface=Interfaces.RSGI,
            websockets=False,
            backlog=_MAX_CONNECTIONS,
            backpressure=_MAX_CONNECTIONS,
            log_enabled=False,
        )
        task = asyncio.create_task(server.serve())
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        while not await _answers(reachable, port):
            if task.done():
                task.result()
        try:
            yield f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{port}"
        finally:
            app.is_stopping = True
            with suppress(TimeoutError):
                async with asyncio.timeout(DRAIN_SECONDS):
                    while app.in_flight:
                        await asyncio.sleep(0.02)
            server.stop()  # type: ignore[no-untyped-call]
            await asyncio.wait([task], timeout=2)
    finally:
        await app.gateway.client.close()


def _free_address(host: str, port: int) -> tuple[str, int]:
    """granian shares a port that is in use without a word, so it is tried here first."""
    try:
        family, _, _, _, address = socket.getaddrinfo(
            "127.0.0.1" if host == "localhost" else host, port, type=socket.SOCK_STREAM
        )[0]
        with socket.create_server((str(address[0]), port), family=family) as probe:
            return probe.getsockname()[0], probe.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}:{port}: {error}") from None


async def _answers(host: str, port: int) -> bool:
    await asyncio.sleep(0.005)
    try:
        (await asyncio.open_connection(host, port))[1].close()
    except OSError:
        return False
    return True
