"""Routers that leave nothing behind."""

import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from messor.routing.models import Model
from messor.routing.router import Router

MakeRouter = Callable[[Iterable[Model], float], Router]


@contextmanager
def blank_routers() -> Iterator[MakeRouter]:
    """Gives a function that makes a router of given models and quality that has learned nothing."""
    numbers = itertools.count()
    with tempfile.TemporaryDirectory(prefix="messor-bench-", ignore_cleanup_errors=True) as home:
        yield lambda models, quality: Router(
            models, quality, name=f"bench-{next(numbers)}", cascade="agreement", home=home
        )
