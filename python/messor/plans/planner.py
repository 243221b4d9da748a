"""Wraps a planning function, so that a stored plan takes the place of a call."""

import functools
import hashlib
import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from msgspec import json

from messor.errors import InputError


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
    if unknown := sorted(ignored - signature.parameters.keys()):
        raise InputError(f"{name} has no parameter {unknown[0]!r} to ignore")
    names = [parameter for parameter in signature.parameters if parameter not in {"self", "cls", *ignored}]
    if not names:
        raise InputError(f"{name} needs a parameter for the task")
    task = "task" if "task" in names else names[0]

    identity = hashlib.sha256(_identity(planner)).digest()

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


def _identity(planner: Any) -> bytes:
    """An edited planner starts afresh. Two scripts' `__main__.plan` do not share plans, nor do two closures."""
    parts = [f"{planner.__module__}.{planner.__qualname__}".encode()]
    with suppress(OSError):
        parts.append(inspect.getsource(planner).encode(errors="surrogatepass"))
    for cell in inspect.unwrap(planner).__closure__ or ():
        # What is not data, such as a client, or is not yet bound, does not count.
        with suppress(TypeError, ValueError, RecursionError):
            parts.append(json.encode(cell.cell_contents, order="deterministic"))
    return b"\n".join(parts)
