"""Runs a program behind a gateway that lasts as long as it does."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence

from messor import state
from messor.runs import base_urls
from messor.runs.scope import Scope
from messor.service.app import App
from messor.service.server import serving
from messor.service.upstreams import Upstream

_PASSED_ON = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_FROM_KEYBOARD = ("SIGINT", "SIGQUIT")


class CannotStart(Exception):
    """Its cause is the `OSError` that starting the program gave."""


def run_behind_gateway(command: Sequence[str], scope: Scope) -> int:
    """Gives the exit status as a shell would: 128 and the signal's number if one ended the program."""
    os.environ.update(base_urls.chosen_by_user())
    settings = state.load()[1]
    upstreams = {name: Upstream(name, settings).base for name in base_urls.VARIABLES}
    with serving(App(quiet=True, scope=scope), "127.0.0.1", 0) as url:
        variables = base_urls.through_gateway(url, upstreams) | scope.variables() | _past_proxies()
        status = _run(command, os.environ | variables)
    return status if status >= 0 else 128 - status


def _run(command: Sequence[str], environment: Mapping[str, str]) -> int:
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _frame: object) -> None:
        if child is None:
            early.append(number)
        # A terminal signals its whole foreground group, and a second Ctrl-C often means "stop at once".
        elif not (signal.Signals(number).name in _FROM_KEYBOARD and _has_the_terminal()):
            child.send_signal(number)

    for number in filter(None, (getattr(signal, name, None) for name in _PASSED_ON)):
        # One that is ignored, as under nohup, stays so for the program too.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, pass_on)
    try:
        child = subprocess.Popen(command, env=environment)
    except OSError as error:
        raise CannotStart(f"cannot run {command[0]}: {error.strerror}") from error
    for number in early:
        child.send_signal(number)
    return child.wait()


def _past_proxies() -> dict[str, str]:
    """A proxy cannot reach our loopback, and must not be sent keys in plain HTTP."""
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if exempt == "*":
        return {}
    return dict.fromkeys(("no_proxy", "NO_PROXY"), f"{exempt},127.0.0.1" if exempt else "127.0.0.1")


def _has_the_terminal() -> bool:
    if os.name == "nt":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
