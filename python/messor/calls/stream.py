"""Reads a stream of server-sent events as it passes to the caller."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING
from weakref import WeakSet

from msgspec import DecodeError

from messor.cache.responses import MAX_ANSWER_BYTES

if TYPE_CHECKING:
    from messor.calls.meter import Meter, Metered

MAX_EVENT_BYTES = 64 << 20
_EVENT_END = re.compile(rb"\n\r?\n")
_DATA = re.compile(rb"^data: ?([^\r\n]*)", re.MULTILINE)
_open: WeakSet[Tap] = WeakSet()


def has_open_stream(worker: object) -> bool:
    return any(tap.worker == worker for tap in _open.copy())


class Tap:
    """Settles its call exactly once, however the stream ends."""

    def __init__(self, meter: Meter, strips_usage: bool) -> None:
        self.worker = meter.call.worker()
        self.notes = "; ".join(meter.call.notes)
        self.actions: list[Callable[[Metered], None]] = []
        self._meter: Meter | None = meter
        self._strips_usage = strips_usage
        self._partial = bytearray()
        self._kept = bytearray() if meter.call.keeps_answer else None
        self._handed_all = False
        _open.add(self)

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Gives the events that `chunk` completes."""
        searched = max(len(self._partial) - 2, 0)
        self._partial += chunk
        events, start = [], 0
        for boundary in _EVENT_END.finditer(self._partial, searched):
            event, start = bytes(self._partial[start : boundary.end()]), boundary.end()
            if not (self._read(event) and self._strips_usage):
                events.append(event)
        del self._partial[:start]
        if len(self._partial) > MAX_EVENT_BYTES:
            events.append(self._take_partial())
        if events:
            self._keep(events)
            # The last event goes alone, to tell a caller who read to the end from one who left.
            if len(events) > 1:
                self._handed_all = False
                yield b"".join(events[:-1])
            self._handed_all = True
            yield events[-1]

    def end(self) -> bytes:
        """Gives what was left when the provider ended the stream."""
        rest = self._take_partial()
        self._read(rest)
        self._keep([rest])
        self.close()
        return rest

    def close(self) -> None:
        meter, self._meter = self._meter, None
        if meter:
            _open.discard(self)
            metered = meter.finish(bytes(self._kept) if self._kept and self._handed_all else None)
            for action in self.actions:
                action(metered)

    __del__ = close

    def _read(self, event: bytes) -> bool:
        data = b"\n".join(_DATA.findall(event)).strip()
        if not data or not self._meter:
            return False
        try:
            return self._meter.call.api.read_event(data, self._meter.reading)
        except (DecodeError, RecursionError, UnicodeDecodeError):
            self._kept = None
            return False

    def _keep(self, events: list[bytes]) -> None:
        if self._kept is not None:
            self._kept += b"".join(events)
            if len(self._kept) > MAX_ANSWER_BYTES:
                self._kept = None

    def _take_partial(self) -> bytes:
        partial, self._partial = bytes(self._partial), bytearray()
        return partial
