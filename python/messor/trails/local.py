"""This store's trails, and behind them the ones that Messor ships. Hooks import this, so it imports little."""

from __future__ import annotations

import os
import time

from messor import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from messor.state import Store

NONE_FOUND = b"[]"
SHIPPED = os.path.join(os.path.dirname(__file__), "shipped.jsonl")


class LocalTrails:
    """Answers in the trail protocol's JSON. Use the one that `store.part(LocalTrails, store)` gives."""

    def __init__(self, store: Store) -> None:
        self.journal = store.journal("trails", precious=True)
        self.own = _core.TrailStore(self.journal)
        self._store = store
        self._shipped: _core.TrailStore | None = None

    def search(self, log: str, question: Mapping[str, object]) -> bytes:
        found = self.own.search(log, question, time.time())
        return self.shipped.search(log, question, time.time()) if found == NONE_FOUND else found

    def by_key(self, key: str) -> bytes:
        found = self.own.by_key(key, time.time())
        return self.shipped.by_key(key, time.time()) if found == NONE_FOUND else found

    def get(self, trail_id: str) -> bytes | None:
        return self.own.get(trail_id, time.time()) or self.shipped.get(trail_id, time.time())

    def publish(self, trail: _core.PreparedTrail, publication: Mapping[str, object]) -> bytes:
        return self.publish_all([(trail, publication)])[0]

    def publish_all(self, trails: Sequence[tuple[_core.PreparedTrail, Mapping[str, object]]]) -> list[bytes]:
        return self.own.publish([(trail, self._placed(given)) for trail, given in trails], time.time())

    def _placed(self, publication: Mapping[str, object]) -> Mapping[str, object]:
        amends = publication.get("amends")
        is_shipped = isinstance(amends, str) and self.shipped.get(amends, time.time())
        return {**publication, "amends_elsewhere": True} if is_shipped else publication

    def report(self, trail_id: str, report: Mapping[str, object]) -> tuple[bool, float] | None:
        return self.report_all([(trail_id, report)])[0]

    def report_all(
        self, reports: Sequence[tuple[str, Mapping[str, object]]]
    ) -> list[tuple[bool, float] | None]:
        now = time.time()
        taken = zip(self.own.report(reports, now), reports, strict=True)
        return [result or self.shipped.report([report], now)[0] for result, report in taken]

    def revision(self) -> tuple[int, int]:
        """It changes whenever what a search could give does."""
        return self.own.revision(), self.shipped.revision()

    def withdraw(self, trail_id: str, agent: str | None = None) -> bool | None:
        done = self.own.withdraw(trail_id, agent)
        return self.shipped.withdraw(trail_id, agent) if done is None else done

    def feed(
        self, cursor: str | None, limit: int, category: str | None = None, runtime: str | None = None
    ) -> tuple[bytes, str | None]:
        items, following = self.own.feed(
            None if cursor is None else int(cursor), limit, category, runtime, time.time()
        )
        return items, None if following is None else str(following)

    @property
    def shipped(self) -> _core.TrailStore:
        """In a file of their own, so that a list or an export holds only the user's trails."""
        if self._shipped is None:
            journal = _core.Journal(self._store.home, "shipped-trails", False)
            trails, edition = (
                _core.TrailStore(journal),
                f"{_core.VERSION} {os.path.getsize(SHIPPED)}".encode(),
            )
            if journal.get("shipped", "edition") != edition:
                _renew(trails)
                journal.set("shipped", "edition", edition)
            self._shipped = trails
        return self._shipped


def _renew(shipped: _core.TrailStore) -> None:
    """Replaces an earlier edition. A trail that is in both keeps its record."""
    import json

    from messor.trails.transfer import read_export

    current = read_export(SHIPPED)
    ids = {publication["trail_id"] for _, publication in current}
    for earlier in json.loads(shipped.feed(None, shipped.count(), None, None, time.time())[0]):
        if earlier["trail_id"] not in ids:
            shipped.withdraw(earlier["trail_id"], None)
    shipped.publish(
        [(trail, {**publication, "is_ageless": True}) for trail, publication in current], time.time()
    )
