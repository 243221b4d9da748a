"""`messor hook`. It always exits with 0: agents take 2 as an order to block."""

from __future__ import annotations

import sys

from messor.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from messor.cli.parser import Parser

AGENTS = ("claude", "codex", "gemini")


def define(parser: Parser) -> None:
    """For help and completion only. The parser is slow to import, and exits with 2 on a bad flag."""
    parser.add_argument("--agent", choices=AGENTS, help="who sends the event (default: told from the event)")


def answer(arguments: list[str]) -> int:
    agent, reply = None, b""
    try:
        from messor import _core
        from messor.agents.events import MAX_EVENT_BYTES, Event

        raw, agent = sys.stdin.buffer.read(MAX_EVENT_BYTES + 1), _agent(arguments)
        event = Event(raw, agent)
        agent = event.agent
        if event.moment:
            from messor.agents.hook import Hook

            if said := getattr(Hook(event), event.moment)():
                reply = _core.to_json(said)
    # A panic in the core is no `Exception`.
    except BaseException as fault:
        _report(fault)
    sys.stdout.buffer.write(reply or (b"{}" if agent == "gemini" else b""))
    return 0


def _agent(arguments: list[str]) -> str | None:
    words = [word for argument in arguments for word in argument.split("=", 1)]
    if words and not (len(words) == 2 and words[0] == "--agent" and words[1] in AGENTS):
        raise InputError(f"it takes only --agent {'|'.join(AGENTS)}, not {' '.join(arguments)}")
    return words[1] if words else None


def _report(fault: BaseException) -> None:
    """Agents hide what a hook that succeeds says here, so `messor doctor` is told too."""
    from contextlib import suppress

    from messor.display import printable

    cause = str(fault) or type(fault).__name__
    print(f"messor hook: {printable(cause)}", file=sys.stderr)
    with suppress(Exception):
        from messor import _core
        from messor.agents.session import LAST_FAULT, Notes

        Notes(_core.home()).put(LAST_FAULT, _core.redact(cause)[:500])
