"""Wraps a planning function, so that a stored plan takes the place of a call."""

import functools
import hashlib
import inspect
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import CellType
from typing import Any

from msgspec import json

from messor.errors import InputError

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def cached(
    reuse: Callable[[str, str], Any],
    keep: Callable[[str, str, Any], None],
    ignore: Iterable[str],
    planner: Callable[..., Any],
) -> Callable[..., Any]:
    """`reuse` and `keep` take a task and its context. A plan of None is no plan."""
    read = _argument_reader(planner, {ignore} if isinstance(ignore, str) else set(ignore))

    def kept(task: str, context: str, plan: Any) -> Any:
        if plan is not None:
            keep(task, context, plan)
        return plan

    def call(*arguments: Any, **options: Any) -> Any:
        key = read(*arguments, **options)
        plan = reuse(*key)
        return kept(*key, planner(*arguments, **options)) if plan is None else plan

    async def call_async(*arguments: Any, **options: Any) -> Any:
        key = read(*arguments, **options)
        plan = reuse(*key)
        return kept(*key, await planner(*arguments, **options)) if plan is None else plan

    return functools.wraps(planner)(call_async if inspect.iscoroutinefunction(planner) else call)


def _argument_reader(planner: Callable[..., Any], ignored: set[str]) -> Callable[..., tuple[str, str]]:
    """Gives a function from a call's arguments to its task, and a digest of all else that it depends on."""
    if not inspect.isfunction(planner) and not inspect.ismethod(planner):
        raise InputError(f"Plans.cached decorates a function, not {planner!r:.80}")
    signature, name = inspect.signature(planner), planner.__qualname__
    if unknown := sorted(ignored - {*signature.parameters, *_closed_over(planner)}):
        raise InputError(f"{name} has no parameter {unknown[0]!r} to ignore, and closes over no such name")
    names = [parameter for parameter in signature.parameters if parameter not in {"self", "cls", *ignored}]
    if not names:
        raise InputError(f"{name} needs a parameter for the task")
    task = "task" if "task" in names else names[0]

    identity = hashlib.sha256(_identity(planner, ignored)).digest()

    def encoded(parameter: str, value: object) -> bytes:
        try:
            return json.encode([parameter, value], order="deterministic")
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name}'s argument {parameter!r} is not JSON data: "
                f"pass ignore=[{parameter!r}] if it has no bearing on the plan"
            ) from error

    def read(*arguments: Any, **options: Any) -> tuple[str, str]:
        bound = signature.bind(*arguments, **options)
        bound.apply_defaults()
        others = b"".join(encoded(other, bound.arguments[other]) for other in names if other != task)
        return bound.arguments[task], hashlib.sha256(identity + others).hexdigest()

    return read


def _identity(planner: Any, ignored: set[str]) -> bytes:
    """An edited planner starts afresh. Two scripts' `__main__.plan` do not share plans, nor do two closures."""
    parts = [f"{planner.__module__}.{planner.__qualname__}".encode()]
    with suppress(OSError):
        parts.append(inspect.getsource(planner).encode(errors="surrogatepass"))
    for name, cell in _closed_over(planner).items():
        # A name that is not yet bound, such as the planner's own, has no contents.
        with suppress(ValueError):
            parts.append(b"" if name in ignored else _described(cell.cell_contents))
    return b"\n".join(parts)


def _closed_over(planner: Any) -> dict[str, CellType]:
    inner = inspect.unwrap(planner)
    return dict(zip(inner.__code__.co_freevars, inner.__closure__ or (), strict=True))


def _described(value: object) -> bytes:
    try:
        return json.encode(value, order="deterministic", enc_hook=_outline)
    except (TypeError, ValueError, RecursionError):
        return _outline(value).encode(errors="surrogatepass")


def _outline(value: object) -> str:
    """What is not data, such as a path or a client, is told apart by its text and its public attributes."""
    attributes = {} if inspect.ismodule(value) else getattr(value, "__dict__", {})
    public = {name: part for name, part in attributes.items() if not name.startswith("_")}
    return _ADDRESS.sub("", f"{value!r} {public!r}")
