"""One collection's plans as JSON text. `messor plan get` needs no more, so this imports nothing slow."""

from messor import _core, state
from messor.errors import InputError, StoreError
from messor.runs.names import checked_name

MAX_BYTES = 1 << 20


class Shelf:
    def __init__(self, name: str, version: str) -> None:
        self.store = state.load()[0]
        version = version if version == "" else checked_name(version, "version")
        self.core = _core.Plans(self.store.learned, checked_name(name, "collection"), version)

    def find(
        self, task: str, context: str = "", related: bool = False
    ) -> tuple[int, str, str, dict[str, str]] | None:
        """The id, task and text of the plan that fits, and the values that differ."""
        try:
            return self.core.get(checked_text(task, "task"), checked_context(context), related)
        except StoreError as error:
            self.store.note_fault(error, "work goes on without stored plans")
            return None


def checked_text(text: object, kind: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"a {kind} must be text that is not empty, not {text!r:.80}")
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        raise InputError(f"a {kind} must be valid Unicode: {error}") from error
    if size > MAX_BYTES:
        raise InputError(f"a {kind} may take {MAX_BYTES:,} bytes, and this one takes {size:,}")
    return text


def checked_context(context: object) -> str:
    return "" if context == "" else checked_text(context, "context")
