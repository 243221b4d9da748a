"""Runs the service on a thread of its own, which leaves the main one to signals."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from messor._core import HttpServer
from messor.errors import InputError
from messor.service.app import App

DRAIN_SECONDS = 30


@contextmanager
def serving(app: App, host: str, port: int) -> Iterator[str]:
    """Gives the service's URL. Port 0 takes a free one. On the way out, calls in flight may finish."""
    try:
        server = HttpServer("127.0.0.1" if host == "localhost" else host, port)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}:{port}: {error}") from None
    address, port = server.address
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    thread = Thread(target=server.run, args=(app.handle, DRAIN_SECONDS, app.kept), name="messor-service")
    thread.start()
    try:
        yield f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{port}"
    finally:
        server.stop()
        thread.join()
