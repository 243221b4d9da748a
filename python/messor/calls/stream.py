"""Reads a stream of server-sent events as it passes to the caller."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING
from weakref import WeakSet, ref

from msgspec import DecodeError

from messor._core import EventSplitter
from messor.cache.responses import MAX_ANSWER_BYTES

if TYPE_CHECKING:
    from messor.calls.meter import Meter, Metered

_NEGLECTED_AFTER_SECONDS = 5
_open: WeakSet[Tap] = WeakSet()
_inherited: ContextVar[tuple[ref[Tap], ...]] = ContextVar("messor_open_streams", default=())


def has_open_stream(worker: object) -> bool:
    return any(tap.worker == worker for tap in _open.copy())


def has_neglected_stream() -> bool:
    """Whether a task that started this one has stopped reading its stream, perhaps to await this one."""
    long_ago = time.monotonic() - _NEGLECTED_AFTER_SECONDS
    return any(tap.unread_since < long_ago for tap in _inherited_taps())


def _inherited_taps() -> Iterator[Tap]:
    return (tap for reference in _inherited.get() if (tap := reference()) is not None and tap in _open)


def _disown() -> None:
    """A forked child that drops its copy of a stream must not settle its parent's call."""
    for tap in _open:
        tap._meter = None
    _open.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)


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
        self._held: list[bytes] = []
        self._handed_all = False
        self.unread_since = time.monotonic()
        """When the caller was last handed something. Infinite while it waits for more."""
        _open.add(self)

    def bequeath(self) -> None:
        """Makes the stream known to the tasks that the current one goes on to start."""
        _inherited.set(tuple(map(ref, (*_inherited_taps(), self))))

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Gives the events that `chunk` completes."""
        self._note_silence()
        events, self._held = self._held, []
        for event, data in self._splitter.feed(chunk):
            if not (self._read(data) and self._strips_usage):
                events.append(event)
        if events and self._meter and self._meter.hold and self._meter.reading.usage_is_next:
            # Callers often leave at the answer's end, and the budget would never learn what it cost.
            self._held = [events.pop()]
        if events:
            self._keep(events)
            self.unread_since = time.monotonic()
            # The last event goes alone, to tell a caller who read to the end from one who left.
            if len(events) > 1:
                self._handed_all = False
                yield b"".join(events[:-1])
            self._handed_all = True
            yield events[-1]
        self.unread_since = math.inf

    def end(self) -> bytes:
        """Gives what was left when the provider ended the stream."""
        rest, data = self._splitter.take_rest()
        self._read(data)
        rest = b"".join([*self._held, rest])
        self._keep([rest])
        self.close()
        return rest

    def close(self) -> None:
        self._note_silence()
        meter, self._meter = self._meter, None
        if meter:
            _open.discard(self)
            if meter.call.options.in_background and not meter.reading.is_final:
                metered = meter.abandon("the answer is still being made", may_take_long=True)
            else:
                metered = meter.finish(bytes(self._kept) if self._kept and self._handed_all else None)
            for action in self.actions:
                action(metered)

    __del__ = close

    def _note_silence(self) -> None:
        if (meter := self._meter) and not meter.reading.output_chars:
            meter.silent_seconds = time.perf_counter() - meter.started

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
