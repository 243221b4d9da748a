"""Routers that leave nothing behind."""

import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from messor.routing.models import Model
from messor.routing.router import Router


@contextmanager
def blank_routers(models: Sequence[Model]) -> Iterator[Callable[[float], Router]]:
    """Gives a function that makes a router of a given quality that has learned nothing."""
    numbers = itertools.count()
    with tempfile.TemporaryDirectory(prefix="messor-bench-", ignore_cleanup_errors=True) as home:
        yield lambda quality: Router(
            models, quality, name=f"bench-{next(numbers)}", cascade="agreement", home=home
        )
