"""The `messor` command. Only the module of the command that runs is imported."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys

from messor.errors import InputError, MessorError

EXIT_NO = 1
EXIT_BAD_INPUT = 2
EXIT_FAULT = 3
# They end soon, and leave no thread running and no file open.
_QUICK_COMMANDS = ("budget", "cache", "hook", "hydrate", "plan", "trails")


def start() -> None:
    """The whole process. Collecting garbage and taking modules apart would be a seventh of a hook's time."""
    if not sys.argv[1:] or sys.argv[1] not in _QUICK_COMMANDS:
        sys.exit(main())
    gc.disable()
    status = main()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 (contextlib is slow to import)
            stream.flush()
        except OSError:
            pass  # `main` has told of it, and gave a status for it.
    os._exit(status)


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        # Python gives None for a stream that the caller has closed.
        if getattr(sys, stream) is None:
            setattr(sys, stream, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name in a report must not stop it where the output's encoding lacks a letter.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _dispatch(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again at exit, which would fail the same way.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error)
        return EXIT_BAD_INPUT
    except MessorError as error:
        complain(error)
        return EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAULT
    except MemoryError:
        complain("there is not enough memory for this input")
        return EXIT_FAULT
    except KeyboardInterrupt:
        return 130
    return status


def complain(cause: object) -> None:
    from messor.display import printable

    print(f"messor: {printable(str(cause))}", file=sys.stderr)


def _dispatch(arguments: list[str]) -> int:
    # Scripts run these in loops, and importing argparse takes as long as starting Python.
    if arguments[:2] == ["budget", "check"]:
        from messor.cli.budget_check import check_plainly

        if (status := check_plainly(arguments[2:])) is not None:
            return status
    if arguments[:2] == ["plan", "get"]:
        from messor.cli.plan_get import get_plainly

        if (status := get_plainly(arguments[2:])) is not None:
            return status
    if arguments == ["cache", "stats"]:
        from messor.cli.cache_stats import stats

        print(stats()[1])
        return 0
    if arguments[:1] == ["hook"] and not {"-h", "--help"} & set(arguments):
        from messor.cli.hook import answer

        return answer(arguments[1:])
    from messor.cli.commands import run

    return run(arguments)
