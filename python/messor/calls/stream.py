"""Reads a stream of server-sent events as it passes to the caller."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING
from weakref import WeakSet

from msgspec import DecodeError

from messor._core import EventSplitter
from messor.cache.responses import MAX_ANSWER_BYTES

if TYPE_CHECKING:
    from messor.calls.meter import Meter, Metered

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
        self._splitter = EventSplitter()
        self._kept = bytearray() if meter.call.keeps_answer else None
        self._handed_all = False
        _open.add(self)

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Gives the events that `chunk` completes."""
        events = []
        for event, data in self._splitter.feed(chunk):
            if not (self._read(data) and self._strips_usage):
                events.append(event)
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
        rest, data = self._splitter.take_rest()
        self._read(data)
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

    def _read(self, data: bytes) -> bool:
        """True if the event holds nothing but usage."""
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
