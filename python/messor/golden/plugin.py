"""The `messor_golden` fixture. pytest loads this in every session, so the rest is imported on use."""

from collections.abc import Callable, Sequence
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("messor")
    group.addoption("--messor-update", action="store_true", help="record the goldens that tests use")
    group.addoption("--messor-skip-latency", action="store_true", help="do not judge the goldens' latency")
    parser.addini("messor_goldens", "the folder of goldens, from pytest's root folder", default="goldens")


@pytest.fixture
def messor_golden(pytestconfig: pytest.Config) -> Callable[..., None]:
    """`messor_golden(name, command=None, **options)` fails the test unless that golden passes."""
    from messor.errors import InputError
    from messor.golden.files import Folder, Golden
    from messor.golden.suite import Suite

    folder = Folder(pytestconfig.rootpath / pytestconfig.getini("messor_goldens"))

    def failures(name: str, stated: Golden | None) -> list[str]:
        with Suite(folder) as suite:
            if pytestconfig.getoption("messor_update"):
                suite.record(name, stated or folder.read(name))
                return []
            if stated and (name not in folder.names() or stated != folder.read(name).unrecorded()):
                return ["it is not recorded as this test states it: run pytest with --messor-update"]
            judges_latency = not pytestconfig.getoption("messor_skip_latency")
            return suite.check([name], jobs=1, judges_latency=judges_latency)[0].failures

    def check(name: str, command: Sequence[str] | None = None, **options: Any) -> None:
        __tracebackhide__ = True
        try:
            found = failures(name, Golden.of(command=command, **options) if command or options else None)
        except InputError as error:
            found = [str(error)]
        if found:
            pytest.fail("\n".join([f"golden {name} failed", *found]), pytrace=False)

    return check
