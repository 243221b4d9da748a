"""Makes threads and processes inherit the run that starts them.

Context variables reach tasks but not threads, so a thread pool inside `with messor.run(...)` would
otherwise spend outside the budget without a word.
"""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.pool import Pool
from multiprocessing.process import BaseProcess
from typing import Any

from messor.runs.scope import CURRENT, OUTERMOST, Scope

_POOL_METHODS = ("apply_async", "_map_async", "imap", "imap_unordered")


@functools.cache
def install() -> None:
    threading.Thread.start = _carry_to_worker(threading.Thread.start)  # type: ignore[method-assign, assignment]
    BaseProcess.start = _carry_to_worker(BaseProcess.start)  # type: ignore[method-assign, assignment]
    methods: list[tuple[type, str]] = [(ThreadPoolExecutor, "submit"), (ProcessPoolExecutor, "submit")]
    for owner, name in methods + [(Pool, name) for name in _POOL_METHODS]:
        setattr(owner, name, _carry_argument(getattr(owner, name)))
    Pool.__init__ = _outside_any_run(Pool.__init__)  # type: ignore[method-assign]


def _call_in(scope: Scope, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    # A spawned process starts with nothing patched, and its own threads belong to the run too.
    install()
    token = CURRENT.set(scope)
    try:
        return function(*args, **kwargs)
    finally:
        CURRENT.reset(token)


def _run_worker(scope: Scope, worker: Any, own_run: Callable[[], None] | None) -> None:
    del worker.run
    _call_in(scope, own_run or worker.run)


def _outside_any_run(method: Callable[..., Any]) -> Callable[..., Any]:
    """A pool's workers outlive the run that happened to start them. Only its jobs belong to one."""
    return functools.wraps(method)(lambda *args, **kwargs: _call_in(OUTERMOST, method, *args, **kwargs))


def _carry_to_worker(start: Callable[[Any], None]) -> Callable[[Any], None]:
    @functools.wraps(start)
    def carrying(worker: Any) -> None:
        scope = CURRENT.get()
        if scope.visits:
            worker.run = functools.partial(_run_worker, scope, worker, vars(worker).get("run"))
        start(worker)

    return carrying


def _carry_argument(submit: Callable[..., Any]) -> Callable[..., Any]:
    submit_outside = _outside_any_run(submit)

    @functools.wraps(submit)
    def carrying(pool: Any, /, *args: Any, **kwargs: Any) -> Any:
        scope = CURRENT.get()
        if not scope.visits or not (args or "func" in kwargs):
            return submit(pool, *args, **kwargs)
        function, rest = (args[0], args[1:]) if args else (kwargs.pop("func"), ())
        return submit_outside(pool, functools.partial(_call_in, scope, function), *rest, **kwargs)

    return carrying
