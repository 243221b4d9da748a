"""The names of runs, tools, budgets and the like. Quick commands use this, so it imports nothing slow."""

from messor.errors import InputError

MAX_NAME_LENGTH = 512


def checked_name(name: object, kind: str) -> str:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(f"a {kind} name must be text of 1 to {MAX_NAME_LENGTH} characters, not {name!r:.80}")
    # A name taken from a file name may hold lone surrogates, which cannot be stored.
    return name.encode(errors="backslashreplace").decode()
